"""The losses that methods share."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from kgalign.products import inner_products

BLOCK_CELLS = 2**22  # logits held at once: few enough to stay in a processor's cache


def self_adversarial_loss(
    true: Tensor, false: Tensor, excluded: Tensor, temperature: float, weight: float = 1.0
) -> Tensor:
    """−log σ(s) − weight·Σ p_i·log σ(−s′_i) per triple, with p = softmax(α·s′) held constant (Sun et al., 2019)."""
    weights = (temperature * false.detach()).masked_fill_(excluded, -1e9).softmax(dim=-1).masked_fill_(excluded, 0)
    return -logsigmoid(true) - weight * (weights * logsigmoid(-false)).sum(dim=-1)


def squared_distances(queries: Tensor, rows: Tensor, others: Tensor) -> Tensor:
    """‖queries[i] − rows[others[i, j]]‖², shaped like `others`."""
    return _SquaredDistances.apply(queries, rows, others)


class _SquaredDistances(torch.autograd.Function):
    """Keeps one copy of the differences, where autograd would pass over five."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, rows: Tensor, others: Tensor) -> Tensor:
        gaps = rows.index_select(0, others.flatten()).unflatten(0, others.shape)
        gaps -= queries[:, None]
        ctx.gaps, ctx.others, ctx.shape = gaps, others.flatten(), rows.shape
        return torch.linalg.vector_norm(gaps, dim=2).square_()

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        pulls = ctx.gaps.mul_(2 * upstream[0][..., None])
        del ctx.gaps  # spent, so a second backward pass must fail
        return pulls.sum(dim=1).neg_(), pulls.new_zeros(ctx.shape).index_add_(0, ctx.others, pulls.flatten(0, 1)), None


def margin_loss(true: Tensor, false: Tensor, margin: float) -> Tensor:
    """Σ [δ(a, b) + margin − δ(a, b′)]₊, from distances of shape (n, 1) and (n, k)."""
    return (true + margin - false).relu().sum()


def two_limit_loss(true: Tensor, false: Tensor, limits: tuple[float, float], weight: float) -> Tensor:
    """Σ [δ − low]₊ + weight·Σ [high − δ′]₊ (Sun et al., 2018)."""
    return (true - limits[0]).relu().sum() + weight * (limits[1] - false).relu().sum()


def contrastive_loss(first: Tensor, second: Tensor) -> Tensor:
    """The mean cross-entropy of finding row i of one view among the rows of the other, in both directions."""
    return _MeanNormaliser.apply(first, second) - (first * second).sum(dim=1).mean()


class _MeanNormaliser(torch.autograd.Function):
    """The mean log-sum-exp over the rows and the columns of first·secondᵀ, holding one block of it at a time."""

    @staticmethod
    def forward(ctx: Any, first: Tensor, second: Tensor) -> Tensor:
        ctx.block_rows = max(1, BLOCK_CELLS // len(second))
        row_parts, column_parts = [], []
        for block in first.split(ctx.block_rows):
            logits = inner_products(block, second)
            row_parts.append(logits.logsumexp(dim=1))
            column_parts.append(logits.logsumexp(dim=0))
        by_row = torch.cat(row_parts)
        by_column = torch.stack(column_parts).logsumexp(dim=0)
        ctx.save_for_backward(first, second, by_row, by_column)
        return (by_row.mean() + by_column.mean()) / 2

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, Tensor]:
        first, second, by_row, by_column = ctx.saved_tensors
        second_by_column = second.T.contiguous()
        for_first = []
        for_second = torch.zeros_like(second_by_column)
        for block, normalisers in zip(first.split(ctx.block_rows), by_row.split(ctx.block_rows), strict=True):
            logits = inner_products(block, second)
            shares = (logits - normalisers[:, None]).exp_()
            shares += logits.sub_(by_column).exp_()
            for_first.append(inner_products(shares, second_by_column))
            for_second += inner_products(block.T.contiguous(), shares.T.contiguous())
        scale = upstream[0] / (2 * len(first))
        return scale * torch.cat(for_first), scale * for_second.T


def normalised_hard_loss(gaps: Tensor, sharpness: float) -> Tensor:
    """The mean over rows of log Σ exp(λ·x), with each row standardised by constants (Mao et al., 2021)."""
    deviations, means = torch.std_mean(gaps.detach(), dim=1, keepdim=True)
    scales = sharpness / deviations.clamp(min=1e-6)
    return ((gaps * scales).logsumexp(dim=1, keepdim=True) - means * scales).mean()
