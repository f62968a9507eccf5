"""The structure part of GCN-Align (Wang et al., EMNLP 2018). The benchmarks here have no attribute triples."""

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from kgalign.data.graph import Task
from kgalign.data.triples import functionality
from kgalign.matching.search import EmbeddingScorer
from kgalign.methods.epochs import Encoder, EpochMethod
from kgalign.methods.runtime import Runtime
from kgalign.nn.edges import Edges
from kgalign.nn.layers import normalise, truncated_normal
from kgalign.nn.losses import margin_loss

LEAST_WEIGHT = 0.3
PAPER: dict[str, Any] = {"negatives": 5, "redraw_every": 10, "margin": 3.0, "short_products": False}


class L1Method(EpochMethod):
    """One step an epoch on the mean margin loss under the L1 distance, with negatives from both graphs."""

    width: PositiveInt
    """The dimension of the embeddings."""
    margin: PositiveFloat = 3.0
    """The margin of the loss."""
    negatives: PositiveInt = 5
    """Negatives for each end of each seed link."""
    redraw_every: PositiveInt = 1
    """Epochs between draws of negatives."""


class L1Encoder(Encoder):
    """The encoder of an `L1Method`. Its embeddings are compared by the L1 distance."""

    settings: L1Method

    def train_epoch(self, epoch: int) -> Tensor:
        settings = self.settings
        ends = self.seeds.T.flatten()
        if (epoch - 1) % settings.redraw_every == 0:
            shape = (len(ends), settings.negatives)
            self.state["negatives"] = torch.randint(self.task.entity_count, shape, device=ends.device)
        ids = torch.cat([self.seeds.flip(1).T.reshape(-1, 1), self.state["negatives"]], dim=1)
        own, others = self(torch.cat([ends, ids.flatten()])).split([len(ends), ids.numel()])
        found = torch.linalg.vector_norm(others.unflatten(0, ids.shape) - own[:, None], 1, dim=2)
        return self.optimise(margin_loss(found[:, :1], found[:, 1:], settings.margin) / found[:, 1:].numel())

    def scorer_of(self, sources: Tensor, targets: Tensor) -> EmbeddingScorer:
        return EmbeddingScorer(sources, targets, "l1")


class GcnAlign(L1Method):
    """Z = P·ReLU(P·normalise(X)), where P weighs each edge by how functional its relation is."""

    name: ClassVar = "gcn-align"
    profiles: ClassVar = {
        "paper": PAPER
        | {"width": 100, "rate": 8.0, "epochs": 2000, "first_check": 100, "check_every": 10, "patience": 2},
        "smoke": {"width": 32, "epochs": 60},
    }

    width: PositiveInt = 100
    rate: PositiveFloat = 24.0
    epochs: PositiveInt = 250
    check_every: PositiveInt = 50

    def encoder(self, task: Task, runtime: Runtime) -> "GcnAlignEncoder":
        return GcnAlignEncoder(self, task, runtime)


class GcnAlignEncoder(L1Encoder):
    """Two graph convolutions without weight matrices."""

    def __init__(self, settings: GcnAlign, task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        size = task.entity_count
        triples = task.joint_triples()
        # So short a row takes long steps, and the rate counts on that.
        self.entities = truncated_normal(size, settings.width, size**-0.5)
        edges = triples[triples[:, 0] != triples[:, 2]]
        pairs = np.concatenate([edges[:, [0, 2]], edges[:, [2, 0]], np.arange(size).repeat(2).reshape(-1, 2)])
        values = [functionality(triples, end, task.relation_count).clip(LEAST_WEIGHT)[edges[:, 1]] for end in (2, 0)]
        self.edges, places = Edges.merging(pairs, (size, size), runtime.device)
        weights = self.edges.summed(places, runtime.tensor(np.concatenate([*values, np.ones(size)], dtype=np.float32)))
        scales = weights.new_zeros(size).index_add_(0, self.edges.columns, weights).rsqrt()
        self.weights = weights * scales[self.edges.rows] * scales[self.edges.columns]

    def optimiser(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        return torch.optim.SGD(parameters, self.settings.rate)

    def forward(self, entities: Tensor) -> Tensor:
        hidden = self.edges.aggregate(self.weights, normalise(self.entities)).relu()
        return self.edges.aggregate(self.weights, hidden).index_select(0, entities)
