"""About how long runs will take, from the committed records that are most like them."""

import math
import sys
from collections.abc import Sequence
from functools import cache
from statistics import median

from kgalign.data import registry
from kgalign.errors import KgalignError
from kgalign.experiments.checkout import checkout
from kgalign.experiments.record import Record
from kgalign.experiments.spec import RunSpec

BUDGET = ("iterations", "epochs", "width")  # the settings that a run's time is about proportional to
WORTH_SAYING = 20  # seconds
LARGE = 5000  # entities, above which a run of unknown length may be long


@cache
def _committed(method: str) -> list[Record]:
    root = checkout()
    paths = sorted(root.glob(f"results/runs/{method}/*-cpu.json")) if root else []
    return [record for record in map(Record.read, paths) if record.dataset in registry.REMOTES]


def seconds_of(spec: RunSpec) -> float | None:
    """The time of a run on a laptop's CPU, or None if no record is like it."""
    settings = spec.identity["settings"]
    records = _committed(spec.method_name)
    if not records or settings.get("steps"):  # a fixed number of steps has no record to scale from
        return None

    def likeness(record: Record) -> tuple[int, bool]:
        shared = sum(record.settings.get(name) == value for name, value in settings.items())
        return shared, record.fingerprint == spec.dataset.fingerprint

    def scaled(record: Record) -> float:
        budget = [
            settings[name] / record.settings[name]
            for name in BUDGET
            if settings.get(name) and record.settings.get(name)
        ]
        growth = size / registry.REMOTES[record.dataset].entities
        return min(record.seconds, record.cpu_seconds) * math.prod(budget) * growth

    try:
        size = spec.dataset.entities()
    except (KgalignError, OSError):  # the run itself says what is wrong with its folder, and the others go on
        return None
    closest = max(map(likeness, records))
    return median(scaled(record) for record in records if likeness(record) == closest)


def spoken(seconds: float) -> str:
    """A duration in round words.

    >>> spoken(42), spoken(200), spoken(9000)
    ('about 40 seconds', 'about 3 minutes', 'about 2.5 hours')
    """
    if seconds < 95:
        return f"about {max(10, round(seconds, -1)):.0f} seconds"
    return f"about {seconds / 60:.0f} minutes" if seconds < 5400 else f"about {seconds / 3600:,.1f} hours"


def duration(specs: Sequence[RunSpec], at_once: int = 1) -> tuple[float, str]:
    """The seconds that these runs will take, as far as is known, and the same as a sentence."""
    known = [seconds for seconds in map(seconds_of, specs) if seconds is not None]
    if not known:
        return 0.0, "No record says how long that takes; a progress bar shows the time left."
    seconds = sum(known) / at_once
    rest = f", apart from {len(specs) - len(known)} of unknown length" if len(known) < len(specs) else ""
    return seconds, f"That is {spoken(seconds)} on a CPU{rest}."


def announce(specs: Sequence[RunSpec], device: str) -> None:
    """Before a long wait, say what is about to be trained, where, and for about how long."""
    seconds, sentence = duration(specs)
    unknown_and_large = any(seconds_of(spec) is None and spec.dataset.entities() > LARGE for spec in specs)
    if seconds >= WORTH_SAYING or unknown_and_large:
        what = specs[0] if len(specs) == 1 else f"{len(specs)} runs"
        print(f"Training {what}, on {device}. {sentence} You can interrupt, and go on later.", file=sys.stderr)
