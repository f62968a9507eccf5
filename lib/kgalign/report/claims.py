"""What a paper says in words, set against what was measured."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from kgalign.report.statistics import Interval

HOLDS, FAILS, UNDECIDED = "holds", "does not hold", "undecided"
SIZE_TOLERANCE = 0.25  # a claimed size holds within this share of itself


@dataclass(frozen=True)
class Claim:
    """A statement of a paper, as a condition on the mean of some measured effects.

    It holds if the mean's 95% interval lies between `low` and `high`, and fails if it lies outside.

    >>> Claim("Dropping edges helps", "Hits@1 gained", Interval(0.02, 0.01)).verdict
    'holds'
    """

    text: str
    measure: str
    """What the effects are."""
    effects: Iterable[Interval] | Interval
    """One for each cell, such as each data set. Those that were not run are left out."""
    low: float = 0.0
    high: float = math.inf
    form: str = "+.3f"
    doubt: str = ""
    """Why the measurement cannot decide the claim, if it cannot."""

    def __post_init__(self) -> None:
        effects = [self.effects] if isinstance(self.effects, Interval) else self.effects
        object.__setattr__(self, "effects", [effect for effect in effects if not math.isnan(effect.estimate)])

    @classmethod
    def of_size(cls, text: str, measure: str, effect: Interval, size: float, form: str = "+.1%") -> "Claim":
        """The claim that an effect has a given size, within `SIZE_TOLERANCE`."""
        return cls(text, measure, effect, size * (1 - SIZE_TOLERANCE), size * (1 + SIZE_TOLERANCE), form)

    @property
    def _cells(self) -> list[Interval]:
        assert isinstance(self.effects, list)
        return self.effects

    @property
    def verdict(self) -> str:
        """`HOLDS`, `FAILS` or `UNDECIDED`."""
        if not self._cells or self.doubt:
            return UNDECIDED
        mean = Interval.mean(self._cells)
        if mean.high <= self.low or mean.low >= self.high:
            return FAILS
        return HOLDS if self.low < mean.low and mean.high < self.high else UNDECIDED

    def row(self) -> dict[str, str]:
        """The claim as a row of a table."""
        bounds = (("above", self.low), ("below", self.high))
        condition = " and ".join(f"{word} {bound:{self.form}}" for word, bound in bounds if math.isfinite(bound))
        notes = []
        if len(self._cells) > 1:
            meeting = sum(self.low < cell.estimate < self.high for cell in self._cells)
            notes.append(f"met in {meeting} of {len(self._cells)}")
        measured = "; ".join([f"{Interval.mean(self._cells):{self.form}}", *notes, *filter(None, [self.doubt])])
        return {
            "Claim": self.text,
            "Measure": self.measure,
            "Holds if": condition,
            "Measured": measured,
            "Verdict": self.verdict,
        }
