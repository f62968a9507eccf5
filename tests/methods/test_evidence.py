import os
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

import kgalign
from kgalign.data.benchmark import Benchmark, Split, make_task
from kgalign.data.description import twin_ceiling
from kgalign.data.generated import generate
from kgalign.data.graph import Task, no_links
from kgalign.data.protocol import Protocol
from kgalign.methods.base import fit
from kgalign.methods.evidence import gathering, proposing
from kgalign.methods.evidence.competition import compete, missing_edge_costs
from kgalign.methods.evidence.method import Evidence, trust_in
from kgalign.methods.evidence.proposing import Profiles, profiles
from kgalign.methods.evidence.relations import NEGLIGIBLE, match_relations
from kgalign.methods.evidence.structure import Beliefs, Structure
from kgalign.methods.evidence.terms import values_of
from kgalign.methods.runtime import Runtime

SIZE, GAIN, FLOOR = 14, 1000, 0.02


@pytest.fixture(params=range(4))
def case(request, graph_of):
    """Two random graphs with parallel edges and self loops, as structures and as dense arrays [r, i, a]."""
    rng = np.random.default_rng(request.param)
    graphs = [graph_of(rng.integers([SIZE, 3, SIZE], size=(60, 3)), SIZE) for _ in range(2)]
    dense = np.zeros((2, 6, SIZE, SIZE))
    for edges, graph in zip(dense, graphs, strict=True):
        for head, relation, tail in graph.triples:
            edges[2 * relation, head, tail] = edges[2 * relation + 1, tail, head] = head != tail
    beliefs = rng.random((SIZE, SIZE)) * (rng.random((SIZE, SIZE)) < 0.2)
    return [Structure.of(graph) for graph in graphs], dense, beliefs * (beliefs > 0.01), rng


def test_relation_matching_agrees_with_the_dense_formula(case):
    structures, (source, target), _, rng = case
    top, mass = rng.permutation(SIZE), rng.random(SIZE) * (rng.random(SIZE) < 0.8)
    weighted = source * np.outer(mass, mass)
    images = target[:, top][:, :, top]
    totals = 1 + weighted.sum((1, 2)), 1 + (images * np.outer(mass, mass)).sum((1, 2))
    plain = np.einsum("ria,sia->rs", weighted, images) / np.sqrt(np.outer(*totals))
    found = match_relations(*structures, top, mass).weights.toarray()
    assert found == pytest.approx(plain * (plain >= NEGLIGIBLE))


def dense_scores(source, target, beliefs, weights):
    rarity = [edges / np.sqrt(np.maximum(edges.sum(1, keepdims=True), 1)) for edges in (source, target)]
    modesty = [np.maximum(edges.sum((0, 2)), 1) ** -0.5 for edges in (source, target)]
    support = np.einsum("ria,rs,sjb,ab->iaj", rarity[0], weights, rarity[1], beliefs)
    support += FLOOR * np.einsum("ia,a,ab,b,jb->iaj", source.any(0), modesty[0], beliefs, modesty[1], target.sum(0))
    return np.log1p(GAIN * support).sum(axis=1)


def gathered(case, proposed, keep, hub_edges):
    (source, target), dense, beliefs, rng = case
    weights, everyone = rng.random((6, 6)) * (rng.random((6, 6)) < 0.5), np.arange(SIZE)
    lists = source.leaving, target.arriving(everyone), Beliefs.of(csr_array(beliefs), SIZE, SIZE)
    constants = gathering.Weights.of(csr_array(weights), GAIN, FLOOR), np.ones(SIZE), keep, hub_edges
    return *gathering.gather(everyone, proposed, *lists, *constants), dense_scores(*dense, beliefs, weights)


@pytest.mark.parametrize("hub_edges", [1, 15, 1000])
def test_gathering_agrees_with_the_dense_formula_whichever_neighbours_are_hubs(case, hub_edges):
    targets, scores, plain = gathered(case, np.tile([3, 5, 3, -1], (SIZE, 1)), 4, hub_edges)
    assert targets[:, :4].tolist() == [[3, 5, -1, -1]] * SIZE
    expected = np.take_along_axis(plain, targets, axis=1) * (targets >= 0)
    assert scores == pytest.approx(expected, rel=1e-5)


def test_gathering_keeps_the_best_targets(case):
    _, scores, plain = gathered(case, np.empty((SIZE, 0), dtype=np.int64), 3, 1000)
    assert scores == pytest.approx(-np.sort(-plain)[:, :3], rel=1e-5)


def test_competition_agrees_with_the_dense_iteration():
    scores = np.random.default_rng(0).normal(2, 2, (5, 6))
    odds, scales = np.exp(scores), np.ones(6)
    for _ in range(500):
        rows = 1 / (1 + odds @ scales)
        scales = 1 / (1 + odds.T @ rows)
    beliefs, _ = compete(np.tile(np.arange(6, dtype=np.int32), (5, 1)), scores, np.ones(6), 500)
    assert beliefs == pytest.approx(rows[:, None] * odds * scales)
    assert beliefs.sum(axis=0).max() < 1 > beliefs.sum(axis=1).max()


def test_profiles_of_a_copied_graph_propose_each_entitys_copy(small_task):
    graph = Structure.of(small_task[0].source)
    everyone, mass = np.arange(graph.size), (np.arange(graph.size) % 3 == 0) * 1.0
    weights = match_relations(graph, graph, everyone, mass).weights
    found = profiles((graph, graph), weights, everyone, mass, (1, 2, 3, 4), 64, np.random.default_rng(0))
    assert (found.search(everyone, everyone, np.zeros(graph.size), 1)[:, 0] == everyone).mean() > 0.9
    hub = np.array([graph.degrees.argmax()])
    terms = [
        values_of(partial(found.add_scores, name), hub, hub[:, None].astype(np.int32)).item()
        for name in proposing.PROFILE_NAMES
    ]
    assert terms == pytest.approx([1, 2, 3, 4], rel=0.03)


@pytest.mark.parametrize("in_bytes", [True, False])
def test_profile_scores_and_search_agree_with_the_dense_product(monkeypatch, in_bytes):
    if in_bytes and not proposing.get_host_cpu_features().get("avx512vnni"):
        pytest.skip("needs VNNI: without it the library multiplies floats, since old torch's bytes are inexact there")
    monkeypatch.setattr(proposing, "get_host_cpu_features", lambda: {"avx512vnni": in_bytes})
    monkeypatch.setattr(proposing, "BLOCK_CELLS", 1)
    rng = np.random.default_rng(0)
    found = Profiles(*rng.integers(-127, 128, (2, 150, 40), dtype=np.int8), unit=1e-4)
    plain, penalties = 1e-4 * found.source.astype(float) @ found.target.T, rng.random(150)
    sources, targets = np.arange(10, 150), np.arange(0, 150, 2)
    best = targets[np.argsort((penalties - plain)[sources][:, targets])[:, :5]]
    assert (found.search(sources, targets, penalties, 5) == best).all()
    scores = np.ones(best.shape)
    for name in proposing.PROFILE_NAMES:
        found.add_scores(name, sources, best.astype(np.int32), scores)
    assert scores == pytest.approx(1 + plain[sources[:, None], best])


def test_beliefs_keep_the_likeliest_targets_of_the_given_sources():
    before = Beliefs(np.full((3, 2), 9, dtype=np.int32), np.full((3, 2), 0.5))
    targets = np.array([[4, -1, 5, 6], [-1, 7, -1, -1]], dtype=np.int32)
    after = before.with_best(np.array([2, 0]), targets, np.array([[0.1, 0.9, 0.3, 0.2], [0.9, 0.4, 0, 0]]))
    assert after.targets.tolist() == [[7, -1], [9, 9], [5, 6]]
    assert after.probabilities.tolist() == [[0.4, 0], [0.5, 0.5], [0.3, 0.2]]
    assert (before.targets == 9).all()


def test_the_number_of_threads_changes_nothing(small_task, monkeypatch):
    found = []
    for threads in (1, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        found.append(fit(Evidence(), small_task[0], Runtime()))
    assert np.array_equal(found[0].pairs, found[1].pairs)
    assert np.array_equal(found[0].scores, found[1].scores)


def test_only_edges_to_matched_neighbours_are_expected(graph_of):
    star = Structure.of(graph_of([[0, 0, 1], [0, 0, 2], [0, 0, 3]]))
    costs, _ = missing_edge_costs((star, star), (np.full(2, 0.5),) * 2, np.arange(4), np.array([0, 1, 0.5, 0]), 1)
    assert costs == pytest.approx([-1.5 * np.log(1 - 0.45), 0, 0, 0])


def test_trust_falls_only_when_confident_beliefs_are_contradicted():
    hidden = np.arange(100).repeat(2).reshape(-1, 2)

    def trust(right, belief):
        return trust_in(
            Beliefs((np.arange(100) + (np.arange(100) >= right))[:, None], np.full((100, 1), belief)), hidden
        )

    assert trust(right=75, belief=1.0) == 1
    assert trust(right=0, belief=0.9) < 0.02


@pytest.mark.parametrize("protocol", [{}, {"wrong_seeds": 0.2}, {"wrong_seeds": 1}])
def test_confidence_is_honest_with_unmatched_entities_and_wrong_seeds(protocol):
    benchmark = generate(2000)
    task, _ = make_task(benchmark, Protocol(pool="all", **protocol))
    best = fit(Evidence(), task, Runtime()).top_k(task.source_candidates, task.target_candidates, 1)
    truth = dict(np.concatenate([benchmark.folds[1].test, benchmark.folds[1].validation]).tolist())
    right = [truth.get(source) == target for source, target in zip(best.sources, best.targets[:, 0], strict=True)]
    assert best.scores.clip(0).mean() == pytest.approx(np.mean(right), abs=0.05)


def test_an_explanation_adds_up_to_the_score_that_the_kernel_gave(small_task):
    task, answers = small_task
    scorer = fit(Evidence(), task, Runtime())
    state = scorer.propagation
    links = answers.links[:20]
    lists = state.graphs[0].leaving, state.arriving, state.last.beliefs, state.last.weights
    _, scores = gathering.gather(links[:, 0].copy(), links[:, 1:].copy(), *lists, state.scales, 0, 300)
    for (source, target), score in zip(links, scores[:, 0], strict=True):
        explanation = scorer.explain(task.source.names[source], task.target.names[target])
        assert explanation.terms.query("signal == 'neighbour'")["evidence"].sum() == pytest.approx(score, rel=1e-4)
    assert "a-relation-" in explanation._repr_html_()
    matched = scorer.matched_relations(least_weight=0.4)
    assert len(matched) > 10
    assert matched["source relation"].is_unique
    assert not matched["inverse"].any()


def test_a_hub_of_100_000_neighbours_proposes_nothing_and_still_counts(graph_of):
    leaves = np.arange(1, 100_001)
    chain = np.stack([leaves[:9], np.ones(9, dtype=int), leaves[1:10]], axis=1)
    graph = graph_of(np.concatenate([np.stack([leaves, 0 * leaves, 0 * leaves], axis=1), chain]))
    task = Task(graph, graph, np.array([[0, 0], [1, 1], [2, 2]]), no_links(), leaves[2:], leaves[2:])
    scorer = fit(Evidence(rounds=4, most_rounds=4, profile_width=8), task, Runtime())
    assert scorer.top_k(np.array([3]), leaves[2:], 1).targets[0, 0] == 3
    assert len(scorer.pairs) < 100
    assert "e0" in scorer.explain("e3", "e3").terms["source neighbour"].tolist()


def test_nothing_to_match_is_no_error(small_task):
    task = small_task[0]
    for changes in ({"source_candidates": task.seeds[:0, 0]}, {"target_candidates": task.seeds[:0, 0]}):
        assert not len(fit(Evidence(), replace(task, **changes), Runtime()).pairs)


def test_the_twin_ceiling_of_a_hand_worked_case(graph_of):
    graph = graph_of([[1, 0, 0], [2, 0, 0], [3, 1, 0]])  # 1 and 2 are twins
    split = Split(no_links(), no_links(), np.array([[1, 1], [2, 2], [3, 3]]))
    assert twin_ceiling(Benchmark(graph, graph, {1: split})) == pytest.approx(2 / 3)


@pytest.mark.slow
def test_the_kernel_is_cached_when_the_package_cannot_be_written_to(tmp_path):
    package = shutil.copytree(
        Path(kgalign.__file__).parent, "lib/kgalign", ignore=shutil.ignore_patterns("__pycache__")
    )
    Path(package, "methods/evidence/__pycache__").touch()  # a file in the folder's place stops root too
    code = "import kgalign; from kgalign.methods.evidence.gathering import _gather as kernel\n"
    code += "kgalign.run('evidence', 'demo-300', retrain=True); print(len(kernel.stats.cache_hits))"
    environment = os.environ | {"PYTHONPATH": "lib", "XDG_CACHE_HOME": str(tmp_path / "cache")}
    environment.pop("NUMBA_CACHE_DIR", None)
    calls = [subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True) for _ in range(2)]
    assert [call.stdout.strip() for call in calls] == [b"0", b"1"]
    assert [call.stderr.count(b"Compiling the inner loops") for call in calls] == [1, 0]


@pytest.mark.slow
@pytest.mark.real_data
def test_zh_en():
    record = kgalign.run("evidence", "dbp15k-zh-en").record
    assert record.metrics["hits@1"] > 0.87
    assert record.analysis["calibration"]["error"] < 0.03
