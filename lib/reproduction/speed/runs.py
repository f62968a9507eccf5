"""One run of a method: whole, or its training alone."""

import time
from typing import Any

import numpy as np

from kgalign.data import registry
from kgalign.data.benchmark import make_task
from kgalign.experiments.running import train
from kgalign.experiments.spec import RunSpec
from kgalign.matching.metrics import ranks_of
from kgalign.methods import method_class
from kgalign.methods.base import fit
from kgalign.methods.runtime import Runtime

RANKED = 5000  # test links of a timed training


def spec_of(method: str, dataset: str, profile: str, settings: dict[str, Any]) -> RunSpec:
    return RunSpec(method_class(method).configured(profile, **settings), registry.dataset(dataset))


def run(method: str, dataset: str, profile: str, settings: dict[str, Any]) -> dict[str, Any]:
    record = train(spec_of(method, dataset, profile, settings), "cpu").record
    history = [[line["seconds"], line["hits@1"]] for line in record.history if "hits@1" in line]
    return {"seconds": record.seconds, "hits@1": record.metrics["hits@1"], "history": history}


def training(method: str, dataset: str, profile: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Ranking every test source would be quadratic. So a sample is ranked, exactly, after the clock has stopped."""
    spec = spec_of(method, dataset, profile, settings)
    task, answers = make_task(spec.dataset.load(), spec.protocol)
    started = time.perf_counter()
    scorer = fit(spec.method, task, Runtime())
    seconds = time.perf_counter() - started
    sources, targets = np.random.default_rng(0).permutation(answers.links)[:RANKED].T
    ranks = ranks_of(scorer.top_k(sources, answers.targets, 10), targets, len(answers.targets))
    return {"seconds": seconds, "hits@1": ranks.metrics()["hits@1"]}
