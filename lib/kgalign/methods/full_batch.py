"""The settings and the step that GAEA and the graph encoders like it share."""

from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from kgalign.methods.epochs import Encoder, EpochMethod
from kgalign.nn.losses import margin_loss
from kgalign.nn.seed_batches import HELD_EPOCHS, SeedBatch, authors_negatives
from kgalign.settings import ADDED, ProperShare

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
FAITHFUL = PAPER | {"sample": 1024, "short_products": True, "epochs": 300}
SMOKE: dict[str, Any] = {"width": 64, "epochs": 16, "rate": 0.02, "first_check": 4, "check_every": 4, "sample": 256}


class FullBatchMethod(EpochMethod):
    """A graph encoder that takes one Adam step an epoch on the whole graph, until validation stops improving.

    To try another negative sampler or loss, override `negative_sampler` or `alignment_loss`.
    """

    profiles: ClassVar = {"paper": PAPER, "faithful": FAITHFUL, "smoke": SMOKE}

    width: PositiveInt = 256
    """The dimension of the entity embeddings."""
    layers: PositiveInt = 2
    """The number of graph layers."""
    dropout: ProperShare = 0.2
    """The dropout rate."""
    margin: PositiveFloat = 1.0
    """The margin of the alignment loss."""
    negatives: PositiveInt = 5
    """Negatives for each end of each seed link."""
    nearest: PositiveInt | None = 10
    """Negatives are drawn from this many nearest entities. With none they are random."""
    random_negatives: Annotated[Literal["uniform", "first-listed"], ADDED] = "uniform"
    """How random negatives are drawn: `uniform`, or `first-listed` as GAEA's released program does."""
    sample: PositiveInt | None = 1024
    """How many entities of each graph a step reads besides the seeds and negatives. With none it reads all."""
    rate: PositiveFloat = 0.005
    momentum: ProperShare = 0.9
    """Adam's β₁."""
    weight_decay: NonNegativeFloat = 1e-5
    """Adam's weight decay."""
    epochs: PositiveInt = 40
    first_check: NonNegativeInt = 12
    check_every: PositiveInt = 4
    patience: PositiveInt | None = 2
    keep_best: bool = True

    def negative_sampler(self, batch: SeedBatch, rows: Tensor) -> Tensor:
        """Choose negatives for the ends of the n seed links: first for the n sources, then for the n targets.

        Args:
            batch: The m entities that this step reads. `batch.samples[1]` is where the sampled targets lie in it.
            rows: Their embeddings, of shape (m, d).

        Returns:
            Positions in the batch, of shape (2n, k).
        """
        return batch.negatives(rows, self.negatives, self.nearest)

    def alignment_loss(self, true: Tensor, negative: Tensor) -> Tensor:
        """The loss on the seed links, as one number. GAEA's L_a is the margin loss.

        Args:
            true: The squared distance from each seed end to its partner, of shape (2n, 1).
            negative: Those to its negatives, of shape (2n, k).
        """
        return margin_loss(true, negative, self.margin)


class FullBatchEncoder(Encoder):
    """The encoder of a `FullBatchMethod`. Unless `loss` is overridden, it trains on the alignment loss alone."""

    settings: FullBatchMethod

    def optimiser(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        settings = self.settings
        betas = (settings.momentum, 0.999)
        return torch.optim.Adam(parameters, settings.rate, betas, weight_decay=settings.weight_decay, fused=True)

    def train_epoch(self, epoch: int) -> Tensor:
        settings = self.settings
        as_authors = settings.nearest is None and settings.random_negatives == "first-listed"
        if as_authors and (epoch - 1) % HELD_EPOCHS == 0:
            self.state["negatives"] = authors_negatives(self.task, settings.negatives, epoch == 1, self.runtime.rng)
        batch = SeedBatch.draw(self.seeds, self.task, settings.sample, self.state.get("negatives"))
        return self.optimise(self.loss(batch, epoch))

    def loss(self, batch: SeedBatch, epoch: int) -> Tensor:
        """The whole loss of this epoch's step."""
        return self.seed_loss(batch, self(batch.entities))

    def seed_loss(self, batch: SeedBatch, rows: Tensor) -> Tensor:
        """The alignment loss, given the embeddings (m, d) of the batch's entities."""
        negatives = self.settings.negative_sampler(batch, rows)
        true, negative = batch.distances(rows, negatives)
        return self.settings.alignment_loss(true, negative)
