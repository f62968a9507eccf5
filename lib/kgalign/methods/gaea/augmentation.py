"""GAEA's graph augmentation."""

import math

import numpy as np

from kgalign.data.graph import Ids, distinct_rows

SPARED = 2  # an entity with this many neighbours, or fewer, loses no edge


def drop_edges(triples: Ids, largest_rate: float, rng: np.random.Generator) -> Ids:
    """Edge dropping: the triples (n, 3) without a random share of them.

    The share is uniform between 0 and `largest_rate`. A drawn triple is kept after all if either end has only two
    neighbours left, so that long-tail entities lose nothing.
    """
    ends = triples[:, [0, 2]]
    neighbours = np.bincount(distinct_rows(np.concatenate([ends, ends[:, ::-1]]))[:, 0]).tolist()
    rate = rng.uniform(0, largest_rate)
    drawn = rng.choice(len(triples), math.ceil(rate * len(triples)), replace=False)
    kept = np.ones(len(triples), dtype=bool)
    for index, (head, tail) in zip(drawn.tolist(), ends[drawn].tolist(), strict=True):
        if neighbours[head] > SPARED and neighbours[tail] > SPARED:
            neighbours[head] -= 1
            neighbours[tail] -= 1
            kept[index] = False
    return triples[kept]
