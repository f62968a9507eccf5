"""What a method returns: something that lists each source's best targets."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from kgalign.data.graph import Ids
from kgalign.errors import DivergedError

Scores = NDArray[np.floating]


@dataclass(frozen=True, eq=False)
class Ranking:
    """Each source's best targets, best first. A short list ends in target −1 with score −inf."""

    sources: Ids
    """Of shape (n,)."""
    targets: Ids
    """Of shape (n, k)."""
    scores: Scores
    """Of shape (n, k)."""
    tolerance: float = 0.0
    """Scores this close are tied."""

    @classmethod
    def of_pairs(cls, sources: Ids, rows: Ids, targets: Ids, scores: Scores, k: int, tolerance: float) -> Self:
        """The k best targets of each source, from scored pairs in any order.

        Args:
            sources: The sources to list, of shape (n,).
            rows: For each pair, the position of its source in `sources`.
            targets: For each pair, its target.
            scores: For each pair, its score.
            k: The length of each list.
            tolerance: Scores this close are tied.
        """
        order = np.lexsort((-scores, rows))
        rows = rows[order]
        targets = targets[order]
        scores = scores[order]
        places = np.arange(len(rows)) - np.searchsorted(rows, np.arange(len(sources)))[rows]
        kept = places < k
        ranking = cls(sources, np.full((len(sources), k), -1), np.full((len(sources), k), -np.inf), tolerance)
        ranking.targets[rows[kept], places[kept]] = targets[kept]
        ranking.scores[rows[kept], places[kept]] = scores[kept]
        return ranking

    def pairs(self, k: int | None = None) -> Ids:
        """Each source with each of its k best, as rows of source, target."""
        rows, places = np.nonzero(self.targets[:, :k] >= 0)
        return np.stack([self.sources[rows], self.targets[rows, places]], axis=1)

    def rows(self, positions: Ids) -> "Ranking":
        """The lists at these positions."""
        return Ranking(self.sources[positions], self.targets[positions], self.scores[positions], self.tolerance)

    def rescored(self, scores: Scores, tolerance: float) -> "Ranking":
        """The same lists, sorted by new `scores` of shape (n, k)."""
        order = np.argsort(-scores, axis=1, kind="stable")
        targets = np.take_along_axis(self.targets, order, axis=1)
        scores = np.take_along_axis(scores, order, axis=1)
        return Ranking(self.sources, targets, scores, tolerance)


class Scorer(Protocol):
    """What a method's `fit` returns. `EmbeddingScorer` and `ListScorer` are the two kinds."""

    def top_k(self, sources: Ids, targets: Ids, k: int) -> Ranking:
        """The k best of `targets` for each of `sources`. Higher is better."""

    def reversed(self) -> "Scorer":
        """The same scores, asked from the target's side."""


@dataclass(frozen=True, eq=False)
class ListScorer:
    """A scorer that answers from pairs that were scored beforehand. Any other pair is tied for last place.

    >>> scorer = ListScorer(np.array([[0, 3], [0, 4]]), np.array([0.2, 0.7]))
    >>> scorer.top_k(np.array([0]), np.arange(5), k=2).targets.tolist()
    [[4, 3]]
    """

    pairs: Ids
    """Distinct rows of source, target, of shape (n, 2)."""
    scores: Scores
    """Of shape (n,). Higher is better."""
    tolerance: float = 0.0
    """Scores this close are tied."""
    probabilities: bool = False
    """Whether a score is the chance that its pair is right."""

    @classmethod
    def of_ranking(cls, ranking: Ranking) -> "ListScorer":
        """A scorer of the pairs that a ranking lists."""
        return ListScorer(ranking.pairs(), ranking.scores[ranking.targets >= 0], ranking.tolerance)

    def reversed(self) -> "ListScorer":
        """The same scores, asked from the target's side."""
        return ListScorer(self.pairs[:, ::-1], self.scores, self.tolerance, self.probabilities)

    @cached_property
    def _longest_list(self) -> int:
        return int(np.bincount(self.pairs[:, 0], minlength=1).max())

    def top_k(self, sources: Ids, targets: Ids, k: int) -> Ranking:
        """The k best of `targets` for each of `sources`."""
        if np.isnan(self.scores).any():
            raise DivergedError("The scores hold NaN.")
        distinct, inverse = np.unique(sources, return_inverse=True)
        wanted = np.isin(self.pairs[:, 0], distinct) & np.isin(self.pairs[:, 1], targets)
        rows = np.searchsorted(distinct, self.pairs[wanted, 0])
        # One place more than the longest list, so that the end of every list shows.
        k = min(k, len(targets), self._longest_list + 1)
        found = Ranking.of_pairs(distinct, rows, self.pairs[wanted, 1], self.scores[wanted], k, self.tolerance)
        return found.rows(inverse)
