from types import SimpleNamespace

import numpy as np
import pytest
import torch

import kgalign
from kgalign.data.graph import counterparts, no_links
from kgalign.data.triples import swapped_triples
from kgalign.matching.scorers import Ranking
from kgalign.methods.base import fit
from kgalign.methods.rpalign import augmentation, self_training
from kgalign.methods.rpalign.method import RpAlign
from kgalign.methods.runtime import Runtime

# Source: entities 0 to 3 and relations 0, 1. Target: entities 4 to 7 and relations 2, 3.
TRIPLES = np.array([[0, 0, 1], [1, 0, 2], [2, 1, 3], [4, 2, 5], [5, 2, 6], [4, 3, 5], [6, 3, 7]])
LINKS = np.array([[0, 4], [1, 5], [2, 6]])
PARTNER = counterparts(LINKS, 8)


def rows(array):
    return set(map(tuple, array.tolist()))


def test_likely_relations_are_those_that_share_most_triples():
    assert augmentation.likely_relations(TRIPLES, PARTNER, 4).tolist() == [2, -1, 0, 0]
    assert rows(augmentation.relation_triples(TRIPLES, PARTNER, 4)) == {
        (0, 2, 1),
        (1, 2, 2),
        (4, 0, 5),
        (5, 0, 6),
        (6, 0, 7),
    }


def test_anchor_triples_run_both_ways():
    assert rows(augmentation.anchor_triples(LINKS[:1], 9)) == {(0, 9, 4), (4, 9, 0)}


def test_swapping_replaces_one_end_at_a_time():
    assert rows(swapped_triples(TRIPLES[[0, 2, 6]], PARTNER)) == {
        (4, 0, 1),
        (0, 0, 5),
        (6, 1, 3),
        (2, 3, 7),
    }


def test_the_paper_profile_has_the_papers_schedules_and_budget():
    paper = RpAlign.configured("paper")
    shares = [
        self_training.labelled_share(n, paper.warm_up, paper.first_share, paper.share_increase) for n in range(1, 14)
    ]
    assert shares == pytest.approx([0, 0, 0, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1])
    assert [paper.rate_at(n) for n in (2, 3, 20, 21)] == pytest.approx([1e-4, 2e-5, 2e-5, 4e-6])
    assert (paper.iterations, paper.steps, paper.batch, paper.uniform_negatives) == (100, 250_000, 128, 32)
    assert paper.interaction().initial_modulus() == pytest.approx(0.026)


RANKING = Ranking(np.arange(3), np.array([[0, 1], [0, 3], [2, 1]]), np.array([[9.0, 8.9], [8.0, 7.0], [5.0, 1.0]]))


def propose(older=None, scores=(), by_lead=False, choices=1):
    older = no_links() if older is None else np.array(older)
    scorer = SimpleNamespace(pair_scores=lambda pairs: np.array(scores))
    method = RpAlign(confidence="lead" if by_lead else "score", choices=choices)
    return method.pseudo_labels(scorer, RANKING, older, share=1).tolist()


def test_a_conflict_goes_to_the_higher_score():
    assert propose() == [[0, 0], [2, 2]]
    assert propose(choices=2) == [[0, 0], [1, 3], [2, 2]]
    assert propose(by_lead=True) == [[2, 2], [0, 0]]


def test_an_older_pair_stays_only_if_nothing_better_replaces_it():
    assert propose([[1, 3], [2, 1]], [7.0, 1.0]) == [[0, 0], [1, 3], [2, 2]]


def test_rivals_are_near_pairs_that_contradict_a_link():
    near = np.array([[0, 4], [0, 5], [3, 4], [3, 7]])
    assert rows(self_training.hard_negatives(near, LINKS[:1], 8)) == {(0, 4, 5), (4, 0, 3)}


def train(task, profile="smoke", **settings):
    steps = []
    scorer = fit(RpAlign.configured(profile, **settings), task, Runtime(observer=steps.append))
    return scorer, [step.values for step in steps if step.values]


def accuracy(scorer, answers):
    return (scorer.top_k(answers.links[:, 0], answers.targets, 1).targets[:, 0] == answers.links[:, 1]).mean()


@pytest.mark.parametrize(
    ("settings", "absent"),
    [
        ({"aligned_relations": False}, "relation_triples"),
        ({"aligned_entities": False}, "swapped_triples"),
        ({"self_training": False}, "pairs"),
        ({"prediction": "cosine"}, None),
        ({"prediction": "circle-cosine"}, None),
        ({"model": "transe"}, None),
        ({"model": "distmult"}, None),
        ({"model": "complex"}, None),
    ],
)
def test_each_variant_of_table_3_learns_and_lacks_only_its_part(small_task, settings, absent):
    scorer, history = train(small_task[0], **settings)
    assert accuracy(scorer, small_task[1]) > 0.06
    for part in ("relation_triples", "swapped_triples", "pairs", "anchor_triples"):
        assert bool(history[-1].get(part)) == (part != absent)


def test_the_paper_profile_learns_through_the_same_code(small_task):
    scorer, history = train(small_task[0], "paper", width=32, margin=4, iterations=2, steps=700, rate=0.002)
    assert history[-1]["loss"] < history[0]["loss"]
    assert scorer.similarity == "sine"
    assert scorer.scale > 6 / 32 / 2  # the modulus is learned
    assert accuracy(scorer, small_task[1]) > 0.06


def test_prediction_is_the_score_of_the_anchor_triple(small_task):
    method, task = RpAlign.configured("smoke"), small_task[0]
    model = method.initial_model(task, Runtime())
    phases = model.entities.weight[3] + model.relations.weight[-1] - model.entities.weight[task.source.size + 5]
    expected = method.margin * (1 - method.reach * (1 - torch.cos(phases)).mean())
    assert method.predict(model, task).pair_scores(np.array([[3, 5]]))[0] == pytest.approx(expected.item(), abs=1e-5)


@pytest.mark.parametrize(
    ("reading", "dropped"),
    [("keep", []), ("mutual", [1, 2]), ("drop", [0, 1, 2, 3]), ("drop-attested", [1, 2, 3])],
)
def test_the_readings_of_conflicting_relations(reading, dropped):
    # 0 and 1 both choose 4, but 1 on a single triple. 2 and 3 both choose 5, on several.
    best, support = np.array([4, 4, 5, 5, 0, 3]), np.array([9, 1, 2, 6, 9, 6])
    assert np.flatnonzero(augmentation.in_conflict(best, support, reading)).tolist() == dropped


def test_phases_half_a_turn_apart_are_one_point_to_the_absolute_sine_and_to_its_cosine():
    interaction = RpAlign.configured("paper", width=4).interaction()
    rows = interaction.initial(1)
    turned = rows + torch.pi / interaction.radians
    torch.testing.assert_close(interaction.circle(rows), interaction.circle(turned), atol=1e-4, rtol=0)
    assert interaction.compare(rows[None], turned[None], torch.ones(1, 1)).item() == pytest.approx(24, abs=1e-3)


def test_self_training_on_proposed_pairs_is_as_good_as_on_all():
    exact, proposed = (kgalign.run("rpalign", "demo", profile="smoke", settings={"exact_pairs": n}) for n in (None, 1))
    assert proposed.metrics["hits@1"] > exact.metrics["hits@1"] - 0.02
    assert proposed.history["pairs"].iloc[-1] > 0.9 * exact.history["pairs"].iloc[-1]
    assert "hits@1" not in proposed.history  # every reported rank is exact
