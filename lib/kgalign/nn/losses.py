"""The losses that methods share."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from kgalign.matching.products import inner_products

BITS = math.log2(math.e)  # in a nat
TILE = 1024  # rows and columns of logits held at once: few enough to stay in a processor's cache


def self_adversarial_loss(
    true: Tensor, negative: Tensor, excluded: Tensor, temperature: float, weight: float = 1.0
) -> Tensor:
    """The self-adversarial loss of each triple (Sun et al., 2019; RpAlign, formula 6).

        L = −log σ(s) − weight·Σ_i p_i·log σ(−s′_i),    p = softmax(α·s′)

    p is held constant, so a negative that scores higher weighs more.

    Args:
        true: The scores s of the true triples, of shape (...).
        negative: The scores s′ of their negatives, of shape (..., n).
        excluded: Which negatives do not count, of shape (..., n).
        temperature: α.
        weight: Of the negatives' term.
    """
    logits = (temperature * negative.detach()).add_(excluded, alpha=-1e9)
    p = logits.softmax(dim=-1).mul_(~excluded)
    return -logsigmoid(true) - weight * (p * logsigmoid(-negative)).sum(dim=-1)


def squared_distances(queries: Tensor, rows: Tensor, others: Tensor) -> Tensor:
    """‖queries[i] − rows[others[i, j]]‖², of shape (n, k), from `queries` (n, d), `rows` (m, d) and `others` (n, k)."""
    return _SquaredDistances.apply(queries, rows, others)


class _SquaredDistances(torch.autograd.Function):
    """Keeps one copy of the differences, where autograd would pass over five."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, rows: Tensor, others: Tensor) -> Tensor:
        gaps = rows.index_select(0, others.flatten()).unflatten(0, others.shape)
        gaps -= queries[:, None]
        ctx.gaps = gaps
        ctx.others = others.flatten()
        ctx.shape = rows.shape
        return torch.linalg.vector_norm(gaps, dim=2).square_()

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        pulls = ctx.gaps.mul_(2 * upstream[0][..., None])
        del ctx.gaps  # spent, so a second backward pass must fail
        for_queries = pulls.sum(dim=1).neg_()
        for_rows = pulls.new_zeros(ctx.shape).index_add_(0, ctx.others, pulls.flatten(0, 1))
        return for_queries, for_rows, None


def margin_loss(true: Tensor, negative: Tensor, margin: float) -> Tensor:
    """The margin ranking loss, summed (GAEA's alignment loss L_a).

        L = Σ_i Σ_j max(0, δ_i + margin − δ′_ij)

    Args:
        true: The distances δ of the true pairs, of shape (n, 1).
        negative: The distances δ′ of their negatives, of shape (n, k).
        margin: By how much a negative should be further away.

    >>> margin_loss(torch.tensor([[0.5]]), torch.tensor([[1.0, 2.0]]), margin=1.0).item()
    0.5
    """
    return (true + margin - negative).relu().sum()


def two_limit_loss(true: Tensor, negative: Tensor, limits: tuple[float, float], weight: float) -> Tensor:
    """BootEA's limit-based loss (Sun et al., 2018), on distances δ of true pairs and δ′ of negatives, of any shapes.

    L = Σ max(0, δ − low) + weight·Σ max(0, high − δ′),    (low, high) = limits
    """
    return (true - limits[0]).relu().sum() + weight * (limits[1] - negative).relu().sum()


def contrastive_loss(first: Tensor, second: Tensor) -> Tensor:
    """GAEA's contrastive loss L_c between two views, x and y, each of shape (n, d).

        L = −1/(2n)·Σ_i [log softmax_j(x_i·y_j)_i + log softmax_j(y_i·x_j)_i]

    It is the cross-entropy of finding each entity of one view among the entities of the other.
    """
    return _MeanNormaliser.apply(first, second) - (first * second).sum(dim=1).mean()


class _MeanNormaliser(torch.autograd.Function):
    """The mean log-sum-exp over the rows and the columns of first·secondᵀ, holding one square tile of it at a time.

    It works in base 2, since torch's `exp2` is three times as fast as its `exp` on a CPU.
    """

    @staticmethod
    def forward(ctx: Any, first: Tensor, second: Tensor) -> Tensor:
        by_row = first.new_full((len(first),), -math.inf)
        by_column = second.new_full((len(second),), -math.inf)
        for rows, columns, logits in _tiles(first, second):
            by_row[rows] = torch.logaddexp2(by_row[rows], _log2_sum(logits, dim=1))
            by_column[columns] = torch.logaddexp2(by_column[columns], _log2_sum(logits, dim=0))
        ctx.save_for_backward(first, second, by_row, by_column)
        return (by_row.mean() + by_column.mean()) / (2 * BITS)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, Tensor]:
        first, second, by_row, by_column = ctx.saved_tensors
        for_first = torch.zeros_like(first)
        for_second = torch.zeros_like(second)
        for rows, columns, logits in _tiles(first, second):
            shares = (logits - by_row[rows, None]).exp2_()
            shares += logits.sub_(by_column[columns]).exp2_()
            for_first[rows] += inner_products(shares, second[columns].T)
            for_second[columns] += inner_products(shares.T, first[rows].T)
        scale = upstream[0] / (2 * len(first))
        return scale * for_first, scale * for_second


def _tiles(first: Tensor, second: Tensor) -> Iterator[tuple[slice, slice, Tensor]]:
    """Each tile of first·secondᵀ in bits, after its rows and its columns."""
    in_bits = first * BITS
    for row, column in product(range(0, len(first), TILE), range(0, len(second), TILE)):
        rows = slice(row, row + TILE)
        columns = slice(column, column + TILE)
        yield rows, columns, inner_products(in_bits[rows], second[columns])


def _log2_sum(logits: Tensor, dim: int) -> Tensor:
    """log₂ Σ 2^x along one dimension."""
    largest = logits.amax(dim=dim)
    return largest + (logits - largest.unsqueeze(dim)).exp2_().sum(dim=dim).log2_()


def normalised_hard_loss(gaps: Tensor, sharpness: float) -> Tensor:
    """Dual-AMN's loss (Mao et al., 2021), on triplet gaps x of shape (n, k).

        L = mean_i log Σ_j exp(λ·(x_ij − μ_i)/σ_i)

    Each row's mean μ and deviation σ are held constant. λ is `sharpness`.
    """
    deviations, means = torch.std_mean(gaps.detach(), dim=1, keepdim=True)
    scales = sharpness / deviations.clamp(min=1e-6)
    return ((gaps * scales).logsumexp(dim=1, keepdim=True) - means * scales).mean()
