"""What a method is given: two graphs, seed links and unpaired candidates."""

from collections.abc import Mapping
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
    return np.empty((0, 2), dtype=np.int64)


def distinct_rows(rows: Ids) -> Ids:
    """Sorted distinct rows. Packing each into one integer is far faster than `np.unique(axis=0)`."""
    if not len(rows):
        return rows
    shape = rows.max(axis=0) + 1
    keys = np.sort(np.ravel_multi_index(tuple(rows.T), shape))
    return np.stack(np.unravel_index(keys[np.diff(keys, prepend=-1) > 0], shape), axis=1)


def counterparts(links: Ids, entity_count: int) -> Ids:
    """Each entity's partner in the other graph, or −1, from links in joint ids."""
    partner = np.full(entity_count, -1)
    partner[links] = links[:, ::-1]
    return partner


def short_name(name: str) -> str:
    """A DBpedia IRI as a person would write it."""
    return name.split("/resource/", 1)[-1].replace("_", " ")


@dataclass(frozen=True, eq=False)
class Graph:
    """One graph, with entities and relations numbered from 0 in an id space of its own."""

    triples: Ids  # (n, 3) distinct rows of head, relation, tail
    labels: Labels  # each entity as its file writes it
    names: Labels  # its IRI where the files give one, else its label
    relations: Labels
    listed: Ids | None = None  # the entities in the order in which the triple file first names them

    @property
    def size(self) -> int:
        return len(self.labels)

    @property
    def degrees(self) -> Ids:
        """How many triple ends each entity fills."""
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
    """What names, values and the user say about pairs. Benchmarks give none."""

    direct: Mapping[str, csr_array] = field(default_factory=dict)  # the log odds that each signal adds
    fixed: csr_array | None = None  # how surely two literal values, held as entities, are one
    rejected: Ids = field(default_factory=no_links)  # pairs known not to match


@dataclass(frozen=True, eq=False)
class Task:
    """An alignment problem. It holds no test link, so no method can leak one."""

    source: Graph
    target: Graph
    seeds: Ids  # (n, 2) rows of source, target
    validation: Ids  # for stopping and tuning only, never as extra seeds
    source_candidates: Ids  # sorted, so that their order pairs nothing
    target_candidates: Ids
    clues: Clues = field(default_factory=Clues)

    @property
    def entity_count(self) -> int:
        return self.source.size + self.target.size

    @property
    def relation_count(self) -> int:
        return len(self.source.relations) + len(self.target.relations)

    def is_rejected(self, sources: Ids, targets: Ids) -> NDArray[np.bool_]:
        size = self.target.size + 1  # one more, so that the padding target −1 is no pair
        return np.isin(sources * size + targets, self.clues.rejected @ np.array([size, 1]))

    def joint_triples(self) -> Ids:
        """Both graphs as one disjoint graph: the target's ids follow the source's."""
        offsets = [self.source.size, len(self.source.relations), self.source.size]
        return np.concatenate([self.source.triples, self.target.triples + offsets])

    def joint_links(self, links: Ids) -> Ids:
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
