"""SEA (Pei et al., WWW 2019): maps in both directions, which must also bring unlinked entities back."""

from collections.abc import Iterable
from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from kgalign.data.graph import Task
from kgalign.matching.search import EmbeddingScorer
from kgalign.methods.baselines.translation import OPENEA, SMOKE, TranslationEncoder, TranslationMethod
from kgalign.methods.epochs import Encoder, shuffled_batches
from kgalign.methods.runtime import Runtime
from kgalign.nn.layers import orthogonal
from kgalign.nn.losses import margin_loss


class Sea(TranslationMethod):
    """SEA as OpenEA has it, without the adversary for degrees: TransE, and a map in each direction.

        L_map = Σ ‖aM₁ − b‖² + ‖bM₂ − a‖² + weight·(Σ ‖xM₁M₂ − x‖² + Σ ‖yM₂M₁ − y‖²)

    (a, b) are the seed links, and x and y the unlinked sources and targets.
    """

    name: ClassVar = "sea"
    profiles: ClassVar = {"paper": OPENEA | {"first_check": 10}, "smoke": SMOKE | {"rate": 0.02, "epochs": 60}}

    margin: PositiveFloat = 1.5
    """The margin of the loss on triples."""
    cycle_weight: NonNegativeFloat = 0.1
    """The weight of the cycle loss on unlinked entities, relative to the seeds' term."""
    rate: PositiveFloat = 0.02
    epochs: PositiveInt = 360

    def encoder(self, task: Task, runtime: Runtime) -> "SeaEncoder":
        return SeaEncoder(self, task, runtime)


def _gap(mapped: Tensor, wanted: Tensor) -> Tensor:
    """OpenEA scales the whole batch to length 1, not each row, and its published figures rest on that."""
    return (wanted - mapped / torch.linalg.vector_norm(mapped)).square().sum()


class SeaEncoder(TranslationEncoder):
    """Adds the two maps, and their loss after each pass over the triples."""

    settings: Sea
    losses = ("main", "mapping")

    def __init__(self, settings: Sea, task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        self.there = orthogonal(settings.width)
        self.back = orthogonal(settings.width)
        self.unlinked = (
            runtime.tensor(task.source_candidates),
            runtime.tensor(task.target_candidates + task.source.size),
        )

    def optimiser(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        return Encoder.optimiser(self, parameters)  # Adam

    def triple_loss(self, triples: Tensor) -> Tensor:
        return margin_loss(*self.energies(triples, self.uniform(1)), self.settings.margin)

    def train_epoch(self, epoch: int) -> Tensor:
        loss = super().train_epoch(epoch)
        for seeds, *free in zip(
            *(shuffled_batches(ids, self.steps) for ids in (self.seeds, *self.unlinked)), strict=False
        ):
            groups = [*seeds.T, *free]
            sources, targets, free_sources, free_targets = self(torch.cat(groups)).split([len(ids) for ids in groups])
            linked = _gap(sources @ self.there, targets) + _gap(targets @ self.back, sources)
            cycles = _gap(free_sources @ (self.there @ self.back), free_sources)
            cycles += _gap(free_targets @ (self.back @ self.there), free_targets)
            loss += self.optimise(linked + self.settings.cycle_weight * cycles, "mapping")
        return loss

    def scorer_of(self, sources: Tensor, targets: Tensor) -> EmbeddingScorer:
        return EmbeddingScorer.cosine(sources @ self.there, targets)
