"""The saved state of a run in progress, from which it goes on to the same result after a kill.

A checkpoint is what `torch.save` writes, followed by a mark and the SHA-256 of those bytes.
"""

import hashlib
import io
import sys
import time
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch

from kgalign.errors import KgalignError
from kgalign.files import replacing
from kgalign.methods.interrupts import INTERRUPTS
from kgalign.methods.runtime import Runtime

SECONDS_BETWEEN = 60.0
MARK = b"kgalign-sha256:"
TRAILER_BYTES = len(MARK) + hashlib.sha256().digest_size


class Stateful(Protocol):
    """Anything that can be saved and restored in the way of torch's modules and optimisers."""

    def state_dict(self) -> dict[str, Any]:
        """The state, as numbers and tensors."""

    def load_state_dict(self, state: dict[str, Any], /) -> Any:
        """Go back to that state."""


class LoopState(dict[str, Any]):
    """Whatever a loop carries from one round to the next besides its weights: numbers, arrays and tensors."""

    def state_dict(self) -> dict[str, Any]:
        """The entries, with arrays as tensors, so that loading them needs no pickled code."""
        arrays = {name: torch.tensor(value) for name, value in self.items() if isinstance(value, np.ndarray)}
        return {"arrays": arrays, "others": {name: value for name, value in self.items() if name not in arrays}}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go back to what `state_dict` returned."""
        self.update(state["others"], **{name: value.numpy() for name, value in state["arrays"].items()})


@dataclass(frozen=True)
class _Generators:
    runtime: Runtime

    def state_dict(self) -> dict[str, Any]:
        device = self.runtime.device
        on_gpu = {} if device == "cpu" else {"cuda": torch.cuda.get_rng_state(device)}
        return {"numpy": self.runtime.rng.bit_generator.state, "cpu": torch.get_rng_state(), **on_gpu}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.runtime.rng.bit_generator.state = state["numpy"]
        torch.set_rng_state(state["cpu"])
        if "cuda" in state:
            torch.cuda.set_rng_state(state["cuda"], self.runtime.device)


@dataclass
class Checkpoint:
    """The file in which one run keeps its state."""

    path: Path
    log: Sequence[Stateful] = ()
    """What the experimenter keeps of the run, such as its history."""
    written: float = field(default_factory=time.monotonic)

    def restore(self, parts: Sequence[Stateful], runtime: Runtime) -> int:
        """Put `parts` and the random generators as they were saved, and return the number of rounds done by then.

        If the file is damaged, say so and return 0: the run starts again.
        """
        INTERRUPTS.can_save = True
        if not self.path.exists():
            return 0
        content = _intact(self.path.read_bytes())
        if content is None:
            print(f"The checkpoint {self.path} is damaged, so the run starts again.", file=sys.stderr)
            return 0

        def placed(storage: Any, place: str) -> Any:  # the run may have moved to another GPU
            return storage if place == "cpu" else storage.to(device=torch.device(runtime.device))

        try:
            done, states = torch.load(io.BytesIO(content), map_location=placed, weights_only=True)
            for part, state in zip([*self.log, _Generators(runtime), *parts], states, strict=True):
                part.load_state_dict(state)
        except Exception as error:  # torch raises a different kind for each way of not fitting
            raise KgalignError(f"{self.path} is not a checkpoint of this run. Delete it to train afresh.") from error
        print(f"Resuming after round {done}, from {self.path}.", file=sys.stderr)
        return done

    def save_if_due(self, parts: Sequence[Stateful], runtime: Runtime, done: int) -> None:
        """Save after `done` rounds, unless the last save was under a minute ago. If asked to stop, save and stop."""
        if time.monotonic() - self.written < SECONDS_BETWEEN and not INTERRUPTS.pending:
            return
        buffer = io.BytesIO()
        torch.save((done, [part.state_dict() for part in [*self.log, _Generators(runtime), *parts]]), buffer)
        with replacing(self.path) as scratch, scratch.open("wb") as file:
            file.write(buffer.getbuffer())
            file.write(MARK + hashlib.sha256(buffer.getbuffer()).digest())
        self.written = time.monotonic()
        INTERRUPTS.stop_if_asked()


def _intact(saved: bytes) -> bytes | None:
    """What torch wrote, or None if any byte has changed."""
    content = saved[:-TRAILER_BYTES]
    if saved[-TRAILER_BYTES:] == MARK + hashlib.sha256(content).digest():
        return content
    # The first release wrote torch's zip archive alone, whose entries have checksums of their own.
    if saved[-22:-18] != b"PK\x05\x06":
        return None
    try:
        return saved if zipfile.ZipFile(io.BytesIO(saved)).testzip() is None else None
    except (zipfile.BadZipFile, ValueError, NotImplementedError, EOFError):
        return None
