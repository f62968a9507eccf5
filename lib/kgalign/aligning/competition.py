"""Candidate pairs compete for their entities: which become links, and what each link was up against."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from kgalign.data.graph import Ids


def places(entities: Ids, scores: np.ndarray) -> Ids:
    """Each pair's place among the pairs of its entity, from 0 for the best.

    >>> places(np.array([7, 7, 3]), np.array([0.2, 0.9, 0.5])).tolist()
    [1, 0, 0]
    """
    by_score = np.argsort(-scores, kind="stable")
    order = by_score[np.argsort(entities[by_score], kind="stable")]
    starts = np.concatenate([[0], np.bincount(entities).cumsum()])
    found = np.empty(len(order), dtype=np.int64)
    found[order] = np.arange(len(order)) - starts[entities[order]]
    return found


def greatest(entities: Ids, scores: np.ndarray, size: int) -> np.ndarray:
    """For each of `size` entities, the greatest of its scores, or −∞."""
    found = np.full(size, -np.inf)
    np.maximum.at(found, entities, scores)
    return found


def best_others(ends: Ids, scores: np.ndarray) -> np.ndarray:
    """For each pair, the best score of another pair with the same end, or −∞.

    >>> best_others(np.array([7, 7, 3]), np.array([0.2, 0.9, 0.5])).tolist()
    [0.9, 0.2, -inf]
    """
    size = ends.max(initial=0) + 1
    best = greatest(ends, scores, size)[ends]
    is_top = scores == best
    is_alone = is_top & (np.bincount(ends, is_top)[ends] == 1)
    return np.where(is_alone, greatest(ends[~is_top], scores[~is_top], size)[ends], best)


@dataclass(frozen=True, eq=False)
class Competition:
    """The greedy matching of scored pairs: the best pair is a link, its entities leave, and so on."""

    pairs: Ids
    """Distinct and sorted, of shape (n, 2)."""
    scores: np.ndarray
    """Of shape (n,). A link that was given has +∞."""
    links: Ids
    """The positions of the links among the pairs."""
    held: tuple[np.ndarray, np.ndarray]
    """For each pair, the score of its source's link and of its target's, or −∞. A target that may be shared has −∞."""

    @classmethod
    def of(cls, pairs: Ids, scores: np.ndarray, many_to_one: bool = False) -> Self:
        """Match greedily. With `many_to_one`, any number of sources may have one target."""
        ends = [pairs[:, 0], np.arange(len(pairs)) if many_to_one else pairs[:, 1]]
        held = [np.full(end.max(initial=0) + 1, -np.inf) for end in ends]
        is_link = np.zeros(len(pairs), dtype=bool)
        free = np.argsort(-scores, kind="stable")
        while len(free):
            # A pair that comes first for both its entities would be taken by the time its turn came.
            won = free[_is_first(ends[0][free]) & _is_first(ends[1][free])]
            is_link[won] = True
            for end, score_of in zip(ends, held, strict=True):
                score_of[end[won]] = scores[won]
            free = free[np.isneginf(held[0][ends[0][free]]) & np.isneginf(held[1][ends[1][free]])]
        return cls(pairs, scores, np.flatnonzero(is_link), (held[0][ends[0]], held[1][ends[1]]))

    def displaced(self, many_to_one: bool) -> tuple[Ids, Ids, Ids]:
        """For each pair (i, j′), the positions of i's link (i, j), of j′'s link (i′, j′), and of (i′, j); or −1."""
        pairs = self.pairs
        size = pairs.max(initial=0) + 1
        link_of = np.full((2, size), -1)
        for side in (0,) if many_to_one else (0, 1):
            link_of[side, pairs[self.links, side]] = self.links
        of_source = link_of[0, pairs[:, 0]]
        of_target = link_of[1, pairs[:, 1]]
        keys = pairs @ [size, 1]
        crossed_keys = pairs[of_target, 0] * size + pairs[of_source, 1]
        crossed = np.searchsorted(keys, crossed_keys).clip(max=len(keys) - 1)
        is_there = (of_source >= 0) & (of_target >= 0) & (keys[crossed] == crossed_keys)
        return of_source, of_target, np.where(is_there, crossed, -1)

    def decoys(self, side: int, ties: np.ndarray, ancestors: csr_array | None = None) -> np.ndarray:
        """For each link, the score of the link that one of its entities would get if the other were deleted, or −∞.

        That entity then surely has no counterpart. It takes its best other pair whose far end is still free by then.

        Args:
            side: 0 to keep each link's source, and 1 to keep its target.
            ties: The pairs that fit about as well as their link. The deleted entity's duplicates are no wrong matches.
            ancestors: Of the other side's terms, in an ontology. One that lacks a term lacks those below it too.
        """
        ends = self.pairs[:, side]
        far_ends = self.pairs[:, 1 - side]
        size = ends.max(initial=0) + 1
        is_open = (self.scores >= self.held[1 - side]) & ~ties
        is_open[self.links] = False
        if ancestors is not None and len(ends):
            deleted = np.zeros(size, dtype=np.int64)
            deleted[ends[self.links]] = far_ends[self.links]
            is_open &= ancestors[far_ends, deleted[ends]] == 0
        return greatest(ends[is_open], self.scores[is_open], size)[ends[self.links]]


def _is_first(entities: Ids) -> np.ndarray:
    first = np.full(entities.max(initial=0) + 1, len(entities))
    np.minimum.at(first, entities, np.arange(len(entities)))
    return first[entities] == np.arange(len(entities))
