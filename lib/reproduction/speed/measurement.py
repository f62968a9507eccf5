"""What is to be measured, and the record of it."""

import json
import sys
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import psutil

from kgalign.experiments import machine
from kgalign.experiments.record import Machine
from reproduction.speed.launcher import launch

REVISION = 1  # part of every key: raise it when a way of measuring changes


@dataclass(frozen=True)
class Probe:
    """A call of `function`, which returns its own `seconds` and whatever else it found."""

    part: str
    function: str  # "module:name" within this package
    arguments: dict[str, Any] = field(default_factory=dict)
    files: int = 0  # if not 0, it is handed a `folder` with a generated pair of this many entities a side
    depends_on: str = ""  # what else decides the outcome, such as a run's key
    fresh: bool = True  # whether it is given a process of its own

    @property
    def identity(self) -> list[Any]:
        return [REVISION, self.function, self.arguments, self.files, self.depends_on]

    def __str__(self) -> str:
        details = [self.function.partition(":")[2], *self.arguments.values(), self.files]
        return f"{self.part}: " + ", ".join(map(str, filter(None, details)))


class Measurement(Machine):
    function: str
    arguments: dict[str, Any]
    files: int
    seconds: float
    peak_memory_mb: float
    values: dict[str, Any]
    other_load: float  # the cores that other processes kept busy meanwhile
    created: str


def take(probe: Probe, folder: Path | None = None) -> Measurement:
    function = f"reproduction.speed.{probe.function}"
    arguments = probe.arguments | ({"folder": str(folder)} if folder else {})
    started = time.perf_counter()
    others = _seconds_of_others()
    if probe.fresh:
        cost, printed = launch([sys.executable, "-m", "reproduction.speed", function, json.dumps(arguments)])
        found = cost | json.loads(printed.splitlines()[-1])
    else:
        with machine.Meter() as meter:
            found = resolve_name(function)(**arguments)
        found = {"peak_memory_mb": meter.peak_memory_mb} | found
    return Measurement(
        **dict(machine.describe("cpu")),
        function=probe.function,
        arguments=probe.arguments,
        files=probe.files,
        seconds=found.pop("seconds"),
        peak_memory_mb=found.pop("peak_memory_mb"),
        values=found,
        other_load=max(0, _seconds_of_others() - others) / (time.perf_counter() - started),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
    )


def _seconds_of_others() -> float:
    """The machine's busy processor time, less that of this process and its ended children."""
    everyone = psutil.cpu_times()
    own = psutil.Process().cpu_times()
    busy = everyone.user + everyone.system + getattr(everyone, "nice", 0) + getattr(everyone, "steal", 0)
    return busy - (own.user + own.system + own.children_user + own.children_system)
