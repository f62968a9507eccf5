"""A graph as evidence propagation reads it, and the beliefs that it keeps."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgalign.data.graph import Graph, Ids, distinct_rows
from kgalign.matching.scorers import Ranking

Floats = NDArray[np.floating]


class EdgeLists(NamedTuple):
    """What the compiled kernel reads: for each entity, its edges in the order of their other ends."""

    starts: Ids
    others: Ids
    relations: Ids
    rarity: Floats  # 1/√fan
    modesty: Floats  # by entity: 1/√degree


@dataclass(frozen=True, eq=False)
class Structure:
    """Each triple as two edges: relation r is 2r along it and 2r + 1 against it. Self loops are dropped."""

    size: int
    relation_count: int  # of directed relations
    entities: Ids  # the edges, sorted by entity and then by neighbour
    neighbours: Ids
    relations: Ids

    @classmethod
    def of(cls, graph: Graph) -> Self:
        triples = graph.triples
        heads, relations, tails = triples[triples[:, 0] != triples[:, 2]].T
        edges = np.concatenate([[heads, tails, 2 * relations], [tails, heads, 2 * relations + 1]], axis=1)
        return cls(graph.size, 2 * len(graph.relations), *np.ascontiguousarray(distinct_rows(edges.T).T))

    @cached_property
    def degrees(self) -> Ids:
        return np.bincount(self.entities, minlength=self.size)

    @cached_property
    def relation_counts(self) -> csr_array:
        """How many edges of each relation leave each entity."""
        ones = np.ones(len(self.entities), dtype=np.float32)
        return csr_array((ones, (self.entities, self.relations)), shape=(self.size, self.relation_count))

    @cached_property
    def links(self) -> tuple[Ids, csr_array]:
        """The sorted keys `entity·size + neighbour` of connected pairs, and the relations that connect each."""
        keys = self.entities * self.size + self.neighbours
        first = np.flatnonzero(np.diff(keys, prepend=-1))
        parts = (np.ones(len(keys), dtype=np.float32), self.relations, np.append(first, len(keys)))
        return keys[first], csr_array(parts, shape=(len(first), self.relation_count))

    @cached_property
    def spreading(self) -> csr_array:
        """D^−½·A·D^−½."""
        weights = (self.degrees[self.entities] * self.degrees[self.neighbours]).astype(np.float32) ** -0.5
        return csr_array((weights, (self.entities, self.neighbours)), shape=(self.size, self.size))

    @cached_property
    def leaving(self) -> EdgeLists:
        """For each i, its edges (i, r, a), with fan(r, a): how many entities reach a through r."""
        return self._lists(self.entities, self.neighbours, self.relations, self.neighbours)

    def arriving(self, origins: Ids) -> EdgeLists:
        """For each b, the edges (j, r′, b) whose j is among `origins`, with fan(r′, b)."""
        kept = np.isin(self.neighbours, origins, kind="table")
        return self._lists(self.entities[kept], self.neighbours[kept], self.relations[kept] ^ 1, self.entities[kept])

    def _lists(self, owners: Ids, others: Ids, relations: Ids, reached: Ids) -> EdgeLists:
        fans = self.relation_counts[reached, relations ^ 1] if len(owners) else np.empty(0, dtype=np.float32)
        starts = np.concatenate([[0], np.bincount(owners, minlength=self.size).cumsum()])
        return EdgeLists(starts, others, relations, fans**-0.5, np.maximum(self.degrees, 1) ** -0.5)


class Beliefs(NamedTuple):
    """P(a, b): a row for each source entity, best first. A short row ends in target −1 with probability 0."""

    targets: Ids
    probabilities: Floats

    @classmethod
    def of(cls, fixed: csr_array | None, size: int, width: int) -> "Beliefs":
        return cls(*best_in_rows(csr_array((size, 1)) if fixed is None else fixed, width))

    def rows(self, sources: Ids) -> "Beliefs":
        return Beliefs(self.targets[sources], self.probabilities[sources])

    def with_best(self, sources: Ids, targets: Ids, probabilities: Floats) -> "Beliefs":
        """A copy in which each of `sources` believes in the likeliest of its `targets`."""
        best = np.argsort(np.where(targets >= 0, -probabilities, 1), axis=1)[:, : self.targets.shape[1]]
        changed = Beliefs(self.targets.copy(), self.probabilities.copy())
        changed.targets[sources] = np.take_along_axis(targets, best, axis=1)
        changed.probabilities[sources] = np.take_along_axis(probabilities * (targets >= 0), best, axis=1)
        return changed

    def fix(self, links: Ids) -> None:
        self.targets[links[:, 0]], self.probabilities[links[:, 0]] = -1, 0
        self.targets[links[:, 0], 0], self.probabilities[links[:, 0], 0] = links[:, 1], 1

    def firm(self, least: float) -> tuple[Ids, Floats]:
        """Each source's top target, and its belief in it if that is at least `least`, or else 0."""
        best = self.probabilities[:, 0]
        return self.targets[:, 0], np.where(best >= least, best, 0)


def best_in_rows(matrix: csr_array, width: int) -> tuple[Ids, Floats]:
    """The columns and values of each row's largest entries, padded with −1 and 0."""
    found = matrix.tocoo()
    ranking = Ranking.of_pairs(np.arange(matrix.shape[0]), found.row, found.col, found.data, width, 0)
    return ranking.targets, np.maximum(ranking.scores, 0)


def matched_mass(top: Ids, mass: Floats, size: int) -> Floats:
    """For each target, the belief of the sources that have it on top."""
    return np.minimum(np.bincount(top[mass > 0], mass[mass > 0], size), 1)
