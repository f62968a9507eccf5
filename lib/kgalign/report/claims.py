"""What a paper says in words, set against what was measured."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from kgalign.report.statistics import Interval

HOLDS, FAILS, UNCLEAR, NOT_RUN = "holds", "does not hold", "within noise", "not run"
SIZE_TOLERANCE = 0.25  # a claimed size holds within this share of itself


@dataclass(frozen=True)
class Claim:
    """It holds if every effect's interval lies between `low` and `high`, and fails if any lies outside."""

    text: str
    measure: str  # what the effects are
    effects: Iterable[Interval] | Interval
    low: float = 0.0
    high: float = math.inf
    form: str = "+.3f"

    def __post_init__(self) -> None:
        effects = [self.effects] if isinstance(self.effects, Interval) else self.effects
        object.__setattr__(self, "effects", [effect for effect in effects if not math.isnan(effect.estimate)])

    @classmethod
    def of_size(cls, text: str, measure: str, effect: Interval, size: float, form: str = "+.1%") -> "Claim":
        return cls(text, measure, effect, size * (1 - SIZE_TOLERANCE), size * (1 + SIZE_TOLERANCE), form)

    @property
    def _measured(self) -> list[Interval]:
        assert isinstance(self.effects, list)
        return self.effects

    @property
    def verdict(self) -> str:
        if not self._measured:
            return NOT_RUN
        if any(effect.high <= self.low or effect.low >= self.high for effect in self._measured):
            return FAILS
        return HOLDS if all(self.low < effect.low and effect.high < self.high for effect in self._measured) else UNCLEAR

    def row(self) -> dict[str, str]:
        bounds = (("above", self.low), ("below", self.high))
        condition = " and ".join(f"{word} {bound:{self.form}}" for word, bound in bounds if math.isfinite(bound))
        measured = NOT_RUN
        if effects := self._measured:
            worst = min(effects, key=lambda effect: min(effect.high - self.low, self.high - effect.low))
            measured = f"{worst:{self.form}}" + (f" (worst of {len(effects)})" if len(effects) > 1 else "")
        return {
            "Claim": self.text,
            "Measure": self.measure,
            "Holds if": condition,
            "Measured": measured,
            "Verdict": self.verdict,
        }


def claims_frame(claims: Iterable[Claim]) -> pd.DataFrame:
    return pd.DataFrame([claim.row() for claim in claims])
