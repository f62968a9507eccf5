"""From runs to effects with 95% intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kgalign.experiments.noise import Noise

RUN = ["dataset", "fold", "seed"]  # what two runs share when they are paired


@dataclass(frozen=True)
class Interval:
    """A measured quantity and its 95% interval."""

    estimate: float
    """NaN if nothing was run."""
    half_width: float
    """Infinite if one run says nothing of the noise."""

    @classmethod
    def mean(cls, parts: Sequence["Interval"]) -> "Interval":
        """The mean of independent quantities."""
        if not parts:
            return cls(math.nan, math.nan)
        half_width = math.hypot(*(part.half_width for part in parts))
        return cls(sum(part.estimate for part in parts) / len(parts), half_width / len(parts))

    @property
    def low(self) -> float:
        """The lower end."""
        return self.estimate - self.half_width

    @property
    def high(self) -> float:
        """The upper end."""
        return self.estimate + self.half_width

    def __sub__(self, constant: float) -> "Interval":
        return Interval(self.estimate - constant, self.half_width)

    def less(self, other: "Interval") -> "Interval":
        """The difference of two independent quantities."""
        return Interval(self.estimate - other.estimate, math.hypot(self.half_width, other.half_width))

    def __format__(self, form: str) -> str:
        if math.isnan(self.estimate):
            return "not run"
        spread = f" ± {self.half_width:{form.lstrip('+')}}" if math.isfinite(self.half_width) else " (one run)"
        return f"{self.estimate:{form}}" + (spread if self.half_width else "")


def values_of(runs: pd.DataFrame, variant: Any, metric: str) -> pd.Series:
    """One variant's values of a metric, indexed by data set, fold and seed."""
    return runs[runs["variant"] == variant].set_index(RUN)[metric].dropna()


def interval(values: pd.Series, noise: Noise | None = None) -> Interval:
    """The mean over data sets of each one's mean. Without `noise`, the spread within data sets stands for it."""
    groups = [group for _, group in values.dropna().groupby(level="dataset")]
    if not groups:
        return Interval(math.nan, math.nan)
    factor = math.sqrt(sum(1 / len(group) for group in groups)) / len(groups)
    return Interval(float(np.mean([g.mean() for g in groups])), (noise or Noise.pooled(groups)).half_width(factor))


def level(runs: pd.DataFrame, variant: Any, metric: str = "hits@1", noise: Noise | None = None) -> Interval:
    """A variant's mean, with its interval. `noise` is that of one run, for cells with one."""
    return interval(values_of(runs, variant, metric), noise)


def effect(
    runs: pd.DataFrame,
    variant: Any,
    baseline: Any,
    metric: str = "hits@1",
    noise: Noise | None = None,
    relative: bool = False,
) -> Interval:
    """`variant` less `baseline`, paired by fold and seed. `noise` is that of one run, for cells with one."""
    first, second = values_of(runs, variant, metric).align(values_of(runs, baseline, metric), join="inner")
    if noise and len(first):
        spread = ((1 + (first / second) ** 2) / second**2).mean() if relative else 2
        noise = Noise(noise.deviation * math.sqrt(spread), noise.freedom)
    return interval(first / second - 1 if relative else first - second, noise)


def general_effect(runs: pd.DataFrame, variant: Any, baseline: Any, metric: str = "hits@1") -> Interval:
    """`variant` less `baseline`, with the pairs of all data sets as one sample.

    Its interval covers the differences between data sets too, so it needs no repeats within one.
    """
    differences = (values_of(runs, variant, metric) - values_of(runs, baseline, metric)).dropna()
    if differences.empty:
        return Interval(math.nan, math.nan)
    return Interval(differences.mean(), Noise.pooled([differences]).half_width(len(differences) ** -0.5))


def by_dataset(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The runs of each data set that has any."""
    return {str(title): part for title, part in runs.groupby("dataset", sort=False) if part["record"].notna().any()}


def histories(runs: pd.DataFrame) -> pd.DataFrame:
    """Every run's history, indexed by data set, fold, seed and step."""
    done = runs[runs["record"].notna()].set_index(RUN)["record"]
    return pd.concat(
        {run: pd.DataFrame(record.history).astype({"step": int}).set_index("step") for run, record in done.items()},
        names=RUN,
    )
