import math
from functools import partial

import numpy as np
import pytest
import torch

from kgalign.nn import interactions
from kgalign.nn.embeddings import AdamEmbedding, RowRmsEmbedding
from kgalign.nn.losses import self_adversarial_loss
from kgalign.nn.triple_training import TripleFilter, TripleModel, draw_batches, subsampling_weights

MODULUS = torch.tensor([[0.3]])


def as_complex(rows):
    return torch.complex(rows[..., 0::2], rows[..., 1::2])


PLAIN = {
    interactions.SquaredPRotatE: lambda h, r, t: 3 - 2 * 3 / 4 * (1 - torch.cos(h + r - t)).sum(-1),
    interactions.PRotatE: lambda h, r, t: 3 - 0.3 * torch.sin((h + r - t) * math.pi / 0.5).abs().sum(-1),
    interactions.TransE: lambda h, r, t: 3 - (h + r - t).abs().sum(-1),
    interactions.SquaredTransE: lambda h, r, t: 3 - (h + r - t).square().sum(-1),
    interactions.DistMult: lambda h, r, t: (h * r * t).sum(-1),
    interactions.ComplEx: lambda h, r, t: (as_complex(h) * as_complex(r) * as_complex(t).conj()).real.sum(-1),
}


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize("kind", PLAIN)
def test_scores_gradients_and_search_agree_with_the_plain_formula(kind, backward):
    interaction = kind(width=4, margin=3.0, spread=0.5)
    given, relation, other = inputs = [interaction.initial(5).requires_grad_() for _ in range(3)]
    head, tail = (other[None], given[:, None]) if backward else (given[:, None], other[None])
    plain, queries = PLAIN[kind](head, relation[:, None], tail), interaction.query(given, relation, backward)
    fast, mix = interaction.compare(queries[None], other[None], MODULUS)[0], torch.randn(5, 5)
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(*(torch.autograd.grad((found * mix).sum(), inputs) for found in (fast, plain)))
    ranking = interaction.search(queries.detach(), other.detach(), MODULUS).top_k(np.arange(5), np.arange(5), 5)
    assert ranking.scores == pytest.approx(plain.detach().sort(descending=True).values.numpy(), abs=1e-5)


def test_self_adversarial_loss_of_a_hand_worked_case():
    false = torch.tensor([[0.0, math.log(3), 50.0]], requires_grad=True)
    loss = self_adversarial_loss(torch.zeros(1), false, torch.tensor([[False, False, True]]), 1.0)
    assert loss.item() == pytest.approx(math.log(2) + math.log(2) / 4 + 3 * math.log(4) / 4)
    loss.backward()  # p is held constant, so the gradient is p·σ(s′)
    assert false.grad[0].tolist() == pytest.approx([1 / 4 * 1 / 2, 3 / 4 * 3 / 4, 0])


def test_subsampling_weights_of_a_hand_worked_case():
    weights = subsampling_weights(np.array([[0, 0, 1], [0, 0, 2], [3, 1, 2]]))
    assert weights == pytest.approx(np.array([9, 9, 8]) ** -0.5)


def test_triples_are_drawn_in_proportion_to_their_weights():
    triples = np.arange(9).reshape(3, 3)
    drawn = torch.cat(list(draw_batches(triples, np.array([1.0, 2.0, 5.0]), 10, 8, np.random.default_rng(0), "cpu")))
    assert drawn[:, 0].bincount()[::3].tolist() == [10, 20, 50]


def test_a_row_update_touches_only_the_rows_read():
    table = RowRmsEmbedding(torch.zeros(3, 2))
    (table.read(torch.tensor([0, 0, 2])) * torch.tensor([[3.0, 4.0], [3.0, 4.0], [0.0, -7.0]])).sum().backward()
    table.update(0.1)
    twice = -0.1 * torch.tensor([6.0, 8.0]) / math.sqrt(12.5 * 2)
    torch.testing.assert_close(table.weight, torch.stack([twice, torch.zeros(2), torch.tensor([0, 0.1 * 2**0.5])]))


def test_tables_that_share_one_gradient_both_descend():
    first, second = RowRmsEmbedding(torch.zeros(1, 2)), RowRmsEmbedding(torch.zeros(1, 2))
    ids = torch.zeros(1, 1, dtype=torch.int64)
    ((first.read(ids) + second.read(ids)) * torch.ones(2)).sum().backward()
    for table in (first, second):
        table.update(0.1)
        torch.testing.assert_close(table.weight, torch.full((1, 2), -0.1))


def test_the_adam_table_is_torchs_adam_with_the_cubic_penalty():
    plain = torch.randn(4, 3).requires_grad_()
    table, adam = AdamEmbedding(plain.detach().clone(), 0.1), torch.optim.Adam([plain], 0.01)
    for ids in torch.randint(4, (5, 2)):
        table.read(ids).square().sum().backward()
        table.update(0.01)
        adam.zero_grad()
        (plain[ids].square().sum() + 0.1 * plain.abs().pow(3).sum()).backward()
        adam.step()
    torch.testing.assert_close(table.weight, plain.detach())


@pytest.mark.parametrize(("backward", "known"), [(False, [0, 0, 2]), (True, [2, 0, 1])])
def test_a_negative_that_is_a_training_triple_is_left_alone(backward, known):
    interaction = interactions.SquaredPRotatE(4, 3.0, 1.0)
    before = interaction.initial(4)
    model = TripleModel(
        interaction,
        RowRmsEmbedding(before.clone()),
        RowRmsEmbedding(interaction.initial(1)),
        None,
        partial(self_adversarial_loss, temperature=1),
    )
    filter_ = TripleFilter.of(np.array([[0, 0, 1], known]), 4, "cpu")
    model.step(torch.tensor([[[0, 0, 1]]]), torch.tensor([[2, 3]]), backward, 0.1, filter_)
    assert (model.entities.weight != before).any(dim=1).tolist() == [True, True, False, True]
