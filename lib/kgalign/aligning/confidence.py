"""From scores to probabilities that allow for "no match", measured on the user's own data.

Go down the scores, as greedy matching does. At score t, some entities are still unlinked. The others are *decoys*:
their link is known, so whatever else they could get is wrong. If links turn up among the unlinked no faster than
wrong pairs turn up among the decoys, those links are coincidences too. Any excess is real.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from kgalign.aligning.competition import Competition
from kgalign.aligning.logistic import expit, softplus

SLOPES = np.geomspace(0.15, 2.5, 25)
STEPS = 150  # of the grids of scores and of thresholds
LOW_BAND = (0.5, 0.85)  # quantiles of the decoys' scores, between which next to no link is right
BIAS_RANGE = (0.25, 1.2)
FEW_SHARED = 0.04  # of the smaller graph
REFITS = 6
ENOUGH_DECOYS = 40
MOST_NARROWING = 5.5  # nats; or the last few entities of two graphs that share the rest would be paired off


class Decoys:
    """The scores at which links and decoys' wrong pairs turn up, and how many entities could get either by then.

    Args:
        links: The score of each link, +∞ for a seed.
        wrong: For each link, the score of its source's wrong pair, or −∞; and likewise of its target's, unless many
            sources may have one target.
        sizes: How many sources and targets take part.
    """

    def __init__(self, links: np.ndarray, wrong: Sequence[np.ndarray], sizes: tuple[int, int]) -> None:
        self.sizes = sizes
        self.links = np.sort(links)
        self.by_side = [np.sort(side) for side in wrong]
        self.wrong = np.concatenate([side[np.isfinite(side)] for side in self.by_side])
        found = self.links[np.isfinite(self.links)]
        self.events = np.concatenate([found, self.wrong])
        """In sorted runs, which are looked up far faster."""
        self.is_link = np.arange(len(self.events)) < len(found)
        self.exposures = self.exposure(self.events)
        self.narrowings = self.log_narrowing(self.events)

    def unlinked(self, scores: np.ndarray, side: int) -> np.ndarray:
        """U for side 0 and V for side 1: the entities without a link above each score."""
        taken = _above(self.links, scores) if side < len(self.by_side) else 0
        return np.maximum(self.sizes[side] - taken, 1)

    def exposure(self, scores: np.ndarray) -> np.ndarray:
        """R/U + Q/V: how many wrong pairs the decoys should get at each score, for one wrong link."""
        linked = _above(self.links, scores)
        waiting = (linked - _above(side, scores) for side in self.by_side)
        return np.sum([count / self.unlinked(scores, side) for side, count in enumerate(waiting)], axis=0)

    def log_narrowing(self, scores: np.ndarray) -> np.ndarray:
        """log(n·m/(U·V)): the fewer entities are left, the likelier any two of them are a pair."""
        narrowing = np.log(
            max(1, self.sizes[0] * self.sizes[1]) / (self.unlinked(scores, 0) * self.unlinked(scores, 1))
        )
        return narrowing.clip(max=MOST_NARROWING)

    def low_band(self) -> tuple[float, float]:
        """The top of the band of scores that holds only wrong links, and b, measured there as Storey (2002) does."""
        if len(self.wrong) < ENOUGH_DECOYS:
            return -np.inf, 1.0
        bottom, top = np.quantile(self.wrong, LOW_BAND)
        is_within = (self.events >= bottom) & (self.events <= top)
        expected = np.sum(1 / self.exposures[is_within & ~self.is_link].clip(min=1e-3))
        bias = (np.sum(is_within & self.is_link) + 10) / (expected + 10)
        return top, float(np.clip(bias, *BIAS_RANGE))


@dataclass(frozen=True, eq=False)
class Calibration:
    """The odds that a link with score t is right, for any t.

        odds(t) = exp(a·(t − τ))·n·m/(U·V)

    n and m entities take part, and U and V of them are unlinked at t. If R sources and Q targets are decoys with no
    wrong pair yet, then a pair that turns up at t is a link, and not a decoy's, with the odds

        b·(1 + odds(t))/(R/U + Q/V).

    b is below 1 where the entities that have a counterpart also have more look-alikes than the rest. That
    likelihood, and a prior that takes scores for nats, give a posterior over a and τ. The odds are its average.
    """

    scores: np.ndarray
    log_odds: np.ndarray
    slope: float
    """The posterior mean of a."""

    @classmethod
    def of(cls, decoys: Decoys, spread: float) -> Self:
        """Fit to one matching. `spread` is the prior's deviation of τ from log max(n, m)."""
        low, bias = decoys.low_band()
        expected = np.log(max(*decoys.sizes, 1))
        fitted = cls._fitted(decoys, expected, spread, low, bias)
        # Where next to nothing is shared, there are too few decoys to judge the best links, and the prior must: a
        # pair is less likely by that share, which then falls in turn. A low b only shows there that wrong links are
        # picked among look-alikes.
        for _ in range(REFITS):
            share = (expit(fitted(decoys.links)).sum() + 1) / (min(decoys.sizes) + 1)
            if share >= FEW_SHARED:
                break
            wariness = 1 - share / FEW_SHARED
            fitted = cls._fitted(decoys, expected - wariness * np.log(share), spread, low, bias ** (1 - wariness))
        return fitted

    @classmethod
    def _fitted(cls, decoys: Decoys, expected: float, spread: float, low: float, bias: float) -> Self:
        lowest = min(decoys.events.min(initial=expected), expected) - 1
        highest = max(decoys.wrong.max(initial=expected), expected) + 4 * spread
        levels = np.append(np.linspace(lowest, highest, STEPS), decoys.events.max(initial=highest) + 1)
        slopes = SLOPES[:, None, None]
        thresholds = np.linspace(min(max(low, lowest), expected) - 4 * spread, highest + 4 * spread, 2 * STEPS)[:, None]

        is_telling = (decoys.events > low) & (decoys.exposures > 0)
        events = decoys.events[is_telling]
        bins = np.searchsorted(levels, events)
        counts = np.bincount(bins)
        columns = (
            events,
            decoys.narrowings[is_telling],
            np.log(decoys.exposures[is_telling]),
            decoys.is_link[is_telling],
        )
        sums = np.array([np.bincount(bins, column) for column in columns])[:, counts > 0]
        counts = counts[counts > 0]
        scores, narrowing, log_exposure, link_share = sums / counts
        logits = np.log(bias) + softplus(slopes * (scores - thresholds) + narrowing) - log_exposure
        likelihood = (counts * (link_share * logits - softplus(logits))).sum(axis=-1, keepdims=True)
        prior = -(((thresholds - expected) / spread) ** 2 + (np.log(slopes / 0.8) / 0.4) ** 2) / 2
        posterior = np.exp(likelihood + prior - np.max(likelihood + prior))
        posterior /= posterior.sum()

        log_odds = slopes * (levels - thresholds) + decoys.log_narrowing(levels)
        likely = posterior[..., 0] > 1e-6
        right, wrong = (posterior[likely].T @ expit(sign * log_odds[likely]) + 1e-300 for sign in (1, -1))
        rising = np.minimum.accumulate(np.log(right / wrong)[0, ::-1])[::-1]
        return cls(levels, rising, float((posterior * slopes).sum()))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """The log odds of each score."""
        return np.interp(scores, self.scores, self.log_odds)

    @property
    def threshold(self) -> float:
        """The score at which a link is as likely right as wrong."""
        return float(np.interp(0, self.log_odds, self.scores))


def shares(competition: Competition, calibration: Calibration, many_to_one: bool) -> np.ndarray:
    """For each pair, the probability that it is a match, given its rivals.

    Each rival is weighed against the matching as it stands. To make (i, j′) a link, the links of i and of j′ must go,
    and their other ends may then join each other. With z for log odds, that changes the matching's by

        Δ = z(i, j′) + z⁺(i′, j) − z⁺(i, j) − z⁺(i′, j′),    z⁺ = max(z, 0).

    A link's probability is 1/(1 + e^−z + Σ e^Δ), over the rivals that share an end with it.
    """
    links = competition.links
    count = len(competition.pairs)
    of_source, of_target, crossed = competition.displaced(many_to_one)
    # From the scores and not the calibration, which flattens where nothing is in doubt.
    gains = calibration.slope * (competition.scores.clip(max=1e6) - calibration.threshold)
    kept = np.append(gains.clip(min=0), 0)  # the last is for position −1
    odds = np.exp((gains + kept[crossed] - kept[of_source] - kept[of_target]).clip(max=30))
    odds[links] = 0
    counted = np.where(kept[crossed] > 0, odds / 2, odds)  # an exchange is a rival at both ends of a link
    against = np.sum([np.bincount(link + 1, counted, count + 1) for link in (of_source, of_target)], axis=0)
    against = np.append(against[1:], 0)
    log_odds = calibration(competition.scores[links]).clip(-300, 300)

    # A rival's odds are against the likelier of its link and no link at all.
    totals = 1.0 + against
    totals[links] += np.exp(-np.abs(log_odds))
    found = odds / np.maximum(np.maximum(totals[of_source], totals[of_target]), 1 + odds)
    found[links] = 1 / (1 + against[links] + np.exp(-log_odds))
    return found


def _above(ordered: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return len(ordered) - np.searchsorted(ordered, scores, side="right")
