"""MTransE (Chen et al., IJCAI 2017): each graph embedded alone, and a linear map between the two spaces."""

from typing import ClassVar

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from kgalign.data.graph import Task
from kgalign.matching.search import EmbeddingScorer
from kgalign.methods.baselines.translation import TranslationEncoder, TranslationMethod
from kgalign.methods.epochs import shuffled_batches
from kgalign.methods.runtime import Runtime
from kgalign.nn.layers import orthogonal


class MTransE(TranslationMethod):
    """Σ f(h, r, t) without negatives, in turn with α·(Σ‖aM − b‖² + ‖MMᵀ − I‖²)."""

    name: ClassVar = "mtranse"

    mapping_weight: PositiveFloat = 5.0
    """α, the weight of the map's loss."""
    width: PositiveInt = 200
    rate: PositiveFloat = 0.02
    check_every: PositiveInt = 4

    def encoder(self, task: Task, runtime: Runtime) -> "MTransEEncoder":
        return MTransEEncoder(self, task, runtime)


class MTransEEncoder(TranslationEncoder):
    """Adds the map M, through which sources are compared with targets."""

    settings: MTransE
    losses = ("main", "mapping")

    def __init__(self, settings: MTransE, task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        self.mapping = orthogonal(settings.width)

    def triple_loss(self, triples: Tensor) -> Tensor:
        return self.energies(triples)[0].sum()

    def train_epoch(self, epoch: int) -> Tensor:
        loss = super().train_epoch(epoch)
        identity = torch.eye(len(self.mapping), device=self.runtime.device)
        for seeds in shuffled_batches(self.seeds, self.steps):
            sources, targets = self(seeds.T.flatten()).chunk(2)
            gaps = torch.cat([sources @ self.mapping - targets, self.mapping @ self.mapping.T - identity])
            loss += self.optimise(self.settings.mapping_weight * gaps.square().sum(), "mapping")
        return loss

    def scorer_of(self, sources: Tensor, targets: Tensor) -> EmbeddingScorer:
        return EmbeddingScorer.cosine(sources @ self.mapping, targets)
