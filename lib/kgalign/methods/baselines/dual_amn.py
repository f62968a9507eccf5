"""Dual-AMN (Mao et al., WWW 2021): relational reflections, proxy matching and a normalised hard-sample loss."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from kgalign.data.graph import Task
from kgalign.data.triples import with_inverses
from kgalign.matching.selection import mutual_neighbours, unlinked
from kgalign.methods.epochs import Encoder, EpochMethod, shuffled_batches
from kgalign.methods.runtime import Runtime
from kgalign.nn.edges import Edges
from kgalign.nn.layers import Dropout, normalise, xavier
from kgalign.nn.losses import normalised_hard_loss
from kgalign.settings import ProperShare

PAPER = {
    "width": 128,
    "batch": 1024,
    "sample": None,
    "rate": 0.005,
    "epochs": 40,
    "warm_up": 20,
    "label_every": 5,
    "short_products": False,
}


class DualAmn(EpochMethod):
    """Dual-AMN: two encoders, one started from neighbours and one from relations, with mutual nearest pseudo-labels.

        h_i ← tanh Σ_j α_ij·(h_j − 2(h_j·r_ij)·r_ij)

    Each layer reflects a neighbour in the edge's relation. A gate then takes off what a few proxy vectors explain.
    """

    name: ClassVar = "dual-amn"
    decoder: ClassVar = "csls"
    profiles: ClassVar = {
        "paper": PAPER,
        "smoke": {"width": 16, "batch": 64, "epochs": 8, "warm_up": 6},
    }

    width: PositiveInt = 64
    """The dimension of entities and relations."""
    layers: PositiveInt = 2
    """The number of graph layers."""
    proxies: PositiveInt = 64
    """The number of proxy vectors."""
    dropout: ProperShare = 0.3
    """The dropout rate."""
    sharpness: PositiveFloat = 30.0
    """λ of the loss."""
    batch: PositiveInt = 1024
    """Links a step."""
    sample: PositiveInt | None = 4096
    """Negatives a step besides the batch's own entities. With none, all entities are."""
    rate: PositiveFloat = 0.01
    epochs: PositiveInt = 16
    warm_up: NonNegativeInt = 8
    """Epochs before the first pseudo-labels."""
    label_every: PositiveInt = 2
    """Epochs between new pseudo-labels."""
    check_every: PositiveInt = 2

    def encoder(self, task: Task, runtime: Runtime) -> "DualAmnEncoder":
        return DualAmnEncoder(self, task, runtime)


@dataclass(frozen=True, eq=False)
class Reflections:
    """The graph. An edge's kind is the set of relations along it; kinds are few, so no vector is held per edge."""

    neighbours: Edges
    kinds: Tensor  # of each edge
    members: Edges  # the relations of each kind
    at_start: tuple[Edges, Tensor]  # the distinct (entity, kind) at each end of the edges, and each edge's place there
    at_end: tuple[Edges, Tensor]

    @classmethod
    def of(cls, triples: np.ndarray, size: int, relation_count: int, device: str) -> "Reflections":
        """The graph of `triples` (n, 3), which must include their inverses."""
        ends, edge = np.unique(triples[:, 0] * size + triples[:, 2], return_inverse=True)
        codes = np.zeros(len(ends), dtype=np.uint64)  # a sum of random codes names a set
        np.add.at(
            codes, edge, np.random.default_rng(0).integers(2**64, size=relation_count, dtype=np.uint64)[triples[:, 1]]
        )
        distinct, kinds = np.unique(codes, return_inverse=True)
        pairs = np.stack(np.divmod(ends, size), axis=1)
        return cls(
            Edges.of(pairs, (size, size), device),
            torch.as_tensor(kinds, device=device),
            Edges.of(np.stack([kinds[edge], triples[:, 1]], axis=1), (len(distinct), relation_count), device),
            *(Edges.merging(np.stack([end, kinds], axis=1), (size, len(distinct)), device) for end in pairs.T),
        )

    def gather(self, rows: Tensor, mirrors: Tensor, attention: Tensor) -> Tensor:
        """Σ_j α_ij·(h_j − 2(h_j·r_ij)·r_ij) with α = softmax_j(v·r_ij). `mirrors` has r for each kind."""
        (starts, start_places) = self.at_start
        (ends, end_places) = self.at_end
        shares = self.neighbours.softmax((mirrors @ attention).index_select(0, self.kinds))
        along = shares * ends.products(rows, mirrors).index_select(0, end_places)
        return self.neighbours.aggregate(shares, rows) + starts.aggregate(
            -2 * starts.summed(start_places, along), mirrors
        )


class Branch(nn.Module):
    """One of the two encoders: layers of reflections, then proxy matching."""

    def __init__(self, settings: DualAmn) -> None:
        super().__init__()
        joined = settings.width * (settings.layers + 1)
        self.attention = xavier([1] * settings.layers, settings.width)
        self.proxies = xavier([settings.proxies], joined)
        self.gate = xavier([joined], joined)
        self.bias = nn.Parameter(torch.zeros(joined))

    def forward(self, inputs: Tensor, graph: Reflections, mirrors: Tensor, entities: Tensor) -> Tensor:
        depths = [inputs.tanh()]
        for attention in self.attention:
            depths.append(graph.gather(depths[-1], mirrors, attention).tanh_())
        own = torch.cat([depth.index_select(0, entities) for depth in depths], dim=1)
        apart = own - (normalise(own) @ normalise(self.proxies).T).softmax(dim=1) @ self.proxies
        return torch.lerp(apart, own, torch.addmm(self.bias, apart, self.gate).sigmoid_())


class DualAmnEncoder(Encoder):
    """Both branches, joined, and trained on batches of links."""

    settings: DualAmn

    def __init__(self, settings: DualAmn, task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        sizes = size, relation_count = task.entity_count, 2 * task.relation_count
        self.entities, self.relations = (nn.Parameter((torch.rand(n, settings.width) - 0.5) / 10) for n in sizes)
        self.branches = nn.ModuleList(Branch(settings) for _ in range(2))
        self.dropout = Dropout(settings.dropout)
        triples = with_inverses(task.joint_triples(), task.relation_count)
        self.graph = Reflections.of(triples, size, relation_count, runtime.device)
        self.inputs = (
            Edges.undirected(triples[:, [0, 2]], size, runtime.device, self_loops=True),
            Edges.of(triples[:, [2, 1]], sizes, runtime.device),
        )
        self.state["links"] = task.seeds

    def optimiser(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        return torch.optim.RMSprop(parameters, self.settings.rate, alpha=0.9, eps=1e-7)

    def forward(self, entities: Tensor) -> Tensor:
        mirrors = normalise(self.graph.members.mean(self.relations))
        sides = zip(self.branches, self.inputs, (self.entities, self.relations), strict=True)
        outputs = [branch(edges.mean(table), self.graph, mirrors, entities) for branch, edges, table in sides]
        return self.dropout(torch.cat(outputs, dim=1))

    def train_epoch(self, epoch: int) -> Tensor:
        settings = self.settings
        task = self.task
        if epoch in range(settings.warm_up + 1, epoch + 1, settings.label_every):
            found = mutual_neighbours(self.scorer(), *unlinked(task, self.state["links"]))
            self.state["links"] = np.concatenate([self.state["links"], found])
        links = self.runtime.tensor(task.joint_links(self.state["links"]))
        batches = shuffled_batches(links, math.ceil(len(links) / settings.batch))
        return torch.stack([self.optimise(self.loss(batch)) for batch in batches]).mean()

    def loss(self, links: Tensor) -> Tensor:
        """Each end against all rows j, on x_j = ‖z_a − z_b‖² − ‖z_a − z_j‖² + 1, with x_a = x_b = 0."""
        ends = links.T.flatten()
        size = self.task.entity_count
        order = torch.rand(size, device=links.device).index_fill_(0, ends, 2).argsort()
        rows = self(torch.cat([ends, order[: size - len(ends)][: self.settings.sample]]))
        anchors = rows[: len(ends)]
        squares = torch.linalg.vecdot(rows, rows)
        own = torch.arange(len(ends), device=links.device)
        partners = own.roll(len(links))
        apart = (anchors - anchors[partners]).square().sum(dim=1)
        gaps = torch.addmm(-squares, anchors, rows.T, alpha=2) + (apart + 1 - squares[: len(ends)])[:, None]
        gaps[own, own] = gaps[own, partners] = gaps.new_zeros(())
        return 2 * normalised_hard_loss(gaps, self.settings.sharpness)
