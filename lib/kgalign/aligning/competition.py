"""Candidate pairs compete for their entities: which become links, and what each link was up against."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from kgalign.data.graph import Ids
from kgalign.matching.selection import greatest, winners


def distinct_pairs(*lists: Ids) -> Ids:
    """The distinct pairs of several lists, sorted. Each of the two columns lies in one piece, which is read faster."""
    keys = np.concatenate([pairs[:, 0] << 32 | pairs[:, 1] for pairs in lists])
    keys.sort()
    keys = keys.compress(np.diff(keys, prepend=-1) > 0)
    return np.stack([keys >> 32, keys & 2**32 - 1]).T


def places(entities: Ids, scores: np.ndarray) -> Ids:
    """Each pair's place among the pairs of its entity, from 0 for the best.

    >>> places(np.array([7, 7, 3]), np.array([0.2, 0.9, 0.5])).tolist()
    [1, 0, 0]
    """
    by_score = np.argsort(-scores, kind="stable")
    packed = np.sort(entities[by_score] << 32 | np.arange(len(scores)))  # far faster than a second argsort
    counts = np.bincount(entities)
    found = np.empty(len(scores), dtype=np.int64)
    found[by_score[packed & 2**32 - 1]] = np.arange(len(scores)) - (counts.cumsum() - counts).repeat(counts)
    return found


def leaders(entities: Ids, scores: np.ndarray, size: int, count: int) -> np.ndarray:
    """The `count` best scores of each of `size` entities, of shape (count, size). Those that it lacks are −∞.

    >>> leaders(np.array([0, 0, 1]), np.array([2.0, 9.0, 5.0]), size=2, count=2).tolist()
    [[9.0, 5.0], [2.0, -inf]]
    """
    found = np.full((count, size), -np.inf)
    taken = np.zeros(size, dtype=np.int64)
    for place in range(count):
        best = greatest(entities, scores, size)
        is_top = scores == best[entities]
        # An entity with equal scores has run ahead, and repeats its last one.
        found[place] = np.where(taken > place, found[place - 1], best)
        is_top &= (taken <= place)[entities]
        taken += np.bincount(entities.compress(is_top), minlength=size)
        entities = entities.compress(~is_top)
        scores = scores.compress(~is_top)
    return found


def best_others(ends: Ids, scores: np.ndarray, best: np.ndarray | None = None) -> np.ndarray:
    """For each pair, the best score of another pair with the same end, or −∞. `best` may hold the ends' `leaders`.

    >>> best_others(np.array([7, 7, 3]), np.array([0.2, 0.9, 0.5])).tolist()
    [0.9, 0.2, -inf]
    """
    best = leaders(ends, scores, ends.max(initial=0) + 1, 2) if best is None else best
    first = best[0][ends]
    return np.where(scores == first, best[1][ends], first)


def matched(pairs: Ids, scores: np.ndarray, many_to_one: bool) -> Ids:
    """The positions of the pairs that greedy matching links. With `many_to_one`, sources may share a target."""
    return winners(pairs[:, 0], np.arange(len(pairs)) if many_to_one else pairs[:, 1], scores)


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
        links = matched(pairs, scores, many_to_one)
        source, target = (greatest(ends[links], scores[links], ends.max(initial=0) + 1)[ends] for ends in pairs.T)
        return cls(pairs, scores, links, (source, np.full(len(pairs), -np.inf) if many_to_one else target))

    def displaced(self, many_to_one: bool) -> tuple[Ids, Ids, Ids]:
        """For each pair (i, j′), the positions of i's link (i, j), of j′'s link (i′, j′), and of (i′, j); or −1."""
        pairs = self.pairs
        size = pairs.max(initial=0) + 1
        link_of = np.full((2, size), -1)
        for side in (0,) if many_to_one else (0, 1):
            link_of[side, pairs[self.links, side]] = self.links
        of_source = link_of[0][pairs[:, 0]]
        of_target = link_of[1][pairs[:, 1]]
        crossed = np.where(of_source == of_target, of_source, -1)
        rivals = np.flatnonzero((of_source >= 0) & (of_target >= 0) & (of_source != of_target))
        keys = pairs[:, 0] * size + pairs[:, 1]
        wanted = pairs[:, 0][of_target[rivals]] * size + pairs[:, 1][of_source[rivals]]
        found = positions(keys, wanted).clip(max=len(keys) - 1)
        crossed[rivals] = np.where(keys[found] == wanted, found, -1)
        return of_source, of_target, crossed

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
        return greatest(ends.compress(is_open), self.scores.compress(is_open), size)[ends[self.links]]


def positions(ordered: np.ndarray, values: np.ndarray) -> Ids:
    """`np.searchsorted`. Looking the values up in their own order spares the caches."""
    order = np.argsort(values)
    found = np.empty(len(values), dtype=np.int64)
    found[order] = np.searchsorted(ordered, values[order])
    return found
