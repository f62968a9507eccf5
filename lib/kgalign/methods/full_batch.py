"""The settings and the step that GAEA and the graph encoders like it share."""

from collections.abc import Iterable
from typing import Any, ClassVar, Literal

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from kgalign.methods.epochs import Encoder, EpochMethod
from kgalign.parts.losses import margin_loss
from kgalign.parts.seed_batches import HELD_EPOCHS, SeedBatch, authors_negatives
from kgalign.settings import ProperShare

PAPER: dict[str, Any] = {
    "epochs": 1000,
    "rate": 0.001,
    "momentum": 0.9,
    "sample": None,
    "nearest": None,
    "random_negatives": "first-listed",
    "first_check": 50,
    "check_every": 10,
    "patience": 5,
    "keep_best": False,
    "short_products": False,
}
FAITHFUL = PAPER | {"sample": 1024, "short_products": True, "epochs": 150, "rate": 0.003}
SMOKE: dict[str, Any] = {"width": 64, "epochs": 16, "rate": 0.02, "first_check": 4, "check_every": 4, "sample": 256}


class FullBatchMethod(EpochMethod):
    """One Adam step an epoch on the whole graph, until the validation links stop improving."""

    profiles: ClassVar = {"paper": PAPER, "faithful": FAITHFUL, "smoke": SMOKE}

    width: PositiveInt = 256
    layers: PositiveInt = 2
    dropout: ProperShare = 0.2
    margin: PositiveFloat = 1.0
    negatives: PositiveInt = 5  # for each end of each seed link
    nearest: PositiveInt | None = 10  # negatives are drawn from this many nearest rows; None is uniform
    random_negatives: Literal["uniform", "first-listed"] = "uniform"  # without `nearest`; the authors' is the second
    sample: PositiveInt | None = 1024  # entities of each graph that a step reads besides the seeds; None is all
    rate: PositiveFloat = 0.005
    momentum: ProperShare = 0.9
    weight_decay: NonNegativeFloat = 1e-5
    epochs: PositiveInt = 40
    first_check: NonNegativeInt = 12
    check_every: PositiveInt = 4
    patience: PositiveInt | None = 2
    keep_best: bool = True


class FullBatchEncoder(Encoder):
    """By default it is trained with the margin loss alone."""

    settings: FullBatchMethod

    def optimiser(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        settings = self.settings
        return torch.optim.Adam(
            parameters, settings.rate, (settings.momentum, 0.999), weight_decay=settings.weight_decay, fused=True
        )

    def train_epoch(self, epoch: int) -> Tensor:
        settings = self.settings
        as_authors = settings.nearest is None and settings.random_negatives == "first-listed"
        if as_authors and (epoch - 1) % HELD_EPOCHS == 0:
            self.kept["negatives"] = authors_negatives(self.task, settings.negatives, epoch == 1, self.runtime.rng)
        batch = SeedBatch.draw(self.seeds, self.task, settings.sample, self.kept.get("negatives"))
        return self.descend(self.loss(batch, epoch))

    def loss(self, batch: SeedBatch, epoch: int) -> Tensor:
        return self.alignment_loss(batch, self(batch.entities))

    def alignment_loss(self, batch: SeedBatch, rows: Tensor) -> Tensor:
        settings = self.settings
        return margin_loss(*batch.distances(rows, settings.negatives, settings.nearest), settings.margin)
