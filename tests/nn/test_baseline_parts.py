import numpy as np
import pytest
import torch

from kgalign.data import triples as seeding
from kgalign.data.graph import Task, counterparts, no_links
from kgalign.matching.scorers import Ranking
from kgalign.matching.search import EmbeddingScorer
from kgalign.matching.selection import merge_pairs, mutual_neighbours, select
from kgalign.methods.baselines import hyperbolic
from kgalign.methods.baselines.walks import biased_walks
from kgalign.nn import negative_sampling as negatives


def test_derived_triples_of_hand_worked_cases():
    triples = np.array([[0, 0, 1], [1, 0, 2], [1, 0, 3], [3, 1, 0]])
    assert seeding.with_mirrored(triples[:2, ::2], np.array([[0, 4], [1, 5]]), 6).tolist() == [[0, 1], [1, 2], [4, 5]]
    assert seeding.with_inverses(triples[:1], 2).tolist() == [[0, 0, 1], [1, 2, 0]]
    assert sorted(zip(*seeding.chains(triples, 4), strict=True)) == [(0, 1), (0, 2), (2, 3), (3, 0)]
    assert seeding.functionality(triples, 0, 3).tolist() == [2 / 3, 1, 0]
    assert seeding.functionality(triples, 2, 3).tolist() == [1, 1, 0]


def test_selection_is_one_to_one_above_the_threshold():
    ranking = Ranking(np.arange(3), np.array([[0, 1], [0, 1], [2, -1]]), np.array([[9, 1], [8, 7], [2, -np.inf]]))
    assert select(ranking)[0].tolist() == [[0, 0], [2, 2]]
    assert select(ranking, choices=2, least=3)[0].tolist() == [[0, 0], [1, 1]]
    both = merge_pairs(*select(ranking), np.array([[1, 2], [0, 3]]), np.array([5.0, 4.0]))
    assert both[0].tolist() == [[0, 0], [1, 2]]


def test_mutual_neighbours_agree_with_dense_csls():
    source, target = torch.randn(15, 4), torch.randn(18, 4)
    scores = source @ target.T
    scores = 2 * scores - scores.topk(10, 1).values.mean(1, keepdim=True) - scores.topk(10, 0).values.mean(0)
    plain = [[i, j] for i, j in enumerate(scores.argmax(1).tolist()) if scores[:, j].argmax() == i]
    assert mutual_neighbours(EmbeddingScorer(source, target), np.arange(15), np.arange(18)).tolist() == plain


def test_negatives_stay_in_their_graph_and_near_ones_are_near(small_task):
    drawn = negatives.uniform_negatives(torch.tensor([2, 3]), 200, (3, 4))
    assert [set(row) for row in drawn.tolist()] == [{0, 1, 2}, {3, 4, 5, 6}]
    rows = torch.nn.functional.normalize(torch.randn(600, 8))
    lists = negatives.hard_negative_pools(rows, 0.1, 20, small_task[0])
    for side, found in zip(rows.chunk(2), (lists[:300], lists[300:] - 300), strict=True):
        places = (-side @ side.T).argsort().argsort().gather(1, found) / 300
        assert places.mean().item() == pytest.approx(0.05, abs=0.015)


def test_walks_follow_triples_and_cross_at_the_seeds(small_task):
    task = small_task[0]
    walks = biased_walks(task, 4, 2, np.random.default_rng(0))
    partner = counterparts(task.joint_links(task.seeds), task.entity_count)
    one_name = np.where(partner >= 0, np.minimum(partner, np.arange(len(partner))), np.arange(len(partner)))

    def named(triples):
        return {(one_name[head], relation, one_name[tail]) for head, relation, tail in triples}

    known = named(seeding.with_inverses(task.joint_triples(), task.relation_count))
    assert all(named(walks[:, start : start + 3]) <= known for start in (0, 2, 4))
    assert ((walks[:, 0] < 300) != (walks[:, -1] < 300)).mean() > 0.2


def test_a_step_to_a_seed_has_the_odds_seven_to_three(graph_of):
    star = graph_of([[0, 0, 1], [0, 0, 2]])
    task = Task(star, star, np.array([[1, 1]]), no_links(), np.array([0, 2]), np.array([0, 2]))
    walks = biased_walks(task, 3, 2000, np.random.default_rng(0))
    # From entity 0 lead the seed, its counterpart and entity 2.
    assert (walks[walks[:, 2] == 0, 4] == 2).mean() == pytest.approx(0.3 / 1.7, abs=0.015)


def test_the_ball_follows_its_formulas():
    x, y = hyperbolic.exp(torch.randn(2, 5, 3, dtype=torch.float64) / 2)
    plain = torch.acosh(1 + 2 * (x - y).square().sum(1) / ((1 - x.square().sum(1)) * (1 - y.square().sum(1))))
    torch.testing.assert_close(hyperbolic.distance(x, y), plain)
    torch.testing.assert_close(2 * hyperbolic.log(hyperbolic.add(-x, y)).norm(dim=1), plain)
    torch.testing.assert_close(hyperbolic.add(-x, hyperbolic.add(x, y)), y)
    torch.testing.assert_close(-hyperbolic.BallScorer(x, y).scores(x, y).diagonal(), plain)
    assert hyperbolic.exp(torch.full((3,), 99.0)).norm() < 1
