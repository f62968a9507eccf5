"""AliNet (Sun et al., AAAI 2020): a gate between one-hop convolution and attention over two-hop neighbours."""

from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from kgalign.data.graph import Ids, Task, no_links
from kgalign.data.triples import chains, linkable_triples, with_mirrored
from kgalign.matching.decoders import sinkhorn
from kgalign.matching.metrics import DEPTH
from kgalign.matching.selection import select
from kgalign.methods.full_batch import PAPER, SMOKE, FullBatchEncoder, FullBatchMethod
from kgalign.methods.runtime import Runtime
from kgalign.nn.edges import Edges
from kgalign.nn.layers import Affine, Dropout, normalise, standardised, xavier
from kgalign.nn.losses import two_limit_loss
from kgalign.nn.seed_batches import SeedBatch
from kgalign.settings import ProperShare

COMMON_PATHS = 5  # a graph's most frequent pairs of relations, which make no two-hop edge
OPENEA_MODEL = {
    "standardised": False,
    "squashed": True,
    "dropout": 0.0,
    "relation_sample": 3000,
    "nearest": 300,
    "mirror_every": None,
    "patience": 2,
}
OPENEA = OPENEA_MODEL | {"width": 500, "hidden_width": 400, "output_width": 300, "first_check": 10}
OPENEA_VARIANT = OPENEA_MODEL | {"rate": 0.002, "epochs": 60, "first_check": 5, "check_every": 5, "keep_best": True}
"""The settings that turn `standard`, which follows the authors' DBP15K program, into OpenEA's on a short budget."""


class AliNet(FullBatchMethod):
    """AliNet, trained with the two-limit loss on the seeds and a loss that keeps each relation's offsets alike.

        H₁ = tanh((1 − g)⊙U + g⊙V),    H₂ = Â·H₁·W,    z = unit(H₁) ‖ unit(H₂) ‖ unit(X)

    U is a convolution of the embeddings X over one hop, V an attention over two hops, and g a gate.
    """

    name: ClassVar = "alinet"
    revision: ClassVar = 2
    profiles: ClassVar = {
        "paper": PAPER | OPENEA | {"random_negatives": "uniform"},
        "smoke": SMOKE | {"rate": 0.003, "hidden_width": 32, "output_width": 32},
    }

    layers: Literal[2] = 2
    width: PositiveInt = 400
    hidden_width: PositiveInt = 300
    """The width of the first layer."""
    output_width: PositiveInt = 200
    """The width of the second layer."""
    standardised: bool = True
    """Whether batch normalisation uses the batch's statistics."""
    squashed: bool = False
    """Whether each aggregate passes through tanh."""
    dropout: ProperShare = 0.5
    margin: PositiveFloat = 1.5
    """The distance beyond which a negative costs nothing."""
    negatives: PositiveInt = 10
    negative_weight: PositiveFloat = 0.1
    """The weight of the negatives' term."""
    relation_weight: NonNegativeFloat = 0.01
    """The weight of the relation loss."""
    relation_sample: PositiveInt = 12_000
    """Triples a step for the relation loss, spread evenly over the relations."""
    nearest: PositiveInt | None = 50
    first_mirror: PositiveInt = 13
    """The epoch from which the edges of pseudo-labelled pairs are mirrored too."""
    mirror_every: PositiveInt | None = 3
    """Epochs between new pseudo-labels. With none there are none."""
    rate: PositiveFloat = 0.0015
    weight_decay: NonNegativeFloat = 0.0
    epochs: PositiveInt = 22
    patience: PositiveInt | None = None
    keep_best: bool = False

    def encoder(self, task: Task, runtime: Runtime) -> "AliNetEncoder":
        return AliNetEncoder(self, task, runtime)


def two_hop_pairs(triples: Ids, size: int) -> Ids:
    """The ends of chains h → m → t that have no triple of their own and no common pair of relations."""
    heads, relations, tails = triples.T
    first, second = chains(triples, size)
    indirect = ~np.isin(heads[first] * size + tails[second], heads * size + tails)
    first = first[indirect]
    second = second[indirect]
    paths = relations[first] * (relations.max(initial=0) + 1) + relations[second]
    _, kinds, counts = np.unique(paths, return_inverse=True, return_counts=True)
    rare = ~np.isin(kinds, np.argsort(-counts, kind="stable")[:COMMON_PATHS])
    return np.stack([heads[first[rare]], tails[second[rare]]], axis=1)


class AliNetEncoder(FullBatchEncoder):
    """AliNet's two layers. The edges between linked entities are mirrored into the other graph."""

    settings: AliNet

    def __init__(self, settings: AliNet, task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        width = settings.width
        hidden = settings.hidden_width
        output = settings.output_width
        self.entities = xavier([task.entity_count], width)
        self.dropout = Dropout(settings.dropout)
        self.near_map = xavier([width], hidden)
        self.far_map = xavier([width], hidden)
        self.gate_map = xavier([hidden], hidden)
        self.output_map = xavier([hidden], output)
        self.attention = nn.ParameterList(xavier([width], width) for _ in range(2))
        self.near_bias = nn.Parameter(torch.zeros(hidden))
        self.output_bias = nn.Parameter(torch.zeros(output))
        self.near_input, self.far_input, self.gated, self.hidden = map(Affine, (width, width, hidden, hidden))

        triples = linkable_triples(task)
        size = task.entity_count
        self.ends = triples[:, [0, 2]]
        in_source = triples[:, 0] < task.source.size
        far = np.concatenate([two_hop_pairs(graph, size) for graph in (triples[in_source], triples[~in_source])])
        self.far = Edges.undirected(far, size, runtime.device, self_loops=True)
        self.far_weights = self.far.symmetric_weights()
        self.triples = runtime.tensor(triples)
        self.chances = runtime.tensor(1 / np.bincount(triples[:, 1])[triples[:, 1]])
        self.state["predicted"] = no_links()

    @cached_property
    def near(self) -> tuple[Edges, Tensor]:
        """The one-hop edges under the present links, and their weights."""
        task = self.task
        size = self.task.entity_count
        links = task.joint_links(np.concatenate([task.seeds, self.state["predicted"]]))
        edges = Edges.undirected(with_mirrored(self.ends, links, size), size, self.runtime.device, self_loops=True)
        return edges, edges.symmetric_weights()

    def forward(self, entities: Tensor) -> Tensor:
        (edges, weights) = self.near
        squash = torch.tanh if self.settings.squashed else nn.Identity()
        standard = standardised if self.settings.standardised else nn.Identity()
        inputs = standard(self.entities)
        near = edges.aggregate(weights, self.near_input.then(inputs, self.near_map))
        inputs = self.far_input(inputs)
        scores = torch.stack([((inputs @ form) * inputs).sum(dim=1) for form in self.attention], dim=1).tanh()
        shares = self.far.softmax(leaky_relu(self.far_weights * self.far.end_sums(self.dropout(scores)), 0.2))
        far = self.far.aggregate(shares, inputs @ self.far_map)
        near, far = (self.gated(standard(squash(rows))) for rows in (near + self.near_bias, far))
        first = torch.lerp(near, far, self.dropout((far @ self.gate_map).tanh_().relu())).tanh_()
        second = edges.aggregate(weights, self.hidden.then(standard(first), self.output_map))
        first, second, own = (rows.index_select(0, entities) for rows in (first, second, self.entities))
        return (
            torch.cat([normalise(first), normalise(squash(second + self.output_bias)), normalise(own)], dim=1) / 3**0.5
        )

    def train_epoch(self, epoch: int) -> Tensor:
        settings = self.settings
        task = self.task
        if settings.mirror_every and epoch in range(settings.first_mirror, epoch + 1, settings.mirror_every):
            ranking = self.scorer().top_k(task.source_candidates, task.target_candidates, DEPTH)
            self.state["predicted"] = select(sinkhorn(ranking))[0]
            del self.near
        return super().train_epoch(epoch)

    def loss(self, batch: SeedBatch, epoch: int) -> Tensor:
        settings = self.settings
        drawn = torch.multinomial(self.chances, settings.relation_sample, replacement=True)
        heads, relations, tails = self.triples[drawn].T
        sizes = [len(batch.entities), len(heads), len(tails)]
        rows, head_rows, tail_rows = self(torch.cat([batch.entities, heads, tails])).split(sizes)
        true, negative = batch.distances(rows, settings.negative_sampler(batch, rows))
        # Each link's distance comes twice, once from each end.
        loss = two_limit_loss(true / 2, negative, (0.0, settings.margin), settings.negative_weight)
        offsets = head_rows - tail_rows
        means = normalise(
            offsets.new_zeros(self.task.relation_count, offsets.shape[1]).index_add(0, relations, offsets)
        )
        return loss + settings.relation_weight * (offsets - means.index_select(0, relations)).square().sum()
