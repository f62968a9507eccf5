"""The loop that all methods trained by epochs share: train, check the validation links, stop."""

from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from kgalign.data.graph import Ids, Task
from kgalign.matching.metrics import DEPTH, ranks_of
from kgalign.matching.scorers import EmbeddingScorer
from kgalign.methods.base import Method
from kgalign.parts.checkpoints import Kept
from kgalign.parts.runtime import Runtime, Step, require_finite
from kgalign.parts.tuning import short_products


class EpochMethod(Method):
    rate: PositiveFloat
    epochs: PositiveInt
    first_check: NonNegativeInt = 0
    check_every: PositiveInt = 10
    patience: PositiveInt | None = None  # checks without a better validation MRR; None holds no seeds out
    keep_best: bool = False  # or else the last weights
    short_products: bool = True

    def encoder(self, task: Task, runtime: Runtime) -> "Encoder":
        raise NotImplementedError

    def size(self, task: Task) -> int:
        """The number of parameters, which needs no training."""
        return sum(part.numel() for part in self.encoder(task, Runtime()).parameters())

    def fit(self, task: Task, runtime: Runtime) -> EmbeddingScorer:
        task = task.with_validation() if self.patience else task
        encoder = self.encoder(task, runtime).to(runtime.device)
        runtime.facts["parameters"] = sum(part.numel() for part in encoder.parameters())
        runtime.facts.update({f"parameters: {name}": part.numel() for name, part in encoder.named_parameters()})
        best = Kept(mrr=-1.0, epoch=0)
        for epoch in runtime.rounds(self.epochs, encoder, encoder.kept, best, *encoder.optimisers.values()):
            with short_products(self.short_products):
                loss = encoder.train().train_epoch(epoch)
            if epoch < self.epochs and (epoch < self.first_check or epoch % self.check_every):
                runtime.report(Step(epoch, self.epochs))
                continue
            values = {"loss": loss.item()}
            require_finite("loss", values["loss"], epoch)
            if len(task.validation):
                values["validation_mrr"] = encoder.validation_mrr()
            runtime.report(Step(epoch, self.epochs, values))
            if (mrr := values.get("validation_mrr")) is None or mrr > best["mrr"]:
                best.update(mrr=mrr, epoch=epoch)
                if self.keep_best:
                    best["weights"] = {name: part.clone() for name, part in encoder.state_dict().items()}
            elif self.patience and epoch - best["epoch"] >= self.patience * self.check_every:
                break
        if self.keep_best:
            encoder.load_state_dict(best["weights"])
        return encoder.final_scorer()


class Encoder(nn.Module):
    """Maps joint entity ids to vectors, and trains itself an epoch at a time."""

    losses: ClassVar[tuple[str, ...]] = ("main",)  # each has an optimiser of its own
    longest_gradient: ClassVar[float | None] = None

    def __init__(self, settings: EpochMethod, task: Task, runtime: Runtime) -> None:
        super().__init__()
        self.settings, self.task, self.runtime = settings, task, runtime
        self.seeds = runtime.tensor(task.joint_links(task.seeds))
        self.kept = Kept()  # what an epoch leaves for the next, apart from weights

    def train_epoch(self, epoch: int) -> Tensor:
        """Returns the loss to record."""
        raise NotImplementedError

    def optimiser(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        return torch.optim.Adam(parameters, self.settings.rate, fused=True)

    @cached_property
    def optimisers(self) -> dict[str, torch.optim.Optimizer]:
        return {name: self.optimiser(self.parameters()) for name in self.losses}

    def descend(self, loss: Tensor, name: str = "main") -> Tensor:
        loss.backward()
        if self.longest_gradient:
            nn.utils.clip_grad_norm_(self.parameters(), self.longest_gradient)
        self.optimisers[name].step()
        self.zero_grad()
        return loss.detach()

    def compared(self, sources: Tensor, targets: Tensor) -> EmbeddingScorer:
        return EmbeddingScorer.cosine(sources, targets)

    @torch.no_grad()
    def scorer(self, links: tuple[Ids, Ids] | None = None) -> EmbeddingScorer:
        """Of all entities, or of the given sources and targets by their positions."""
        sources, targets = links or (np.arange(self.task.source.size), np.arange(self.task.target.size))
        training = self.training
        rows = self.eval()(self.runtime.tensor(np.concatenate([sources, targets + self.task.source.size])))
        self.train(training)
        return self.compared(*rows.split([len(sources), len(targets)]))

    def final_scorer(self) -> EmbeddingScorer:
        return self.scorer()

    def validation_mrr(self) -> float:
        """Of the validation sources among the validation targets, as GAEA's authors stop."""
        sources, targets = self.task.validation.T
        places = np.arange(len(sources))
        ranking = self.scorer((sources, targets)).top_k(places, places, DEPTH)
        return ranks_of(ranking, places, len(places)).metrics()["mrr"]


def shuffled_batches(rows: Tensor, steps: int) -> tuple[Tensor, ...]:
    """At most `steps` batches of about one size, none of them empty."""
    return rows[torch.randperm(len(rows), device=rows.device)].chunk(steps) if len(rows) else ()
