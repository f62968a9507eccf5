"""How much runs that should agree differ."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from kgalign.experiments.record import Record
from kgalign.experiments.spec import settings_of


@dataclass(frozen=True)
class Noise:
    """A standard deviation between runs, as estimated from a few of them."""

    deviation: float
    freedom: int
    """The degrees of freedom of that estimate."""

    @classmethod
    def pooled(cls, groups: Iterable[Any]) -> "Noise":
        """The deviation within groups of values: √(Σ squared gaps to each group's mean / Σ (size − 1))."""
        arrays = [np.asarray(group, dtype=float) for group in groups]
        freedom = sum(len(array) - 1 for array in arrays)
        squares = sum(((array - array.mean()) ** 2).sum() for array in arrays)
        return cls(math.sqrt(squares / freedom) if freedom else 0.0, freedom)

    def half_width(self, factor: float = 1.0) -> float:
        """Of the 95% interval of a quantity whose deviation is `factor` times this one."""
        return float(stdtrit(self.freedom, 0.975)) * self.deviation * factor if self.freedom else math.inf


def seed_noise(records: Iterable[Record], metric: str = "hits@1") -> Noise:
    """The deviation among runs that differ in their seed alone, pooled."""
    groups: dict[str, dict[int, float]] = defaultdict(dict)
    for record in records:
        key = repr((record.method, sorted(settings_of(record).items()), record.fingerprint, record.protocol))
        groups[key][record.seed] = record.metrics[metric]
    return Noise.pooled(list(group.values()) for group in groups.values())
