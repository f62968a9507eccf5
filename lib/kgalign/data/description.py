"""Counts and degrees of a benchmark, small enough to keep."""

from typing import Any

import numpy as np

from kgalign.data.benchmark import Benchmark
from kgalign.data.graph import Graph, Ids


def describe(benchmark: Benchmark) -> dict[str, Any]:
    """The numbers of entities, relations, triples and links, and each graph's distribution of degrees."""
    split = next(iter(benchmark.folds.values()))
    links = {"train": len(split.train), "validation": len(split.validation), "test": len(split.test)}
    return {"source": _describe(benchmark.source), "target": _describe(benchmark.target), "links": links}


def _describe(graph: Graph) -> dict[str, Any]:
    degrees, counts = np.unique(graph.degrees, return_counts=True)
    return {
        "entities": graph.size,
        "relations": len(graph.relations),
        "triples": len(graph.triples),
        "degrees": degrees.tolist(),
        "share_at_least": (counts[::-1].cumsum()[::-1] / graph.size).round(6).tolist(),
    }


def twin_ceiling(benchmark: Benchmark) -> float:
    """About the best Hits@1 that structure allows, as a mean over folds.

    Twins have the same relations to the same neighbours, so a link among k test twins is guessed once in k.
    """
    kinds = [_neighbourhood_kinds(graph) for graph in (benchmark.source, benchmark.target)]
    ceilings = []
    for split in benchmark.folds.values():
        of_links = [kind[ends] for kind, ends in zip(kinds, split.test.T, strict=True)]
        ceilings.append(np.mean(1 / np.maximum(*(np.bincount(kind)[kind] for kind in of_links))))
    return float(np.mean(ceilings))


def _neighbourhood_kinds(graph: Graph) -> Ids:
    """Equal numbers for entities with equal edges, from sums of a random 64-bit code for each kind of edge."""
    heads, relations, tails = graph.triples.T
    keys = np.concatenate([2 * (relations * graph.size + tails), 2 * (relations * graph.size + heads) + 1])
    distinct, edge_kinds = np.unique(keys, return_inverse=True)
    codes = np.random.default_rng(0).integers(2**64, size=len(distinct), dtype=np.uint64)
    sums = np.zeros(graph.size, np.uint64)
    np.add.at(sums, np.concatenate([heads, tails]), codes[edge_kinds])
    return np.unique(sums, return_inverse=True)[1]
