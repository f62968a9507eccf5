"""What a method gets besides its task: a seed, a device, and someone to report to."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch

from kgalign.data.graph import Ids
from kgalign.errors import DivergedError, KgalignError, unknown
from kgalign.matching.scorers import Scorer
from kgalign.parts.checkpoints import Checkpoint, Generators, Stateful


@dataclass(frozen=True, eq=False)
class Step:
    """Progress and, with values, a line of history. Whoever holds the answers scores `scorer` and `pairs`."""

    number: float
    total: int
    values: dict[str, float] = field(default_factory=dict)
    scorer: Scorer | None = None
    pairs: Ids | None = None  # self-labelled links that this step trained on


@dataclass(frozen=True)
class Runtime:
    seed: int = 0
    device: str = "cpu"
    observer: Callable[[Step], None] | None = None
    facts: dict[str, float] = field(default_factory=dict)  # what a method wants recorded, such as its size
    checkpoint: Checkpoint | None = None

    @cached_property
    def rng(self) -> np.random.Generator:
        """For all that is drawn on the host. Torch's generators are seeded before `fit` is called."""
        return np.random.default_rng(self.seed)

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(np.ascontiguousarray(array), device=self.device)

    def rounds(self, total: int, *state: Stateful) -> Iterator[int]:
        """1 to `total`, or what a killed run had left. `state` is all that one round hands to the next."""
        parts = [Generators(self.rng, self.device), *state]
        done = self.checkpoint.restore(parts, self.device) if self.checkpoint else 0
        for number in range(done + 1, total + 1):
            yield number
            if self.checkpoint and number < total:
                self.checkpoint.save_if_due(parts, number)

    def report(self, step: Step) -> None:
        for name, value in step.values.items():
            require_finite(name, value, step.number)
        if self.observer:
            self.observer(step)


def require_finite(name: str, value: float, step: float) -> None:
    if not math.isfinite(value):
        raise DivergedError(f"Training stopped: the {name} is NaN or infinite at step {step}. Try a lower rate.")


def device_kind(device: str) -> str:
    """`auto`, `cpu` or `cuda`, checked by name only: records of any kind can be read anywhere."""
    kind, _, index = device.partition(":")
    if device not in ("auto", "cpu", "cuda") and not (kind == "cuda" and index.isdecimal()):
        raise unknown("device", device, ["auto", "cpu", "cuda", "cuda:N"])
    return kind


def resolve_device(device: str) -> str:
    kind = device_kind(device)
    if kind == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if kind == "cuda" and (torch.device(device).index or 0) >= torch.cuda.device_count():
        raise KgalignError(
            f"Device '{device}' was asked for, but torch {torch.__version__} sees "
            f"{torch.cuda.device_count()} CUDA devices. Use 'cpu' or 'auto', or install a CUDA build of torch."
        )
    return device
