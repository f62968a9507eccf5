from itertools import permutations

import numpy as np
import pytest
import torch

from kgalign.data.graph import Task
from kgalign.errors import DivergedError, KgalignError
from kgalign.matching import decoders
from kgalign.matching.metrics import calibration, ranks_of
from kgalign.matching.products import largest
from kgalign.matching.proposals import proposed_pairs
from kgalign.matching.scorers import ListScorer
from kgalign.matching.search import EmbeddingScorer
from kgalign.matching.selection import resolve_conflicts


def scorer_of(matrix):
    matrix = torch.as_tensor(np.array(matrix), dtype=torch.float32)
    return EmbeddingScorer(matrix, torch.eye(matrix.shape[1]))


def metrics_of(matrix, answers, depth=100):
    sources, targets = (np.arange(size) for size in np.shape(matrix))
    return ranks_of(scorer_of(matrix).top_k(sources, targets, depth), np.array(answers), len(targets)).metrics()


def test_metrics_of_a_hand_worked_case():
    found = metrics_of([[9, 1, 0], [5, 5, 0], [3, 2, 1]], [0, 1, 2])
    assert found["hits@1"] == pytest.approx((1 + 1 / 2 + 0) / 3)
    assert found["mrr"] == pytest.approx((1 + 3 / 4 + 1 / 3) / 3)


def test_constant_scores_give_chance_also_beyond_the_list():
    found = metrics_of(np.ones((3, 400)), [0, 7, 399], depth=20)
    assert (found["hits@1"], found["hits@10"]) == pytest.approx((1 / 400, 10 / 400))


def test_scores_within_rounding_error_are_tied():
    assert metrics_of([[1.0, 1.0 + 2e-7, 0]], [1])["hits@1"] == 0.5


@pytest.mark.parametrize("seed", range(8))
def test_metrics_are_the_mean_over_all_ways_to_break_ties(seed):
    row = np.random.default_rng(seed).integers(3, size=6)
    ranks = np.array([np.lexsort((order, -row)).tolist().index(0) + 1 for order in permutations(range(6))])
    found = metrics_of([row], [0])
    assert (found["hits@1"], found["hits@5"], found["mrr"]) == pytest.approx(
        ((ranks == 1).mean(), (ranks <= 5).mean(), (1 / ranks).mean())
    )


@pytest.mark.parametrize("similarity", ["dot", "l1", "sine"])
def test_the_blockwise_search_agrees_with_a_dense_one(similarity, monkeypatch):
    monkeypatch.setattr("kgalign.matching.search.BLOCK_CELLS", 100)
    source, target = torch.randn(30, 8), torch.randn(40, 8)
    gaps = source[:, None] - target
    dense = {"dot": source @ target.T, "l1": -gaps.abs().sum(2), "sine": -gaps.sin().abs().sum(2)}[similarity]
    scorer, even = EmbeddingScorer(source, target, similarity, 2.0, 1.0), np.arange(0, 40, 2)
    ranking, expected = scorer.top_k(np.arange(30), even, 5), (1 + 2 * dense[:, even]).topk(5)
    assert (ranking.targets == even[expected.indices]).all()
    assert ranking.scores == pytest.approx(expected.values.numpy(), abs=1e-4)
    assert scorer.pair_scores(ranking.pairs(1)) == pytest.approx(ranking.scores[:, 0], abs=1e-4)


def test_nan_embeddings_are_an_error_not_a_rank():
    with pytest.raises(DivergedError):
        scorer_of([[np.nan, 1]]).top_k(np.array([0]), np.array([0, 1]), 1)


def test_an_unlisted_pair_ties_for_last():
    scorer = ListScorer(np.array([[0, 3], [0, 4], [1, 9]]), np.array([0.2, 0.7, 0.5]))
    ranking = scorer.top_k(np.array([0, 1]), np.arange(5), 100)
    assert ranking.targets[0, :2].tolist() == [4, 3]
    assert ranks_of(ranking, np.array([0, 2]), 5).hits(3).tolist() == pytest.approx([1 / 3, 3 / 5])


def test_csls_and_sinkhorn_agree_with_their_dense_formulas():
    matrix = np.random.default_rng(0).normal(size=(30, 30)).astype(np.float32)
    found = decoders.decode(scorer_of(matrix), np.arange(30), np.arange(30))
    csls = 2 * matrix - np.sort(matrix)[:, -10:].mean(1)[:, None] - np.sort(matrix, axis=0)[-10:].mean(0)
    assert found["csls"].scores == pytest.approx(-np.sort(-csls), abs=1e-5)
    temperature = decoders.SINKHORN_TEMPERATURE * np.ptp(matrix, axis=1).mean()
    plan = np.exp((matrix - matrix.max(1, keepdims=True)).astype(float) / temperature)
    for _ in range(decoders.SINKHORN_ROUNDS):
        plan /= plan.sum(0)
        plan /= plan.sum(1, keepdims=True)
    assert np.exp(found["sinkhorn"].scores) == pytest.approx(-np.sort(-plan), abs=1e-4)


def test_sinkhorn_gives_a_contested_target_to_the_source_without_another():
    found = decoders.decode(scorer_of([[1.0, 0.95], [0.9, 0.0]]), np.arange(2), np.arange(2))
    assert found["nearest"].targets[:, 0].tolist() == [0, 0]
    assert found["sinkhorn"].targets[:, 0].tolist() == [1, 0]


def test_conflicts_go_to_the_higher_score_and_losers_may_try_again():
    pairs, scores = np.array([[0, 0], [1, 0], [1, 1], [2, 2]]), np.array([0.9, 0.8, 0.7, 0.95])
    assert resolve_conflicts(pairs, scores).tolist() == [3, 0]
    assert resolve_conflicts(pairs, scores, rounds=2).tolist() == [3, 0, 2]


def test_calibration_error_of_a_hand_worked_case():
    found = calibration(np.array([0.95, 0.95, 0.25, 0.25]), np.array([1.0, 0.0, 0.0, 0.0]))
    assert found["error"] == pytest.approx((0.45 + 0.25) / 2)


def test_an_unknown_similarity_is_refused():
    with pytest.raises(KgalignError, match=r"Unknown similarity 'cosine'\. Valid: dot"):
        EmbeddingScorer(torch.ones(1, 2), torch.ones(1, 2), "cosine")


@pytest.mark.parametrize("columns", [5, 320, 1003])
def test_the_grouped_selection_is_torchs_own(columns):
    scores = torch.randn(50, columns)
    scores[0, -1] = 9  # in a column that fills no group
    for ours, theirs in zip(largest(scores, 5), scores.topk(5), strict=True):
        assert ours.equal(theirs)


def test_proposed_pairs_share_linked_neighbours(graph_of):
    source = graph_of([[2, 0, 0], [1, 0, 2], [3, 0, 1]], 5)
    target = graph_of([[3, 0, 0], [1, 0, 3], [2, 0, 1]], 5)
    seeds = np.array([[0, 0], [1, 1]])
    task = Task(source, target, seeds, seeds[:0], np.arange(2, 5), np.arange(2, 5))
    assert sorted(proposed_pairs(task, seeds, 9).tolist()) == [[2, 2], [2, 3], [3, 2], [3, 3]]
    assert proposed_pairs(task, seeds, 1)[0].tolist() == [2, 3]
