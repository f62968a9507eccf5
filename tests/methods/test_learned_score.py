"""The learned score of `evidence`."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from kgalign.data.benchmark import make_task
from kgalign.data.generated import generate
from kgalign.data.graph import Clues, Task, among
from kgalign.data.protocol import Protocol
from kgalign.methods.base import fit
from kgalign.methods.evidence import settings
from kgalign.methods.evidence.learned import tokens
from kgalign.methods.evidence.learned.features import Features
from kgalign.methods.evidence.learned.network import Choices, Network
from kgalign.methods.evidence.learned.score import HEAD_START, HINTS
from kgalign.methods.evidence.learned.sparse import Lists
from kgalign.methods.evidence.learned.trials import hidden_parts, with_fewer_clues
from kgalign.methods.evidence.method import Evidence
from kgalign.methods.evidence.structure import Beliefs, Structure
from kgalign.methods.evidence.terms import values_of
from kgalign.methods.runtime import Runtime


@pytest.fixture(scope="module")
def learned():
    task, answers = make_task(generate(600), Protocol())
    return task, answers, fit(Evidence(), task, Runtime())


def random_network(rng, features=5, units=4):
    return Network(*(rng.normal(size=shape) for shape in (features, (features, units), units, units, 1)))


def test_the_gradients_are_those_of_autograd():
    rng = np.random.default_rng(0)
    network, choices = random_network(rng), Choices(rng.normal(size=(9, 5)), np.array([4, 2, 3]))
    linear, inner, offsets, outer, constant = parts = [torch.tensor(part, requires_grad=True) for part in network]
    features = torch.tensor(choices.features)
    scores = features @ linear + (features @ inner + offsets).relu() @ outer + constant
    losses = [(1 + choice.exp().sum()).log() - choice[0] for choice in scores.split([4, 2, 3])]
    torch.stack(losses).mean().backward()
    for found, part in zip(network.gradients(choices), parts, strict=True):
        assert found == pytest.approx(part.grad.numpy())


@pytest.mark.parametrize("seed", range(5))
def test_the_parts_of_a_score_add_up_to_it(seed):
    rng = np.random.default_rng(seed)
    network, features = random_network(rng), rng.normal(size=5)
    parts, constant = network.parts(features)
    assert parts.sum() + constant == pytest.approx(network.scores(features[None]).item())


def test_a_feature_that_is_left_out_has_no_say():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(600, 2)).astype(np.float32)
    features[::3] += 3
    network = Network.trained(Choices(features, np.full(200, 3)), np.array([True, False]), 4, rng)
    base, first, second = network.scores(np.array([[0, 0], [3, 0], [0, 3]], dtype=np.float32))
    assert first > base == second


def test_co_occurrence_of_a_hand_worked_case():
    # Entities 0 to 2 of each side share a token, and i is matched with i. Without its own match, C = n = 2 and m = 3.
    side = tokens.Tokens.of(np.arange(5), np.array([7, 7, 7, 8, 8]), size=5)
    beliefs = Beliefs(np.arange(5, dtype=np.int32)[:, None], np.ones((5, 1)))
    found = tokens.co_occurrence(side, side, beliefs, Lists.of(np.array([0, 0]), np.array([0, 4]), 5))
    p, q = 2 / 3, 2 / 3.5
    assert found == pytest.approx(np.array([[p, (p * q) ** 0.5, np.log(1 + 5 * q / 3)], [0, 0, 0]]))


@pytest.mark.parametrize(("seeds", "sizes"), [(9, [3, 3, 3]), (12_000, [3000, 3000]), (300_000, [6000])])
def test_the_more_seeds_the_fewer_trials(seeds, sizes):
    assert list(map(len, hidden_parts(np.zeros((seeds, 2)), 3))) == sizes


def test_a_thinned_graph_loses_its_share_of_neighbours_in_both_directions(learned):
    whole = Structure.of(learned[0].source)
    thin = whole.thinned(0.25, np.random.default_rng(0))
    edges, kept = (set(zip(g.entities, g.neighbours, g.relations, strict=True)) for g in (whole, thin))
    pairs = {(entity, neighbour) for entity, neighbour, _ in kept}
    assert kept == {edge for edge in edges if edge[1::-1] in pairs}
    assert len(pairs) / len(whole.links.ends[0]) == pytest.approx(0.75, abs=0.03)


def test_a_new_learner_retires_the_learned_records_alone(monkeypatch):
    before = [Evidence(learned=learned).identifying() for learned in (True, False)]
    monkeypatch.setattr(settings, "LEARNER_REVISION", settings.LEARNER_REVISION + 1)
    assert Evidence().identifying() != before[0]
    assert Evidence(learned=False).identifying() == before[1]


def test_it_is_the_default_with_enough_seeds_and_finds_the_links(learned, small_task):
    task, answers, scorer = learned
    best = scorer.top_k(answers.links[:, 0], answers.targets, 1).targets[:, 0]
    assert scorer.learned
    assert np.mean(best == answers.links[:, 1]) > 0.95
    assert not fit(Evidence(), small_task[0], Runtime()).learned
    assert not fit(Evidence(learned=False), task, Runtime()).learned


def test_it_learns_from_the_seeds_alone_where_no_candidate_is_sure(learned):
    task = learned[0]
    is_apart = ~(task.source.triples[:, [0, 2]] == task.source_candidates[0]).any(axis=1)
    source = replace(task.source, triples=task.source.triples[is_apart])
    lonely = replace(task, source=source, source_candidates=task.source_candidates[:1])
    scorer = fit(Evidence(finishing_rounds=1), lonely, Runtime())
    assert scorer.learned
    assert scorer.scores.max(initial=0) < 0.5


def test_an_explanation_has_named_terms_that_add_up_to_the_networks_score(learned):
    task, answers, scorer = learned
    state = scorer.propagation
    pairs = answers.links[:10]
    sources, targets = pairs[:, 0].copy(), pairs[:, 1:].astype(np.int32)
    plain = state.last.neighbour_term(state.graphs[0].leaving, state.arriving, sources, targets)
    plain += sum(values_of(term, sources, targets) for term in state.last.other_terms.values())
    scores = scorer.learned.network.scores(Features(scorer.learned.sides, state.last).of(pairs, plain[:, 0])[1])
    for (source, target), score in zip(pairs, scores, strict=True):
        explanation = scorer.explain(task.source.names[source], task.target.names[target])
        assert explanation.score == pytest.approx(score + HEAD_START, abs=0.01)
        assert {"neighbour", "degrees"} <= set(explanation.terms["signal"])


@pytest.fixture(scope="module")
def clued():
    """No seeds, a right clue for two sources in three, and thin graphs, so that some sources stay in doubt."""
    task, answers = make_task(generate(2500), Protocol())
    rng = np.random.default_rng(0)
    links = np.concatenate([task.seeds, task.validation, answers.links])
    named = links[rng.random(len(links)) < 2 / 3]
    clue = csr_array((np.full(len(named), 12.0), tuple(named.T)), shape=(task.source.size, task.target.size))
    source, target = (
        replace(g, triples=g.triples[rng.random(len(g.triples)) < 0.5]) for g in (task.source, task.target)
    )
    return Task(source, target, links[:0], links[:0], *np.sort(links.T), Clues({"text": clue})), links


def test_beside_clues_it_learns_from_sure_links_and_keeps_the_settled_ones(clued):
    task, links = clued
    plain, scorer = (fit(Evidence(learned=learned), task, Runtime()) for learned in (False, True))
    assert scorer.learned
    before, after = (found.top_k(links[:, 0], task.target_candidates, 1) for found in (plain, scorer))
    is_settled = before.scores[:, 0] > 0.995
    assert is_settled.mean() > 0.25
    assert np.array_equal(after.targets[is_settled], before.targets[is_settled])
    assert np.mean(after.targets[:, 0] == links[:, 1]) > np.mean(before.targets[:, 0] == links[:, 1])


def test_hints_choose_among_likely_pairs_and_are_a_term_of_the_explanation(clued):
    task, links = clued
    hinted = replace(task, clues=replace(task.clues, hints=lambda pairs: 4.0 * among(pairs, links)))
    scorers = [fit(Evidence(finishing_rounds=2), given, Runtime()) for given in (task, hinted)]
    before, after = (among(found.top_k(links[:, 0], links[:, 1], 1).pairs(), links).mean() for found in scorers)
    assert after > before + 0.01
    terms = scorers[1].explain(task.source.names[links[0, 0]], task.target.names[links[0, 1]]).terms
    assert terms.set_index("signal").at[HINTS, "evidence"] == 4


def test_a_thinned_trial_lacks_the_clues_of_half_of_its_links_and_no_others(clued):
    task, links = clued
    had, has = (
        t.clues.direct["text"].sum(axis=1) > 0 for t in (task, with_fewer_clues(task, links[:1000], Runtime(1).rng))
    )
    assert has[links[:1000, 0]].sum() / had[links[:1000, 0]].sum() == pytest.approx(0.5, abs=0.06)
    assert np.array_equal(has[links[1000:, 0]], had[links[1000:, 0]])


def test_the_number_of_threads_changes_no_link(learned, monkeypatch):
    task, _, scorer = learned
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    assert np.array_equal(fit(Evidence(), task, Runtime()).pairs, scorer.pairs)
