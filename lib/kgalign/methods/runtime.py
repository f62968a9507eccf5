"""What a method gets besides its task: a seed, a device, and someone to report to."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kgalign.data.graph import Ids
from kgalign.errors import DivergedError
from kgalign.matching.scorers import Scorer

if TYPE_CHECKING:  # these need torch, which `evidence` does without
    from torch import Tensor

    from kgalign.methods.checkpoints import Checkpoint, Stateful


@dataclass(frozen=True, eq=False)
class Step:
    """A report of progress. With `values`, it becomes a line of the run's history."""

    number: float
    """The rounds done so far, which may be a fraction."""
    total: int
    """The rounds that are planned."""
    values: dict[str, float] = field(default_factory=dict)
    """What the method measured, such as its loss."""
    scorer: Scorer | None = None
    """The model as it is now. Whoever holds the answers scores it."""
    pairs: Ids | None = None
    """The pseudo-labels that this round trained on. Whoever holds the answers scores them."""


@dataclass(frozen=True)
class Runtime:
    """The circumstances of one call of `fit`."""

    seed: int = 0
    device: str = "cpu"
    observer: Callable[[Step], None] | None = None
    """Is called with each `Step` that the method reports."""
    facts: dict[str, float] = field(default_factory=dict)
    """What the method wants recorded about itself, such as its number of parameters."""
    checkpoint: "Checkpoint | None" = None

    @cached_property
    def rng(self) -> np.random.Generator:
        """For all that is drawn on the host. Torch's generators are seeded before `fit` is called."""
        return np.random.default_rng(self.seed)

    def tensor(self, array: np.ndarray) -> "Tensor":
        """The array as a tensor on the run's device."""
        import torch

        return torch.as_tensor(np.ascontiguousarray(array), device=self.device)

    def rounds(self, total: int, *state: "Stateful") -> Iterator[int]:
        """Count the rounds of a training loop from 1 to `total`, with checkpoints.

        A run that was killed goes on after the last round that it saved. `state` must be all that one round hands to
        the next: modules, optimisers and a `LoopState`.
        """
        done = self.checkpoint.restore(state, self) if self.checkpoint else 0
        for number in range(done + 1, total + 1):
            yield number
            if self.checkpoint and number < total:
                self.checkpoint.save_if_due(state, self, number)

    def report(self, step: Step) -> None:
        """Show progress, and add the step's values to the history."""
        for name, value in step.values.items():
            require_finite(name, value, step.number)
        if self.observer:
            self.observer(step)


def require_finite(name: str, value: float, step: float) -> None:
    """Stop a run whose `value` is NaN or infinite, with a message."""
    if not math.isfinite(value):
        raise DivergedError(f"Training stopped: the {name} is NaN or infinite at step {step}. Try a lower rate.")
