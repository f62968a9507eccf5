"""A generated pair of graphs that stands in for a benchmark."""

import numpy as np

from kgalign.data.benchmark import Benchmark, Split
from kgalign.data.graph import Graph, Ids, distinct_rows

REVISION = 1  # part of the pair's fingerprint: raise it when the output changes
FOLDS = 5
TRIPLES_PER_ENTITY = 6
EDGES_KEPT = 0.8  # by each graph, independently
UNMATCHED = 0.1  # share of a graph's entities that the other lacks
SEEDS = 0.3
VALIDATION = 0.1


def generate(size: int, seed: int = 0) -> Benchmark:
    """Two partial views, of `size` entities each, of one random world with skewed degrees.

    Each view keeps four fifths of the edges and renames the relations. A tenth of its entities are dangling: the
    other view lacks them.
    """
    rng = np.random.default_rng(seed)
    unmatched = int(UNMATCHED * size)
    world = _world(size + unmatched, rng)
    members = rng.permutation(size + unmatched)
    source, source_ids = _view(world, members[:size], len(members), "a", rng)
    target, target_ids = _view(world, members[unmatched:], len(members), "b", rng)
    shared = members[unmatched:size]
    links = np.stack([source_ids[shared], target_ids[shared]], axis=1)
    cuts = [int(SEEDS * len(links)), int((SEEDS + VALIDATION) * len(links))]
    folds = {
        fold + 1: Split(*np.split(np.roll(links, fold * len(links) // FOLDS, axis=0), cuts)) for fold in range(FOLDS)
    }
    return Benchmark(source, target, folds)


def _skewed(count: int, draws: int, power: float, rng: np.random.Generator) -> Ids:
    """Numbers below `count`; the larger `power`, the more the low ones dominate."""
    return (count * rng.random(draws) ** power).astype(np.int64)


def _world(size: int, rng: np.random.Generator) -> Ids:
    """Each relation has hubs of its own, as `birthplace` has cities and `team` has clubs."""
    count = TRIPLES_PER_ENTITY * size
    relation_count = max(8, int(size**0.5))
    relations = _skewed(relation_count, count, 2, rng)
    heads = np.concatenate([np.arange(size), _skewed(size, count - size, 1.5, rng)])
    tails = (rng.integers(size, size=relation_count)[relations] + _skewed(size, count, 4, rng)) % size
    return np.stack([heads, relations, tails], axis=1)[heads != tails]


def _view(world: Ids, members: Ids, world_size: int, prefix: str, rng: np.random.Generator) -> tuple[Graph, Ids]:
    """The graph of `members` under fresh ids and relation names, and each world entity's id in it."""
    ids = np.full(world_size, -1)
    ids[members] = rng.permutation(len(members))
    renamed = rng.permutation(world[:, 1].max() + 1)
    triples = np.stack([ids[world[:, 0]], renamed[world[:, 1]], ids[world[:, 2]]], axis=1)
    triples = triples[(triples >= 0).all(axis=1) & (rng.random(len(world)) < EDGES_KEPT)]
    labels = np.array([f"{prefix}{number}" for number in range(len(members))], dtype=object)
    relations = np.array([f"{prefix}-relation-{number}" for number in range(len(renamed))], dtype=object)
    return Graph(distinct_rows(triples), labels, labels, relations), ids
