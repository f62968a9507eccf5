"""What a method is given: two graphs, seed links and unpaired candidates."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgalign.errors import KgalignError

Ids = NDArray[np.int64]
Labels = NDArray[np.object_]


def no_links() -> Ids:
    """An empty list of links, of shape (0, 2)."""
    return np.empty((0, 2), dtype=np.int64)


def distinct_rows(rows: Ids) -> Ids:
    """The distinct rows of an array of ids, sorted.

    Packing each row into one integer is far faster than `np.unique(axis=0)`.

    >>> distinct_rows(np.array([[2, 1], [0, 5], [2, 1]])).tolist()
    [[0, 5], [2, 1]]
    """
    if not len(rows):
        return rows
    shape = rows.max(axis=0) + 1
    keys = np.sort(np.ravel_multi_index(tuple(rows.T), shape))
    return np.stack(np.unravel_index(keys[np.diff(keys, prepend=-1) > 0], shape), axis=1)


def among(pairs: Ids, others: Ids) -> NDArray[np.bool_]:
    """Which of `pairs` (n, 2) are rows of `others` (m, 2).

    >>> among(np.array([[0, 1], [1, 0]]), np.array([[1, 0]])).tolist()
    [False, True]
    """
    packing = np.array([2**31, 1])
    return np.isin(pairs @ packing, others @ packing)


def counterparts(links: Ids, entity_count: int) -> Ids:
    """For each entity, its counterpart in the other graph, or −1.

    Args:
        links: Rows of source, target in joint ids, of shape (n, 2).
        entity_count: The number of entities of both graphs.

    >>> counterparts(np.array([[0, 3]]), 4).tolist()
    [3, -1, -1, 0]
    """
    partner = np.full(entity_count, -1)
    partner[links] = links[:, ::-1]
    return partner


def short_name(name: str) -> str:
    """A DBpedia IRI as a person would write it."""
    return name.split("/resource/", 1)[-1].replace("_", " ")


@dataclass(frozen=True, eq=False)
class Graph:
    """One graph, with entities and relations numbered from 0 in an id space of its own."""

    triples: Ids
    """Distinct rows of head, relation, tail, of shape (n, 3)."""
    labels: Labels
    """Each entity as its file writes it."""
    names: Labels
    """Each entity's IRI where the files give one, and else its label."""
    relations: Labels
    """Each relation's name."""
    listed: Ids | None = None
    """The entities in the order in which the triple file first names them."""

    @property
    def size(self) -> int:
        """The number of entities."""
        return len(self.labels)

    @property
    def degrees(self) -> Ids:
        """For each entity, the number of triple ends that it fills."""
        return np.bincount(self.triples[:, [0, 2]].ravel(), minlength=self.size)

    def first_listed(self, count: int) -> Ids:
        """The first `count` entities that the triple file names, head before tail."""
        return (pd.unique(self.triples[:, [0, 2]].ravel()) if self.listed is None else self.listed)[:count]

    def find(self, name: str) -> Ids:
        """The entity, as an array of one id, with this IRI, last part of an IRI, or label."""
        short = np.array([short_name(full) for full in self.names], dtype=object)
        for column, wanted in ((self.names, name), (self.labels, name), (short, short_name(name))):
            if len(found := np.flatnonzero(column == wanted)):
                return found[:1]
        close = get_close_matches(short_name(name), short.tolist(), n=5)
        raise KgalignError(f"The graph has no entity '{name}'." + (f" Close: {', '.join(close)}." if close else ""))


@dataclass(frozen=True, eq=False)
class Clues:
    """What names, values and the user say about pairs of entities. Benchmarks give none."""

    direct: Mapping[str, csr_array] = field(default_factory=dict)
    """Further terms of a pair's score, by name. Each is a sparse matrix of sources by targets, in nats."""
    rejected: Ids = field(default_factory=no_links)
    """Pairs that are known not to match, of shape (n, 2)."""
    kinds: tuple[Ids, Ids] | None = None
    """For each source and each target, the kinds of thing that it may be, as bits. A pair must share one."""
    hints: Callable[[Ids], np.ndarray] | None = None
    """Gives any pairs (n, 2) a few nats (n,) for a faint likeness. It only chooses among pairs that are likely."""

    @property
    def allow_all(self) -> bool:
        """Whether no pair is ruled out."""
        return not len(self.rejected) and self.kinds is None


@dataclass(frozen=True, eq=False)
class Task:
    """An alignment problem: two graphs, some known links, and the entities to be matched.

    It holds no test link, so no method can leak one. Links and candidates are in each graph's own ids. Methods
    that embed both graphs in one table use *joint ids*, in which the target's ids follow the source's.
    """

    source: Graph
    target: Graph
    seeds: Ids
    """The known links, as rows of source, target, of shape (n, 2)."""
    validation: Ids
    """Links for stopping and tuning. They are never trained on."""
    source_candidates: Ids
    """The sources to be matched. They are sorted, so that their order pairs nothing."""
    target_candidates: Ids
    """The targets to choose from, sorted."""
    clues: Clues = field(default_factory=Clues)

    @property
    def entity_count(self) -> int:
        """The number of entities of both graphs."""
        return self.source.size + self.target.size

    @property
    def relation_count(self) -> int:
        """The number of relations of both graphs."""
        return len(self.source.relations) + len(self.target.relations)

    def is_ruled_out(self, sources: Ids, targets: Ids) -> NDArray[np.bool_]:
        """Whether each pair is rejected, or joins unlike kinds. The two arrays broadcast."""
        size = self.target.size + 1  # one more, so that the padding target −1 is no pair
        ruled_out = np.isin(sources * size + targets, self.clues.rejected @ np.array([size, 1]))
        if self.clues.kinds:
            ruled_out |= self.clues.kinds[0][sources] & self.clues.kinds[1][targets] == 0
        return ruled_out

    def joint_triples(self) -> Ids:
        """The triples of both graphs in joint ids, the source's first, of shape (n, 3)."""
        offsets = [self.source.size, len(self.source.relations), self.source.size]
        return np.concatenate([self.source.triples, self.target.triples + offsets])

    def joint_links(self, links: Ids) -> Ids:
        """Links of shape (n, 2), with their targets renumbered as joint ids."""
        return links + np.array([0, self.source.size])

    def with_validation(self, share: float = 0.1) -> Self:
        """This task if it has validation links, else one with `share` of the seeds held out for that."""
        if len(self.validation):
            return self
        seeds = np.random.default_rng(0).permutation(self.seeds)
        held_out, kept = np.split(seeds, [int(share * len(seeds))])
        return replace(
            self,
            seeds=kept,
            validation=held_out,
            source_candidates=np.union1d(self.source_candidates, held_out[:, 0]),
            target_candidates=np.union1d(self.target_candidates, held_out[:, 1]),
        )
