"""A graph as evidence propagation reads it, and the beliefs that it keeps."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgalign.data.graph import Graph, Ids, Task, distinct_rows
from kgalign.host import in_parallel
from kgalign.matching.scorers import Ranking
from kgalign.methods.evidence.kernels import compiled, in_threads, insert

Floats = NDArray[np.floating]
ShortIds = NDArray[np.int32]  # for the large arrays; a product of two would overflow
DEGREE_POWER = 0.4  # by which a well-connected entity passes on less


class EdgeLists(NamedTuple):
    """What the compiled kernel reads: for each entity, its edges in the order of their other ends."""

    starts: Ids
    others: ShortIds
    relations: ShortIds
    rarity: Floats  # 1/√fan
    modesty: Floats  # by entity: 1/√degree


class Links(NamedTuple):
    """The pairs of entities that some edge connects."""

    ends: tuple[ShortIds, ShortIds]
    numbers: csr_array  # entities by entities: each pair's place in `ends`, counted from 1
    relations: csr_array  # pairs by the relations that connect them


@dataclass(frozen=True, eq=False)
class Structure:
    """Each triple as two edges: relation r is 2r along it and 2r + 1 against it. Self loops are dropped."""

    size: int
    relation_count: int  # of directed relations
    entities: ShortIds  # the edges, sorted by entity and then by neighbour
    neighbours: ShortIds
    relations: ShortIds

    @classmethod
    def of(cls, graph: Graph) -> Self:
        """The structure of a graph."""
        triples = graph.triples
        heads, relations, tails = triples[triples[:, 0] != triples[:, 2]].T
        edges = np.concatenate([[heads, tails, 2 * relations], [tails, heads, 2 * relations + 1]], axis=1)
        return cls(graph.size, 2 * len(graph.relations), *np.ascontiguousarray(distinct_rows(edges.T).T, np.int32))

    @classmethod
    def both(cls, task: Task) -> tuple[Self, Self]:
        """Those of the source and the target."""
        source, target = in_parallel(cls.of, (task.source, task.target))
        return source, target

    def thinned(self, share: float, rng: np.random.Generator) -> "Structure":
        """This graph without a random `share` of its pairs of neighbours. A pair loses all its edges, both ways."""
        ends = np.sort([self.entities, self.neighbours], axis=0).astype(np.int64)
        pairs, places = np.unique(ends[0] * self.size + ends[1], return_inverse=True)
        kept = (rng.random(len(pairs)) >= share)[places]
        edges = self.entities[kept], self.neighbours[kept], self.relations[kept]
        return Structure(self.size, self.relation_count, *edges)

    @cached_property
    def degrees(self) -> Ids:
        """The number of edges that leave each entity."""
        return np.bincount(self.entities, minlength=self.size)

    @cached_property
    def relation_roots(self) -> csr_array:
        """The square root of how many edges of each relation leave each entity."""
        ones = np.ones(len(self.entities), dtype=np.float32)
        return csr_array((ones, (self.entities, self.relations)), shape=(self.size, self.relation_count)).sqrt()

    @cached_property
    def links(self) -> Links:
        """The pairs of entities that some edge connects, with the relations between them."""
        first = np.flatnonzero(np.diff(self.entities, prepend=-1) | np.diff(self.neighbours, prepend=-1))
        ends = (self.entities[first], self.neighbours[first])
        count = len(self.entities)
        parts = np.ones(count, dtype=np.float32), self.relations, np.append(first, count).astype(np.int32)
        numbers = csr_array((np.arange(1, len(first) + 1, dtype=np.int32), ends), shape=(self.size, self.size))
        return Links(ends, numbers, csr_array(parts, shape=(len(first), self.relation_count)))

    @cached_property
    def spreading(self) -> csr_array:
        """D^−p·A·D^−p."""
        weights = (self.degrees[self.entities] * self.degrees[self.neighbours]).astype(np.float32) ** -DEGREE_POWER
        return csr_array((weights, (self.entities, self.neighbours)), shape=(self.size, self.size))

    @cached_property
    def echo(self) -> Floats:
        """What spreading twice returns to each entity from itself."""
        return self.spreading.power(2).sum(axis=1)

    @cached_property
    def leaving(self) -> EdgeLists:
        """For each i, its edges (i, r, a), with fan(r, a): how many entities reach a through r."""
        return self._lists(self.entities, self.neighbours, self.relations, self.neighbours)

    def arriving(self, origins: Ids) -> EdgeLists:
        """For each b, the edges (j, r′, b) whose j is among `origins`, with fan(r′, b)."""
        kept = np.isin(self.neighbours, origins, kind="table")
        return self._lists(self.entities[kept], self.neighbours[kept], self.relations[kept] ^ 1, self.entities[kept])

    def _lists(self, owners: ShortIds, others: ShortIds, relations: ShortIds, reached: ShortIds) -> EdgeLists:
        roots = self.relation_roots[reached, relations ^ 1] if len(owners) else np.empty(0, dtype=np.float32)
        starts = np.concatenate([[0], np.bincount(owners, minlength=self.size).cumsum()])
        return EdgeLists(starts, others, relations, 1 / roots, np.maximum(self.degrees, 1) ** -0.5)


class Beliefs(NamedTuple):
    """P(a, b): a row for each source entity, best first. A short row ends in target −1 with probability 0."""

    targets: ShortIds
    probabilities: Floats

    @classmethod
    def of(cls, fixed: csr_array | None, size: int, width: int) -> "Beliefs":
        """Each of `size` sources' `width` largest entries of a sparse matrix, or no beliefs at all for None."""
        return cls(*best_in_rows(csr_array((size, 1)) if fixed is None else fixed, width))

    def rows(self, sources: Ids) -> "Beliefs":
        """A copy of the rows of these sources."""
        return Beliefs(self.targets[sources], self.probabilities[sources])

    def pairs(self, sources: Ids) -> tuple[Ids, Floats]:
        """The pairs (n, 2) that these sources believe in at all, and the beliefs (n,)."""
        targets, probabilities = self.rows(sources)
        rows, places = np.nonzero((targets >= 0) & (probabilities > 0))
        return np.stack([sources[rows], targets[rows, places]], axis=1), probabilities[rows, places]

    def with_best(self, sources: Ids, targets: ShortIds, probabilities: Floats) -> "Beliefs":
        """A copy in which each of `sources` believes in the likeliest of its `targets`."""
        changed = Beliefs(self.targets.copy(), self.probabilities.copy())
        in_threads(_keep_best, len(sources), sources, targets, probabilities, *changed)
        return changed

    def fix(self, links: Ids) -> None:
        """Believe in each of `links` (n, 2) fully, and in nothing else for its source."""
        self.targets[links[:, 0]] = -1
        self.probabilities[links[:, 0]] = 0
        self.targets[links[:, 0], 0] = links[:, 1]
        self.probabilities[links[:, 0], 0] = 1

    def firm(self, least: float) -> tuple[ShortIds, Floats]:
        """Each source's top target, and its belief in it if that is at least `least`, or else 0."""
        best = self.probabilities[:, 0]
        return self.targets[:, 0].copy(), np.where(best >= least, best, 0)


@compiled
def _keep_best(
    first_row: int, last_row: int, sources: Ids, targets: ShortIds, values: Floats, kept: ShortIds, kept_values: Floats
) -> None:
    for row in range(first_row, last_row):
        ids = kept[sources[row]]
        best = kept_values[sources[row]]
        count = 0
        for column in range(targets.shape[1]):
            if targets[row, column] >= 0 and (count < len(ids) or values[row, column] > best[-1]):
                count = insert(ids, best, count, targets[row, column], values[row, column])
        for place in range(count, len(ids)):
            ids[place] = -1
            best[place] = 0


def best_in_rows(matrix: csr_array, width: int) -> tuple[ShortIds, Floats]:
    """The columns and values of each row's largest entries, padded with −1 and 0."""
    found = matrix.tocoo()
    ranking = Ranking.of_pairs(np.arange(matrix.shape[0]), found.row, found.col, found.data, width, 0)
    return ranking.targets.astype(np.int32), np.maximum(ranking.scores, 0)


def matched_mass(top: ShortIds, mass: Floats, size: int) -> Floats:
    """For each target, the belief of the sources that have it on top."""
    return np.minimum(np.bincount(top[mass > 0], mass[mass > 0], size), 1)
