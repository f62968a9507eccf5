import random

import numpy as np
import pytest
import torch

from kgalign.methods import METHODS, method_class
from kgalign.methods.base import fit
from kgalign.methods.runtime import Runtime
from reproduction import ladder

ARITHMETIC = {
    "short_products",
    "sample",
    "exact_pairs",
    "batch",
    "chunk",
    "uniform_negatives",
    "filtered",
    "optimiser",
    "distance",
    "spread",
}
BUDGET = {"iterations", "steps", "epochs"}
CHOSEN_ON_VALIDATION = {"margin", "reach", "width", "rate"}


@pytest.mark.parametrize("name", ["rpalign", "gaea", "gcn", "gat"])
def test_faithful_differs_from_paper_only_in_arithmetic_budget_margin_width_and_rate(name):
    paper, faithful = (method_class(name).configured(profile).model_dump() for profile in ("paper", "faithful"))
    differing = {setting for setting in paper if paper[setting] != faithful[setting]}
    assert differing
    assert differing <= ARITHMETIC | BUDGET | CHOSEN_ON_VALIDATION


def test_faithful_rpalign_starts_from_uniform_phases_as_the_paper_does():
    for profile in ("paper", "faithful"):
        interaction = method_class("rpalign").configured(profile).interaction()
        assert interaction.spread * interaction.radians == pytest.approx(np.pi)


@pytest.mark.parametrize("name", ladder.STEPS)
def test_the_ladder_ends_at_standard(name):
    *_, (_, changes) = ladder.rungs(name)
    assert method_class(name).configured("faithful", **changes) == method_class(name).configured("standard")


@pytest.mark.parametrize("name", METHODS)
def test_every_setting_is_described(name):
    assert not [setting for setting, text in method_class(name).descriptions().items() if not text]


@pytest.mark.parametrize("name", ["gcn", "evidence"])
def test_fit_leaves_the_callers_random_numbers_alone(name, small_task):
    def states():
        return torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002

    before = states()
    fit(method_class(name).configured("smoke"), small_task[0], Runtime(seed=5))
    assert states() == before
