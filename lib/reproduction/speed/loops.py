"""The inner loops, each timed beside the machine's own rates in the same process."""

import time
import timeit
from collections.abc import Callable
from itertools import pairwise
from statistics import median
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from kgalign.data.benchmark import make_task
from kgalign.data.generated import generate
from kgalign.data.graph import Task
from kgalign.data.protocol import Protocol
from kgalign.matching.metrics import DEPTH
from kgalign.matching.search import EmbeddingScorer
from kgalign.methods import method_class
from kgalign.methods.base import fit
from kgalign.methods.evidence import gathering
from kgalign.methods.runtime import Runtime, Step
from kgalign.nn.precision import mixed_precision
from reproduction.speed.counting import count, count_one_more

SEARCH_WIDTH = 500  # RpAlign's cosines and sines
VISIT_BYTES = 28  # an edge's target, relation and rarity at 4 bytes each; the target's sum, read and written at 8


def loop(name: str, size: int, profile: str) -> dict[str, Any]:
    """The `seconds`, `operations` and `bytes` of one repeat, and the rates to hold them against."""
    found = LOOPS[name](generated_task(size), profile)
    return found | rates(found["short_products"], side=256 if profile == "smoke" else 4096)


def generated_task(size: int) -> Task:
    return make_task(generate(size), Protocol())[0]


def rates(short: bool, side: int) -> dict[str, float]:
    """The best of several square products, and of sums of two arrays too large for any cache."""
    matrix = torch.randn(side, side)
    product = torch.zeros(side, side)
    with mixed_precision(short):
        product_seconds = _best(lambda: torch.mm(matrix, matrix, out=product))
    arrays = torch.ones(3, 4 * side**2)
    sum_seconds = _best(lambda: torch.add(arrays[0], arrays[1], out=arrays[2]))
    return {"product_rate": 2 * side**3 / product_seconds, "bandwidth": arrays.nbytes / sum_seconds}


def _best(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=3))


def triples_per_second(method: Any, task: Task, steps: int) -> float:
    """Of RpAlign's training, as its history reports it."""
    lines: list[Step] = []
    fit(method.changed(iterations=1, steps=steps), task, Runtime(observer=lines.append))
    return next(line.values["triples_per_second"] for line in lines if line.values)


def _rpalign_step(task: Task, profile: str) -> dict[str, Any]:
    method: Any = method_class("rpalign").configured(profile)
    seconds = method.batch / triples_per_second(method, task, 20 if profile == "smoke" else 200)
    counted = count_one_more(lambda steps: triples_per_second(method, task, steps), 1, 5)
    return {"seconds": seconds, "short_products": method.short_products} | counted


def _gaea_epoch(task: Task, profile: str) -> dict[str, Any]:
    method: Any = method_class("gaea").configured(profile)

    def ends(epochs: int) -> list[float]:
        moments: list[float] = []
        unchecked = method.changed(epochs=epochs, first_check=epochs)
        fit(unchecked, task, Runtime(observer=lambda _: moments.append(time.perf_counter())))
        return moments[:-1]  # the last epoch is checked on the validation links

    seconds = float(np.diff(ends(8)).mean())
    return {"seconds": seconds, "short_products": method.short_products} | count_one_more(ends, 1, 3)


def _search(task: Task, profile: str) -> dict[str, Any]:
    scorer = EmbeddingScorer(torch.randn(task.source.size, SEARCH_WIDTH), torch.randn(task.target.size, SEARCH_WIDTH))

    def search() -> None:
        scorer.top_k(task.source_candidates, task.target_candidates, DEPTH)

    return {"seconds": _best(search), "short_products": False} | count(search)


def _gathering(task: Task, profile: str) -> dict[str, Any]:
    """Of the last rounds, when an entity has about one counterpart left and the visits can be told from the result."""
    method: Any = method_class("evidence").configured(profile, learned=False)
    gather = gathering.gather
    spent = []
    ends = []

    def timed(*args: Any, **options: Any) -> Any:
        started = time.perf_counter()
        result = gather(*args, **options)
        spent.append(time.perf_counter() - started)
        return result

    with patch.object(gathering, "gather", timed):
        scorer = fit(method, task, Runtime(observer=lambda _: ends.append(sum(spent))))
    best = scorer.top_k(task.source_candidates, task.target_candidates, 1).pairs()
    visited = visits(task, np.concatenate([task.seeds, best]), method.hub_edges)
    seconds = median(end - start for start, end in pairwise(ends[-4:]))
    return {"seconds": seconds, "short_products": False, "operations": 0, "bytes": VISIT_BYTES * visited}


def visits(task: Task, links: np.ndarray, hub_edges: int) -> int:
    """The walks from a candidate source to a neighbour, across its link, and on to a candidate target; bar hubs."""
    reached = []
    for graph, candidates in ((task.source, task.source_candidates), (task.target, task.target_candidates)):
        edges = np.concatenate([graph.triples[:, [0, 2]], graph.triples[:, [2, 0]]])
        reached.append(np.bincount(edges[np.isin(edges[:, 0], candidates), 1], minlength=graph.size))
    before = reached[0][links[:, 0]]
    after = reached[1][links[:, 1]]
    return int((before * after)[after <= hub_edges].sum())


LOOPS = {
    "RpAlign's step": _rpalign_step,
    "GAEA's epoch": _gaea_epoch,
    "top-k search": _search,
    "evidence's gathering": _gathering,
}
