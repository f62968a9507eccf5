"""Ways to write known links into the triples, and other derived triples. All ids are joint."""

import numpy as np
from scipy.sparse import csr_array

from kgalign.data.graph import Ids, Task, counterparts, distinct_rows


def substituted(triples: Ids, column: int, replacement: Ids) -> Ids:
    """Copies of the triples whose `column` has a replacement, with that in its place."""
    copies = triples[replacement[triples[:, column]] >= 0]
    copies[:, column] = replacement[copies[:, column]]
    return copies


def swapped_triples(triples: Ids, partner: Ids, both_ends: bool = False) -> Ids:
    """One end at a time gives way to its counterpart; with `both_ends`, the two together as well."""
    new_heads = substituted(triples, 0, partner)
    copies = [new_heads, substituted(triples, 2, partner)]
    if both_ends:
        copies.append(substituted(new_heads, 2, partner))
    return distinct_rows(np.concatenate(copies))


def with_mirrored(ends: Ids, links: Ids, entity_count: int) -> Ids:
    """The edges, and those between linked entities copied to their counterparts."""
    copies = counterparts(links, entity_count)[ends]
    return np.concatenate([ends, copies[(copies >= 0).all(axis=1)]])


def with_inverses(triples: Ids, relation_count: int) -> Ids:
    """Sorted, and each triple also reversed under the relation `relation_count` further on."""
    return distinct_rows(np.concatenate([triples, triples[:, ::-1] + [0, relation_count, 0]]))


def linkable_triples(task: Task) -> Ids:
    """The triples between seeds and candidates, to which several published programs keep."""
    triples = task.joint_triples()
    linkable = [task.joint_links(task.seeds).ravel(), task.source_candidates, task.target_candidates + task.source.size]
    return triples[np.isin(triples[:, [0, 2]], np.concatenate(linkable)).all(axis=1)]


def chains(triples: Ids, entity_count: int) -> tuple[Ids, Ids]:
    """The positions of every two triples h → m and m → t."""
    numbers, ones, shape = np.arange(len(triples)), np.ones(len(triples), dtype=bool), (len(triples), entity_count)
    arriving, leaving = (csr_array((ones, (numbers, triples[:, end])), shape=shape) for end in (2, 0))
    return (arriving @ leaving.T).nonzero()


def functionality(triples: Ids, end: int, relation_count: int) -> np.ndarray:
    """For each relation, its distinct heads (`end` 0) or tails (2) over its triples."""
    distinct = np.bincount(distinct_rows(triples[:, [1, end]])[:, 0], minlength=relation_count)
    return distinct / np.bincount(triples[:, 1], minlength=relation_count).clip(1)
