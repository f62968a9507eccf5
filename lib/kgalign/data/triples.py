"""Triples derived from a graph's own and from known links. All ids are joint, and triples have shape (n, 3)."""

import numpy as np
from scipy.sparse import csr_array

from kgalign.data.graph import Ids, Task, counterparts, distinct_rows


def substituted(triples: Ids, column: int, replacement: Ids) -> Ids:
    """Copies of the triples in which one column gives way to its replacement.

    Args:
        triples: Rows of head, relation, tail.
        column: 0 for the head, 1 for the relation and 2 for the tail.
        replacement: For each id, the one to put in its place. A triple whose id has −1 is not copied.
    """
    copies = triples[replacement[triples[:, column]] >= 0]
    copies[:, column] = replacement[copies[:, column]]
    return copies


def swapped_triples(triples: Ids, partner: Ids, both_ends: bool = False) -> Ids:
    """Each triple of a linked entity, with the counterpart in its place (BootEA; RpAlign, section 3.1.3).

    For a link (e, e′), (e, r, t) gives (e′, r, t) and (h, r, e) gives (h, r, e′). With `both_ends`, a triple
    between two linked entities also gives (h′, r, t′). `partner` is as `counterparts` returns it.

    >>> swapped_triples(np.array([[0, 0, 1]]), partner=np.array([2, -1, 0])).tolist()
    [[2, 0, 1]]
    """
    new_heads = substituted(triples, 0, partner)
    copies = [new_heads, substituted(triples, 2, partner)]
    if both_ends:
        copies.append(substituted(new_heads, 2, partner))
    return distinct_rows(np.concatenate(copies))


def with_mirrored(ends: Ids, links: Ids, entity_count: int) -> Ids:
    """The edges (n, 2), followed by those between two linked entities copied to their counterparts (AliNet)."""
    copies = counterparts(links, entity_count)[ends]
    return np.concatenate([ends, copies[(copies >= 0).all(axis=1)]])


def with_inverses(triples: Ids, relation_count: int) -> Ids:
    """The triples and, for each (h, r, t), its inverse (t, r + relation_count, h), sorted."""
    return distinct_rows(np.concatenate([triples, triples[:, ::-1] + [0, relation_count, 0]]))


def linkable_triples(task: Task) -> Ids:
    """The triples between seeds and candidates, to which several published programs keep."""
    triples = task.joint_triples()
    linkable = [task.joint_links(task.seeds).ravel(), task.source_candidates, task.target_candidates + task.source.size]
    return triples[np.isin(triples[:, [0, 2]], np.concatenate(linkable)).all(axis=1)]


def chains(triples: Ids, entity_count: int) -> tuple[Ids, Ids]:
    """The positions of every two triples h → m and m → t."""
    numbers = np.arange(len(triples))
    ones = np.ones(len(triples), dtype=bool)
    shape = (len(triples), entity_count)
    arriving, leaving = (csr_array((ones, (numbers, triples[:, end])), shape=shape) for end in (2, 0))
    return (arriving @ leaving.T).nonzero()


def functionality(triples: Ids, end: int, relation_count: int) -> np.ndarray:
    """For each relation, the number of its distinct heads (`end` 0) or tails (`end` 2) over that of its triples.

    It is 1 for a relation that gives each head one tail (PARIS; Suchanek et al., 2011).
    """
    distinct = np.bincount(distinct_rows(triples[:, [1, end]])[:, 0], minlength=relation_count)
    return distinct / np.bincount(triples[:, 1], minlength=relation_count).clip(1)
