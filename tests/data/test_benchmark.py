from dataclasses import fields

import numpy as np
import pytest

from kgalign import KgalignError
from kgalign.data.benchmark import make_task
from kgalign.data.generated import generate
from kgalign.data.graph import distinct_rows
from kgalign.data.protocol import Protocol

BENCHMARK = generate(1000)
SPLIT = BENCHMARK.folds[1]


def rows(links):
    return set(map(tuple, links.tolist()))


@pytest.mark.parametrize("protocol", [{}, {"pool": "all"}, {"seed_ratio": 0.5}, {"wrong_seeds": 0.2}])
def test_a_task_holds_no_test_link(protocol):
    task, answers = make_task(BENCHMARK, Protocol(**protocol))
    arrays = [value for field in fields(task) if isinstance(value := getattr(task, field.name), np.ndarray)]
    for array in arrays:
        if array.ndim == 2:
            assert not set(array[:, 0]) & set(answers.links[:, 0])
        else:
            assert (np.diff(array) > 0).all()


def test_tuning_scores_no_test_link():
    task, answers = make_task(BENCHMARK, Protocol(scored_on="validation"))
    assert rows(answers.links) == rows(SPLIT.validation)
    assert not rows(answers.links) & rows(task.seeds)


def test_the_pools():
    assert len(make_task(BENCHMARK, Protocol())[1].targets) == len(SPLIT.test)
    assert len(make_task(BENCHMARK, Protocol(pool="all"))[1].targets) == 1000 - len(SPLIT.train)


def test_smaller_seed_ratios_are_parts_of_larger_ones():
    small, large = (make_task(BENCHMARK, Protocol(seed_ratio=ratio))[0].seeds for ratio in (0.1, 0.4))
    assert (len(small), len(large)) == (90, 360)
    assert rows(small) < rows(SPLIT.train) < rows(large)


def test_exactly_the_asked_share_of_seeds_is_wrong():
    seeds = make_task(BENCHMARK, Protocol(wrong_seeds=0.2))[0].seeds
    assert len(rows(seeds) - rows(SPLIT.train)) == 54
    assert set(seeds[:, 1]) == set(SPLIT.train[:, 1])


def test_held_out_seeds_are_no_longer_seeds():
    task = make_task(BENCHMARK, Protocol())[0]
    without = type(task)(**{**vars(task), "validation": task.validation[:0]}).with_validation()
    assert len(without.validation) == 27
    assert rows(without.seeds) == rows(task.seeds) - rows(without.validation)
    assert set(without.validation[:, 1]) <= set(without.target_candidates)


def test_the_generated_pair_is_a_fair_stand_in():
    source, target = BENCHMARK.source, BENCHMARK.target
    links = np.concatenate([SPLIT.train, SPLIT.validation, SPLIT.test])
    assert (source.size, target.size, len(links)) == (1000, 1000, 900)
    assert source.degrees.max() > 10 * np.median(source.degrees)
    assert not set(source.relations) & set(target.relations)
    partner = np.full(1000, -1)
    partner[links[:, 0]] = links[:, 1]
    images = partner[source.triples[:, [0, 2]]]
    images = rows(images[(images >= 0).all(axis=1)])
    assert 0.7 < len(images & rows(target.triples[:, [0, 2]])) / len(images) < 0.9


@pytest.mark.parametrize("seed", range(5))
def test_distinct_rows_agrees_with_numpy(seed):
    table = np.random.default_rng(seed).integers(6, size=(200, 3))
    assert (distinct_rows(table) == np.unique(table, axis=0)).all()


def test_an_unknown_entity_gets_suggestions():
    with pytest.raises(KgalignError, match=r"no entity 'a10x'.*Close: .*a10"):
        BENCHMARK.source.find("a10x")
