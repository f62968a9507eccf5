"""The settings and the training loop that graph encoders share."""

from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from kgalign.data.graph import Task
from kgalign.matching.metrics import DEPTH, ranks_of
from kgalign.matching.scorers import EmbeddingScorer
from kgalign.methods.base import Method
from kgalign.parts.losses import margin_loss
from kgalign.parts.runtime import Runtime, Step, require_finite
from kgalign.parts.seed_batches import SeedBatch
from kgalign.parts.tuning import short_products
from kgalign.settings import ProperShare

PAPER: dict[str, Any] = {
    "epochs": 1000,
    "rate": 0.001,
    "momentum": 0.9,
    "sample": None,
    "nearest": None,
    "first_check": 50,
    "check_every": 10,
    "patience": 5,
    "keep_best": False,
    "short_products": False,
}
SMOKE: dict[str, Any] = {"width": 64, "epochs": 16, "rate": 0.02, "first_check": 4, "check_every": 4, "sample": 256}


class FullBatchMethod(Method):
    """One Adam step an epoch on the whole graph, until the validation links stop improving."""

    profiles: ClassVar = {"paper": PAPER, "smoke": SMOKE}

    width: PositiveInt = 256
    layers: PositiveInt = 2
    dropout: ProperShare = 0.2
    margin: PositiveFloat = 1.0
    negatives: PositiveInt = 5  # for each end of each seed link
    nearest: PositiveInt | None = 10  # negatives are drawn from this many nearest rows; None is uniform
    sample: PositiveInt | None = 1024  # entities of each graph that a step reads besides the seeds; None is all
    rate: PositiveFloat = 0.005
    momentum: ProperShare = 0.9
    weight_decay: NonNegativeFloat = 1e-5
    epochs: PositiveInt = 40
    first_check: NonNegativeInt = 12
    check_every: PositiveInt = 4
    patience: PositiveInt = 2  # checks without a better validation MRR
    keep_best: bool = True  # or else the last weights
    short_products: bool = True

    def encoder(self, task: Task, runtime: Runtime) -> "Encoder":
        raise NotImplementedError

    def fit(self, task: Task, runtime: Runtime) -> EmbeddingScorer:
        task = task.with_validation()
        encoder = self.encoder(task, runtime).to(runtime.device)
        runtime.facts["parameters"] = sum(part.numel() for part in encoder.parameters())
        runtime.facts.update({f"parameters: {name}": part.numel() for name, part in encoder.named_parameters()})
        adam = torch.optim.Adam(
            encoder.parameters(),
            self.rate,
            (self.momentum, 0.999),
            weight_decay=self.weight_decay,
            fused=True,
        )
        best_mrr, best_epoch = -1.0, 0
        for epoch in range(1, self.epochs + 1):
            with short_products(self.short_products):
                loss = encoder.train().loss(SeedBatch.draw(task, self.sample, runtime), epoch)
                loss.backward()
            adam.step()
            adam.zero_grad()
            if epoch < self.epochs and (epoch < self.first_check or epoch % self.check_every):
                runtime.report(Step(epoch, self.epochs))
                continue
            values = {"loss": loss.item()}
            require_finite("loss", values["loss"], epoch)
            values["validation_mrr"] = mrr = encoder.validation_mrr()
            runtime.report(Step(epoch, self.epochs, values))
            if mrr > best_mrr or not len(task.validation):
                best_mrr, best_epoch = mrr, epoch
                best = {name: part.clone() for name, part in encoder.state_dict().items()}
            elif epoch - best_epoch >= self.patience * self.check_every:
                break
        if self.keep_best:
            encoder.load_state_dict(best)
        return EmbeddingScorer.cosine(
            *encoder.embed(np.arange(task.entity_count)).split_with_sizes([task.source.size, task.target.size])
        )


class Encoder(nn.Module):
    """Maps joint entity ids to vectors. By default it is trained with the margin loss alone."""

    def __init__(self, settings: FullBatchMethod, task: Task, runtime: Runtime) -> None:
        super().__init__()
        self.settings, self.task, self.runtime = settings, task, runtime

    def loss(self, batch: SeedBatch, epoch: int) -> Tensor:
        return self.alignment_loss(batch, self(batch.entities))

    def alignment_loss(self, batch: SeedBatch, rows: Tensor) -> Tensor:
        settings = self.settings
        return margin_loss(*batch.distances(rows, settings.negatives, settings.nearest), settings.margin)

    @torch.no_grad()
    def embed(self, entities: np.ndarray) -> Tensor:
        return self.eval()(self.runtime.tensor(entities))

    def validation_mrr(self) -> float:
        """Of the validation sources among the validation targets, as GAEA's authors stop."""
        links = self.task.joint_links(self.task.validation)
        if not len(links):
            return 0.0
        places = np.arange(len(links))
        ranking = EmbeddingScorer.cosine(*self.embed(links.T.ravel()).chunk(2)).top_k(places, places, DEPTH)
        return ranks_of(ranking, places, len(links)).metrics()["mrr"]
