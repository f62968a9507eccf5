"""What can be shown of the GPU path without a GPU."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from kgalign.matching.search import EmbeddingScorer
from kgalign.methods import METHODS, devices, method_class
from kgalign.methods.epochs import EpochMethod
from kgalign.methods.rpalign.method import RpAlign
from kgalign.methods.runtime import Runtime
from reproduction import gpu_check

READS = {"item", "tolist", "numpy", "cpu", "__bool__", "__int__", "__float__", "__index__"}
SIZED_BY_VALUES = {"nonzero", "bincount", "unique", "unique_consecutive", "masked_select", "repeat_interleave"}


class Waits(TorchFunctionMode):
    """Counts the calls at which the host would wait for a GPU."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        name = getattr(function, "__name__", "")
        masked = name == "__getitem__" and getattr(arguments[1], "dtype", None) == torch.bool
        if masked or name in READS | SIZED_BY_VALUES:
            self.counts[name] += 1
        return function(*arguments, **keywords or {})


@pytest.mark.parametrize("name", [name for name in METHODS if issubclass(method_class(name), EpochMethod)])
def test_an_epoch_keeps_to_its_device_and_waits_only_to_size_a_subgraph(name, small_task, monkeypatch):
    encoder = method_class(name).configured("smoke").encoder(small_task[0], Runtime())
    for optimiser in encoder.optimisers.values():  # they count their steps on the host, at no wait
        monkeypatch.setattr(optimiser, "step", lambda: None)
    # A tensor made without naming its device lands on `meta`, and fails when it meets the model's.
    with torch.device("meta"), Waits() as waits:
        loss = encoder.train_epoch(1)
    assert loss.isfinite()
    assert set(waits.counts) <= ({"repeat_interleave"} if name in ("gaea", "gat") else set())


@pytest.mark.parametrize("settings", [{}, {"filtered": True, "distance": "absolute", "width": 8}])
def test_rpaligns_waits_do_not_grow_with_its_steps(settings, small_task):
    task, counts = small_task[0], []
    for steps in (2, 30):
        method, runtime = RpAlign.configured("smoke", steps=steps, **settings), Runtime()
        model, triples = method.initial_model(task, runtime), task.joint_triples()
        with torch.device("meta"), Waits() as waits:
            method.learn(model, triples, triples[:9, [0, 2, 0]], 1, task, runtime)
        counts.append(waits.counts)
    assert counts[0] == counts[1]
    assert counts[0]["item"]


@pytest.mark.parametrize("similarity", ["dot", "l1", "sine"])
def test_the_search_keeps_to_its_device(similarity):
    scorer = EmbeddingScorer(torch.randn(9, 4), torch.randn(300, 4), similarity)
    with torch.device("meta"):
        ranking = scorer.top_k(np.arange(9), np.arange(300), 2)
        assert scorer.pair_scores(ranking.pairs()) == pytest.approx(ranking.scores.ravel(), abs=1e-5)


def test_a_gpu_that_torch_cannot_use_is_explained_once_and_the_cpu_is_used(monkeypatch, capsys):
    def too_old(*arguments, **options):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice")

    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch, "ones", too_old)
    monkeypatch.setattr(devices.shutil, "which", lambda name: name)
    monkeypatch.setattr(devices, "_best_device", cache(devices._best_device.__wrapped__))
    assert [devices.resolve_device("auto") for _ in range(2)] == ["cpu", "cpu"]
    (line,) = capsys.readouterr().err.splitlines()
    assert "cannot use it: CUDA error: no kernel image" in line


def test_the_gpu_check_reports_agreement_and_failure():
    (agreeing,) = gpu_check.comparisons(["gcn"], "cpu")
    (failing,) = gpu_check.comparisons(["same-name"], "cuda:99")
    assert agreeing.endswith(": agrees")
    assert "FAILED" in failing
