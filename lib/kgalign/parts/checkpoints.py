"""The saved state of a run in progress, from which it goes on to the same result after a kill."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch

from kgalign.errors import KgalignError
from kgalign.files import replacing

SECONDS_BETWEEN = 60.0


class Stateful(Protocol):
    """What torch's modules and optimisers are."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any], /) -> Any: ...


class Kept(dict[str, Any]):
    """Whatever else a loop carries from one round to the next: numbers, arrays and tensors."""

    def state_dict(self) -> dict[str, Any]:
        # Arrays travel as tensors, so that loading needs no pickled code.
        arrays = {name: torch.tensor(value) for name, value in self.items() if isinstance(value, np.ndarray)}
        return {"arrays": arrays, "others": {name: value for name, value in self.items() if name not in arrays}}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.update(state["others"], **{name: value.numpy() for name, value in state["arrays"].items()})


@dataclass(frozen=True)
class Generators:
    rng: np.random.Generator
    device: str

    def state_dict(self) -> dict[str, Any]:
        on_gpu = {} if self.device == "cpu" else {"cuda": torch.cuda.get_rng_state(self.device)}
        return {"numpy": self.rng.bit_generator.state, "cpu": torch.get_rng_state(), **on_gpu}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rng.bit_generator.state = state["numpy"]
        torch.set_rng_state(state["cpu"])
        if "cuda" in state:
            torch.cuda.set_rng_state(state["cuda"], self.device)


@dataclass
class Checkpoint:
    path: Path
    log: Sequence[Stateful] = ()  # what the experimenter keeps of the run, such as its history
    written: float = field(default_factory=time.monotonic)

    def restore(self, parts: Sequence[Stateful], device: str) -> int:
        """Put `parts` as they were saved, and return the number of rounds done by then."""
        if not self.path.exists():
            return 0

        def placed(storage: Any, place: str) -> Any:  # the run may have moved to another GPU
            return storage if place == "cpu" else storage.to(device=torch.device(device))

        try:
            done, states = torch.load(self.path, map_location=placed, weights_only=True)
            for part, state in zip([*self.log, *parts], states, strict=True):
                part.load_state_dict(state)
        except Exception as error:  # torch raises a different kind for each way of being damaged
            raise KgalignError(f"{self.path} is not a usable checkpoint. Delete it to train afresh.") from error
        return done

    def save_if_due(self, parts: Sequence[Stateful], done: int) -> None:
        if time.monotonic() - self.written >= SECONDS_BETWEEN:
            with replacing(self.path) as scratch:
                torch.save((done, [part.state_dict() for part in [*self.log, *parts]]), scratch)
            self.written = time.monotonic()
