"""What every method must do."""

import numpy as np
import pytest

import kgalign
from kgalign.methods import METHODS, PROFILES, method_class


def run(method, dataset="demo-300", **options):
    return kgalign.run(method, dataset, profile="smoke", retrain=True, **{"device": "cpu"} | options)


@pytest.mark.parametrize("method", [name for name in METHODS if name != "same-name"])
def test_it_beats_chance_and_repeats_under_a_seed(method):
    first, second = run(method, seed=3), run(method, seed=3)
    assert first.metrics["hits@1"] > 10 / 162  # ten times chance
    assert first.record.decoders == second.record.decoders


@pytest.mark.parametrize("method", METHODS)
def test_it_learns_nothing_from_scrambled_seeds(method):
    assert run(method, "demo-600", wrong_seeds=1).metrics["hits@1"] < 0.02


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("method", METHODS)
def test_its_settings_survive_a_record(method, profile):
    configured = method_class(method).configured(profile)
    assert method_class(method)(**configured.model_dump(mode="json")) == configured


@pytest.mark.gpu
@pytest.mark.parametrize("method", METHODS)
def test_cuda_agrees_with_the_cpu(method):
    runs = {device: [run(method, "demo", device=device, seed=seed) for seed in range(3)] for device in ("cpu", "cuda")}
    assert runs["cuda"][0].record.device == "cuda"
    cpu, cuda = (np.mean([result.metrics["mrr"] for result in results]) for results in runs.values())
    assert cuda == pytest.approx(cpu, abs=0.04)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("method", "dataset", "settings", "least"),
    [
        ("rpalign", "dbp15k-zh-en", {"iterations": 3, "width": 64}, 0.25),
        pytest.param("rpalign", "openea-d-y-15k", {"iterations": 6, "width": 64}, 0.25, marks=pytest.mark.slow),
        pytest.param("gaea", "dbp15k-zh-en", {"epochs": 10}, 0.4, marks=pytest.mark.slow),
    ],
)
def test_a_short_run_on_real_data(method, dataset, settings, least):
    assert kgalign.run(method, dataset, settings=settings).metrics["hits@1"] > least
