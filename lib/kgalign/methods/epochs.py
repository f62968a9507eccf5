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
from kgalign.matching.search import EmbeddingScorer
from kgalign.methods.base import Method, seeded_torch
from kgalign.methods.checkpoints import LoopState
from kgalign.methods.runtime import Runtime, Step, require_finite
from kgalign.nn.precision import mixed_precision

MOST_VALIDATION_LINKS = 10_000  # that a check ranks, since its time is quadratic in them


class EpochMethod(Method):
    """A method that trains an `Encoder` an epoch at a time.

    A subclass names its settings and builds its encoder. This class brings validation, early stopping and checkpoints.
    """

    rate: PositiveFloat
    """The learning rate."""
    epochs: PositiveInt
    """The most epochs to train for."""
    first_check: NonNegativeInt = 0
    """The first epoch after which the validation links may be checked."""
    check_every: PositiveInt = 10
    """Epochs between checks of the validation links."""
    patience: PositiveInt | None = None
    """Stop after this many checks without a better validation MRR. With none, no seeds are held out for that."""
    keep_best: bool = False
    """Whether to end with the weights of the best check, and not the last ones."""
    short_products: bool = True
    """Whether training uses mixed precision in matrix products, where the hardware has it."""

    def encoder(self, task: Task, runtime: Runtime) -> "Encoder":
        """A new, untrained encoder for the task."""
        raise NotImplementedError

    def size(self, task: Task) -> int:
        """The number of parameters, which needs no training."""
        with seeded_torch(runtime := Runtime()):
            return sum(part.numel() for part in self.encoder(task, runtime).parameters())

    def fit(self, task: Task, runtime: Runtime) -> EmbeddingScorer:
        """Train until the epochs or the patience run out."""
        task = task.with_validation() if self.patience else task
        encoder = self.encoder(task, runtime).to(runtime.device)
        runtime.facts["parameters"] = sum(part.numel() for part in encoder.parameters())
        runtime.facts.update({f"parameters: {name}": part.numel() for name, part in encoder.named_parameters()})
        best = LoopState(mrr=-1.0, epoch=0)
        for epoch in runtime.rounds(self.epochs, encoder, encoder.state, best, *encoder.optimisers.values()):
            with mixed_precision(self.short_products):
                loss = encoder.train().train_epoch(epoch)
            if epoch < self.epochs and (epoch < self.first_check or epoch % self.check_every):
                runtime.report(Step(epoch, self.epochs))
                continue
            values = {"loss": loss.item()}
            require_finite("loss", values["loss"], epoch)
            if len(task.validation):
                values["validation_mrr"] = encoder.validation_mrr()
            runtime.report(Step(epoch, self.epochs, values))
            mrr = values.get("validation_mrr")
            if mrr is None or mrr > best["mrr"]:
                best.update(mrr=mrr, epoch=epoch)
                if self.keep_best:
                    best["weights"] = {name: part.clone() for name, part in encoder.state_dict().items()}
            elif self.patience and epoch - best["epoch"] >= self.patience * self.check_every:
                break
        if self.keep_best:
            encoder.load_state_dict(best["weights"])
        return encoder.final_scorer()


class Encoder(nn.Module):
    """A model that maps joint entity ids (n,) to embeddings (n, d), and trains itself an epoch at a time.

    A subclass defines `forward` and `train_epoch`. What an epoch leaves for the next, apart from weights, goes into
    `state`, so that a checkpoint has it.
    """

    losses: ClassVar[tuple[str, ...]] = ("main",)
    """The names of its losses. Each has an optimiser of its own."""
    gradient_clip: ClassVar[float | None] = None
    """The largest norm of a gradient, if there is one."""

    def __init__(self, settings: EpochMethod, task: Task, runtime: Runtime) -> None:
        super().__init__()
        self.settings = settings
        self.task = task
        self.runtime = runtime
        self.seeds = runtime.tensor(task.joint_links(task.seeds))
        self.state = LoopState()

    def train_epoch(self, epoch: int) -> Tensor:
        """Train for one epoch, counted from 1, and return the loss to record."""
        raise NotImplementedError

    def optimiser(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        """A new optimiser for one loss. The default is Adam."""
        return torch.optim.Adam(parameters, self.settings.rate, fused=True)

    @cached_property
    def optimisers(self) -> dict[str, torch.optim.Optimizer]:
        """The optimiser of each loss."""
        return {name: self.optimiser(self.parameters()) for name in self.losses}

    def optimise(self, loss: Tensor, name: str = "main") -> Tensor:
        """Take one step down `loss` with the named optimiser, and return the loss."""
        loss.backward()
        if self.gradient_clip:
            nn.utils.clip_grad_norm_(self.parameters(), self.gradient_clip)
        self.optimisers[name].step()
        self.zero_grad()
        return loss.detach()

    def scorer_of(self, sources: Tensor, targets: Tensor) -> EmbeddingScorer:
        """How embeddings are compared. The default is their cosine."""
        return EmbeddingScorer.cosine(sources, targets)

    @torch.no_grad()
    def scorer(self, links: tuple[Ids, Ids] | None = None) -> EmbeddingScorer:
        """The present scorer of all entities, or of the given sources and targets by their positions."""
        sources, targets = links or (np.arange(self.task.source.size), np.arange(self.task.target.size))
        training = self.training
        rows = self.eval()(self.runtime.tensor(np.concatenate([sources, targets + self.task.source.size])))
        self.train(training)
        source_rows, target_rows = rows.split([len(sources), len(targets)])
        return self.scorer_of(source_rows, target_rows)

    def final_scorer(self) -> EmbeddingScorer:
        """The scorer that `fit` returns."""
        return self.scorer()

    def validation_mrr(self) -> float:
        """The MRR of the validation sources among the validation targets, on which GAEA's authors stop."""
        sources, targets = self.task.validation[:MOST_VALIDATION_LINKS].T
        places = np.arange(len(sources))
        ranking = self.scorer((sources, targets)).top_k(places, places, DEPTH)
        return ranks_of(ranking, places, len(places)).metrics()["mrr"]


def shuffled_batches(rows: Tensor, steps: int) -> tuple[Tensor, ...]:
    """At most `steps` batches of about one size, none of them empty."""
    if not len(rows):
        return ()
    return rows[torch.randperm(len(rows), device=rows.device)].chunk(steps)
