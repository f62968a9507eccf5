"""Counts and degrees of a benchmark, small enough to keep."""

from typing import Any

import numpy as np

from kgalign.data.benchmark import Benchmark
from kgalign.data.graph import Graph


def describe(benchmark: Benchmark) -> dict[str, Any]:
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
