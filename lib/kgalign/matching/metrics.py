"""Hits@k and MRR, as expected values when ties are broken at random."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kgalign.data.graph import Ids
from kgalign.matching.scorers import Ranking, Scores

DEPTH = 100  # targets listed per source; an answer below them adds almost nothing to MRR
METRICS = ("hits@1", "hits@5", "hits@10", "mrr")


@dataclass(frozen=True, eq=False)
class Ranks:
    """Where each source's answer stands. It is equally likely at any rank from `better + 1` to `better + tied`.

    >>> ranks = Ranks(better=np.array([0, 0]), tied=np.array([1, 2]))
    >>> ranks.hits(1).tolist(), ranks.reciprocal().round(2).tolist()
    ([1.0, 0.5], [1.0, 0.75])
    """

    better: Ids
    """How many targets score higher than the answer."""
    tied: Ids
    """How many score the same, the answer included."""

    def hits(self, k: int) -> Scores:
        """For each answer, the chance that its rank is at most k."""
        return np.clip((k - self.better) / self.tied, 0, 1)

    def mean(self) -> Scores:
        """For each answer, its expected rank."""
        return self.better + (self.tied + 1) / 2

    def reciprocal(self) -> Scores:
        """For each answer, the expected value of 1/rank."""
        # ψ(n + 1) is the n-th harmonic number, up to a constant.
        from scipy.special import digamma  # slow to import, and `align` needs the rest of this module

        return (digamma(self.better + self.tied + 1) - digamma(self.better + 1)) / self.tied

    def metrics(self) -> dict[str, float]:
        """Hits@1, Hits@5, Hits@10 and the mean reciprocal rank."""
        values = (self.hits(1), self.hits(5), self.hits(10), self.reciprocal())
        return {name: float(value.mean()) for name, value in zip(METRICS, values, strict=True)}

    def hits_at_1_by_tie_rule(self) -> dict[str, float]:
        """Hits@1 when ties count against the answer, are broken at random, and count for it."""
        first = self.better == 0
        against = float((first & (self.tied == 1)).mean())
        return {"against": against, "random": float(self.hits(1).mean()), "for": float(first.mean())}


def ranks_of(ranking: Ranking, answers: Ids, candidate_count: int) -> Ranks:
    """Find each source's answer in its list.

    Args:
        ranking: The lists of n sources.
        answers: Each source's right target, of shape (n,).
        candidate_count: How many targets there are. The end of a list is tied with all that it leaves out.
    """
    last = ranking.scores[:, -1]
    own = np.where(ranking.targets == answers[:, None], ranking.scores, last[:, None]).max(axis=1)
    better = (ranking.scores > (own + ranking.tolerance)[:, None]).sum(axis=1)
    no_worse = (ranking.scores >= (own - ranking.tolerance)[:, None]).sum(axis=1)
    return Ranks(better, np.where(last >= own - ranking.tolerance, candidate_count, no_worse) - better)


def calibration(confidence: Scores, right: Scores, bin_count: int = 10) -> dict[str, Any]:
    """The expected calibration error, and the bins of a reliability diagram (Guo et al., 2017).

    error = Σ over bins of (share of the links in the bin)·|mean confidence − accuracy|
    """
    places = np.minimum((confidence * bin_count).astype(int), bin_count - 1)
    bins = [
        {
            "count": int(inside.sum()),
            "confidence": confidence[inside].mean(),
            "accuracy": right[inside].mean(),
        }
        for inside in (places == place for place in np.unique(places))
    ]
    error = sum(found["count"] * abs(found["confidence"] - found["accuracy"]) for found in bins) / len(right)
    return {"error": error, "mean_confidence": confidence.mean(), "bins": bins}
