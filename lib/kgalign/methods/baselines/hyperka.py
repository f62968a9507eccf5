"""HyperKA (Sun et al., EMNLP 2020): translations and graph convolutions in the Poincaré ball."""

import math
from collections.abc import Iterable
from typing import ClassVar

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from kgalign.data.graph import Task
from kgalign.data.triples import linkable_triples, with_mirrored
from kgalign.methods.baselines.hyperbolic import BallScorer, add, distance, exp, log
from kgalign.methods.epochs import Encoder, EpochMethod, shuffled_batches
from kgalign.methods.runtime import Runtime
from kgalign.nn.edges import Edges
from kgalign.nn.layers import Dropout, orthogonal, xavier
from kgalign.nn.losses import two_limit_loss
from kgalign.nn.negative_sampling import hard_negative_pools, sample_from_pools
from kgalign.settings import ProperShare

LISTED = 40  # near entities to draw an epoch's negatives from
PAPER = {
    "triple_negatives": 40,
    "link_negatives": 20,
    "rate": 0.0002,
    "slow_epochs": 50,
    "epochs": 800,
    "triple_margin": 0.1,
    "link_margin": 0.4,
    "random_mapping": True,
    "short_products": False,
}


class HyperKa(EpochMethod):
    """HyperKA: a translation loss on the triples and a mapping loss on the seeds, in turn.

        L = Σ d(h ⊕ r, t) + Σ max(0, margin − d(h′ ⊕ r, t′)),    and likewise on d(M ⊗ z_a, z_b)

    d is the ball's distance, ⊕ the Möbius sum, and z the output of graph convolutions in the ball.
    """

    name: ClassVar = "hyperka"
    decoder: ClassVar = "csls"
    profiles: ClassVar = {
        "paper": PAPER,
        "smoke": {"width": 32, "rate": 0.01, "epochs": 60, "nearest": 0.1, "link_negatives": 5},
    }

    width: PositiveInt = 75
    """The dimension of the ball."""
    layers: PositiveInt = 2
    """The number of graph layers."""
    dropout: ProperShare = 0.2
    """The dropout rate."""
    random_mapping: bool = False
    """Whether the map M starts as a random rotation, and not as the identity."""
    batch: PositiveInt = 20_000
    """Triples a step."""
    triple_margin: PositiveFloat = 0.5
    """The distance beyond which a negative triple costs nothing."""
    triple_negatives: PositiveInt = 4
    """Negatives a triple."""
    nearest: PositiveFloat = Field(0.02, le=1)
    """The share of its graph that an entity's negatives come from."""
    link_margin: PositiveFloat = 1.5
    """The distance beyond which a negative link costs nothing."""
    link_negatives: PositiveInt = 10
    """Negatives for each end of each seed link."""
    rate: PositiveFloat = 0.005
    slow_epochs: NonNegativeInt = 0
    """The first epochs, which take a fifth of the rate."""
    epochs: PositiveInt = 60

    def encoder(self, task: Task, runtime: Runtime) -> "HyperKaEncoder":
        return HyperKaEncoder(self, task, runtime)


class HyperKaEncoder(Encoder):
    """Graph convolutions in the ball, trained by Adam on Riemannian gradients."""

    settings: HyperKa
    losses = ("triples", "links")

    def __init__(self, settings: HyperKa, task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        width = settings.width
        size = task.entity_count
        self.entities = xavier([size], width)
        self.relations = xavier([task.relation_count], width)
        self.maps = xavier([width] * settings.layers, width)
        self.mapping = orthogonal(width) if settings.random_mapping else nn.Parameter(torch.eye(width))
        self.biases = nn.Parameter(torch.zeros(settings.layers, width))
        self.dropout = Dropout(settings.dropout)
        ends = with_mirrored(linkable_triples(task)[:, [0, 2]], task.joint_links(task.seeds), size)
        self.edges = Edges.undirected(ends, size, runtime.device, self_loops=True)
        self.weights = self.edges.symmetric_weights()
        self.triples = runtime.tensor(task.joint_triples())
        candidates = task.source_candidates, task.target_candidates + task.source.size
        self.linkable = [
            torch.cat([ids, runtime.tensor(free)]) for ids, free in zip(self.seeds.T, candidates, strict=True)
        ]

    def optimiser(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        adam = super().optimiser(parameters)
        adam.register_step_pre_hook(self._riemannian)
        return adam

    @torch.no_grad()
    def _riemannian(self, *_: object) -> None:
        for part in self.parameters():
            if part.grad is not None:
                part.grad *= (1 - part.square().sum(dim=1, keepdim=True)).square() / 4

    def forward(self, entities: Tensor) -> Tensor:
        points = first = exp(self.entities)
        kept_share = 1 - self.settings.dropout if self.training else 1  # the authors' dropout does not rescale
        for layer, (matrix, bias) in enumerate(zip(self.maps.split(self.settings.width), self.biases, strict=True)):
            mapped = self.dropout(log(points)) @ (kept_share * matrix)
            update = add(exp(self.edges.aggregate(self.weights, mapped)), exp(bias))
            points = add(update if layer else exp(log(update).tanh()), points)
        return add(points, first).index_select(0, entities)

    def scorer_of(self, sources: Tensor, targets: Tensor) -> BallScorer:
        return BallScorer(exp(log(sources) @ self.mapping), targets)

    def train_epoch(self, epoch: int) -> Tensor:
        settings = self.settings
        losses = []
        for adam in self.optimisers.values():
            adam.param_groups[0]["lr"] = settings.rate / (5 if epoch <= settings.slow_epochs else 1)
        near = hard_negative_pools(self.entities, settings.nearest, LISTED, self.task)
        steps = math.ceil(len(self.triples) / settings.batch)
        for triples, seeds in zip(
            *(shuffled_batches(rows, steps) for rows in (self.triples, self.seeds)), strict=False
        ):
            losses += [self.optimise(self.triple_loss(triples, near), "triples")]
            losses += [self.optimise(self.link_loss(seeds), "links")]
        return torch.stack(losses).sum()

    def triple_loss(self, triples: Tensor, near: Tensor) -> Tensor:
        """The batch is shuffled, so replacing heads in one half and tails in the other is as good as a coin."""
        settings = self.settings
        entities = exp(self.entities)
        relations = exp(self.relations)
        found = []
        for end, part in zip((0, 2), triples.tensor_split(2), strict=True):
            ids = list(part.T[:, :, None])
            ids[end] = torch.cat([ids[end], sample_from_pools(near, part[:, end], settings.triple_negatives)], dim=1)
            heads, steps, tails = map(_read, (entities, relations, entities), ids)
            found.append(distance(add(heads, steps), tails))
        distances = torch.cat(found)
        return two_limit_loss(distances[:, 0], distances[:, 1:], (0, settings.triple_margin), 1)

    def link_loss(self, seeds: Tensor) -> Tensor:
        """The two-limit loss on seed links (n, 2), with uniform negatives for each end."""
        settings = self.settings
        shape = (len(seeds), self.settings.link_negatives)
        points = self(torch.arange(self.task.entity_count, device=seeds.device))
        mapped = exp(log(points[: self.task.source.size]) @ self.mapping)
        sources, targets = seeds.T[:, :, None]
        drawn = [pool[torch.randint(len(pool), shape, device=pool.device)] for pool in self.linkable]
        own = _read(mapped, sources)
        partner = _read(points, targets)
        negative = torch.cat(
            [distance(_read(mapped, drawn[0]), partner), distance(own, _read(points, drawn[1]))], dim=1
        )
        negative = negative.masked_fill(
            torch.cat([drawn[0] == sources, drawn[1] == targets], dim=1), settings.link_margin
        )
        return two_limit_loss(distance(own, partner), negative, (0, settings.link_margin), 1)


def _read(table: Tensor, ids: Tensor) -> Tensor:
    return table.index_select(0, ids.flatten()).unflatten(0, ids.shape)
