import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, leaky_relu, normalize

from kgalign.methods.gaea.augmentation import drop_edges
from kgalign.nn import losses
from kgalign.nn.edges import Edges
from kgalign.nn.layers import DepthAttention, Dropout, attend, normalise
from kgalign.nn.seed_batches import SeedBatch


def assert_same_with_gradients(fast, plain, inputs):
    mix = torch.randn_like(plain)
    torch.testing.assert_close(fast, plain, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad((found * mix).sum(), inputs) for found in (fast, plain)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("chosen", [range(12), [7, 3, 3, 0]])
def test_sparse_attention_agrees_with_a_dense_one(chosen):
    pairs, chosen = np.random.default_rng(0).integers(12, size=(20, 2)), torch.tensor(chosen)
    adjacency = torch.eye(12, dtype=torch.bool)
    adjacency[pairs[:, 0], pairs[:, 1]] = adjacency[pairs[:, 1], pairs[:, 0]] = True
    rows, vectors = inputs = [torch.randn(shape, requires_grad=True) for shape in ((12, 5), (2, 5))]
    logits = leaky_relu((rows @ vectors[0])[:, None] + rows @ vectors[1], 0.2)
    plain = logits.masked_fill(~adjacency, -torch.inf).softmax(dim=1) @ rows
    edges = Edges.undirected(pairs, 12, "cpu", self_loops=True).select(chosen)
    assert_same_with_gradients(attend(edges, rows, vectors), plain[chosen], inputs)


def test_the_normalised_adjacency_of_a_path():
    edges = Edges.undirected(np.array([[0, 1], [1, 2]]), 3, "cpu", self_loops=True)
    expected = torch.tensor([[1 / 2, 6**-0.5, 0], [6**-0.5, 1 / 3, 6**-0.5], [0, 6**-0.5, 1 / 2]])
    torch.testing.assert_close(edges.aggregate(edges.symmetric_weights(), torch.eye(3)), expected)


def test_edge_products_agree_with_gathered_rows():
    edges = Edges.of(np.random.default_rng(0).integers(6, size=(15, 2)), (7, 6), "cpu")
    left, right = inputs = [torch.randn(size, 4, requires_grad=True) for size in (7, 6)]
    assert_same_with_gradients(edges.products(left, right), (left[edges.rows] * right[edges.columns]).sum(1), inputs)


def test_the_normalised_hard_loss_holds_mean_and_deviation_constant():
    gaps = torch.randn(3, 8, requires_grad=True)
    standard = (gaps - gaps.detach().mean(1, keepdim=True)) / gaps.detach().std(1, keepdim=True)
    assert_same_with_gradients(losses.normalised_hard_loss(gaps, 3), (3 * standard).logsumexp(1).mean(), [gaps])


def test_unit_rows():
    rows = torch.randn(4, 3, requires_grad=True)
    assert_same_with_gradients(normalise(rows), normalize(rows), [rows])
    assert normalise(torch.zeros(1, 3)).tolist() == [[0, 0, 0]]


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_depth_attention_agrees_with_the_slides_formula(depth):
    layer, stack = DepthAttention(6, dropout=0), torch.randn(5, depth, 6, requires_grad=True)
    plain = ((layer.query(stack) @ layer.key(stack).mT / 6**0.5).softmax(dim=2) @ stack).mean(dim=1)
    assert_same_with_gradients(layer(list(stack.unbind(1))), plain, [stack])


def test_dropout_drops_its_rate_everywhere_and_keeps_the_mean():
    dropped = Dropout(0.2)(torch.ones(20_001, 8))
    assert (dropped == 0).float().mean(dim=0).tolist() == pytest.approx([0.2] * 8, abs=0.015)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)
    assert Dropout(0.2).eval()(torch.ones(9)).tolist() == [1] * 9


@pytest.mark.parametrize("through_onednn", [False, True])
@pytest.mark.parametrize("tile", [100, 3])
def test_the_blockwise_contrastive_loss_is_the_full_one(tile, through_onednn, monkeypatch):
    monkeypatch.setattr(losses, "TILE", tile)
    monkeypatch.setattr("kgalign.matching.products.is_amd_with_avx512", lambda: through_onednn)
    monkeypatch.setattr("kgalign.matching.products.LARGE_PRODUCT", 0)
    first, second = inputs = [torch.randn(10, 4, requires_grad=True) for _ in range(2)]
    logits, truth = first @ second.T, torch.arange(10)
    plain = (cross_entropy(logits, truth) + cross_entropy(logits.T, truth)) / 2
    assert_same_with_gradients(losses.contrastive_loss(first, second), plain, inputs)


def test_squared_distances():
    rows, anchors, others = (
        torch.randn(6, 3, requires_grad=True),
        torch.tensor([0, 0, 4]),
        torch.randint(6, (3, 4)),
    )
    plain = (rows[anchors, None] - rows[others]).square().sum(2)
    assert_same_with_gradients(losses.squared_distances(rows[anchors], rows, others), plain, [rows])


def test_margin_and_two_limit_losses_of_hand_worked_cases():
    true, false = torch.tensor([[0.5]]), torch.tensor([[1.0, 2.0]])
    assert losses.margin_loss(true, false, 1.0).item() == 0.5
    assert losses.two_limit_loss(true, false, (0.1, 1.5), 0.2).item() == pytest.approx(0.4 + 0.1)


def test_the_nearest_negatives_are_the_nearest_that_are_not_the_partner(small_task):
    task = small_task[0]
    seeds = torch.tensor(task.joint_links(task.seeds))
    batch, table = SeedBatch.draw(seeds, task, None), torch.randn(task.entity_count, 4)
    sources, targets = task.joint_links(task.seeds).T
    table[targets] = table[sources]
    true, false = batch.distances(table[batch.entities], batch.negatives(table[batch.entities], count=1, nearest=1))
    distances = torch.cdist(table[sources], table[task.source.size :]).square()
    assert not true.any()
    torch.testing.assert_close(false[: len(sources), 0], distances.sort().values[:, 1], atol=1e-4, rtol=1e-3)


def test_with_many_seeds_the_nearest_come_from_a_sample_of_them(small_task, monkeypatch):
    monkeypatch.setattr("kgalign.nn.seed_batches.MOST_SEED_KEYS", 5)
    task = small_task[0]
    batch = SeedBatch.draw(torch.tensor(task.joint_links(task.seeds)), task, 3)
    rows = torch.eye(task.entity_count)[batch.entities]
    near = batch._near(rows, *batch.sides, count=2, nearest=6)
    assert len(near.unique()) <= 5 + 3
    assert near.max() >= batch.seed_count
    assert (near != torch.arange(batch.seed_count)[:, None]).all()


@pytest.mark.parametrize("seed", range(5))
def test_edge_dropping_spares_the_long_tail(small_task, seed):
    def neighbours(triples):
        return Edges.undirected(triples[:, [0, 2]], 300, "cpu").row_starts.diff()

    triples = small_task[0].source.triples
    kept = drop_edges(triples, 0.9, np.random.default_rng(seed))
    assert 0.1 * len(triples) < len(kept) < len(triples)
    assert (neighbours(kept) >= neighbours(triples).clamp(max=2)).all()
    assert len(drop_edges(triples, 0, np.random.default_rng(seed))) == len(triples)
