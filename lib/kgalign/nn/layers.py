"""Small layers that the graph encoders share."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm, leaky_relu

from kgalign.nn.edges import Edges


def xavier(heights: list[int], width: int) -> nn.Parameter:
    """Xavier-uniform tables, one below the other."""
    return nn.Parameter(torch.cat([nn.init.xavier_uniform_(torch.empty(height, width)) for height in heights]))


def truncated_normal(height: int, width: int, deviation: float) -> nn.Parameter:
    """A table of normal draws, each within two deviations of 0."""
    return nn.Parameter(deviation * nn.init.trunc_normal_(torch.empty(height, width)))


def orthogonal(width: int) -> nn.Parameter:
    """A random orthogonal matrix."""
    return nn.Parameter(nn.init.orthogonal_(torch.empty(width, width)))


def standardised(rows: Tensor) -> Tensor:
    """Batch normalisation before its scale and shift, with TensorFlow's ε."""
    return batch_norm(rows, None, None, training=True, eps=1e-3)


class Affine(nn.Module):
    """A learned scale and shift."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(width))
        self.shift = nn.Parameter(torch.zeros(width))

    def forward(self, rows: Tensor) -> Tensor:
        return torch.addcmul(self.shift, rows, self.scale)

    def then(self, rows: Tensor, matrix: Tensor) -> Tensor:
        """`self(rows) @ matrix`, with the scale and shift moved into the small matrix."""
        return torch.addmm(self.shift @ matrix, rows, self.scale[:, None] * matrix)


class Dropout(nn.Module):
    """Dropout from one random byte an entry, which is many times faster on a CPU than torch's own."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.threshold = min(round(256 * rate), 255)

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.threshold):
            return values
        words = torch.empty(-(-values.numel() // 8), dtype=torch.int64, device=values.device)
        noise = words.random_(-(2**63), None).view(torch.uint8)[: values.numel()].view(values.shape)
        return values * noise.ge_(self.threshold).to(values.dtype).mul_(256 / (256 - self.threshold))


class _Normalise(torch.autograd.Function):
    """Autograd's own chain for this makes three times as many passes over the rows."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        norms = torch.linalg.vector_norm(rows, dim=1, keepdim=True)
        inverse = torch.where(norms > 0, 1 / norms, 0)
        result = rows * inverse
        ctx.save_for_backward(result, inverse)
        return result

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Tensor:
        (grad,) = upstream
        (result, inverse) = ctx.saved_tensors
        work = grad * result
        along = work.sum(dim=1, keepdim=True)
        return torch.addcmul(grad, result, along, value=-1, out=work).mul_(inverse)


def normalise(rows: Tensor) -> Tensor:
    """Rows (n, d) scaled to length 1. A zero row stays zero."""
    return _Normalise.apply(rows)


def attend(edges: Edges, rows: Tensor, vectors: Tensor) -> Tensor:
    """One layer of graph attention (Veličković et al., 2018; GAEA's neighbourhood aggregator).

        h′_i = Σ_j α_ij·h_j,    α_ij = softmax over the neighbours j of LeakyReLU(a·h_i + a′·h_j)

    Args:
        edges: The neighbours of the m entities to compute.
        rows: h of all entities, of shape (n, d).
        vectors: a and a′, of shape (2, d).

    Returns:
        h′, of shape (m, d).
    """
    logits = leaky_relu(edges.end_sums(rows @ vectors.T), 0.2)
    attention = edges.softmax(logits)
    return edges.aggregate(attention, rows)


class DepthAttention(nn.Module):
    """GAEA's multi-range fusion: attention among an entity's outputs at each depth.

        h = mean of the rows of softmax(H·W_q·(H·W_k)ᵀ/√d)·H

    H (depths, d) stacks one entity's outputs. The layer takes a list with one tensor (n, d) a depth, and gives (n, d).
    """

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.dropout = Dropout(dropout)
        for layer in (self.query, self.key):
            nn.init.normal_(layer.weight, std=width**-0.5)

    def forward(self, depths: list[Tensor]) -> Tensor:
        # A softmax ignores what its logits share, so the first key is subtracted from the others. With the two
        # maps multiplied beforehand, two depths need one product with the rows where the formula has four.
        joined = self.key.weight.T @ self.query.weight
        bias = self.key.weight.T @ self.query.bias
        logits = [depths[0].new_zeros(len(depths[0]), len(depths))]
        for key in (depth - depths[0] for depth in depths[1:]):
            mapped = key @ joined
            logits.append(torch.stack([(depth * mapped).sum(1) for depth in depths], 1) + (key @ bias)[:, None])
        shares = self.dropout((torch.stack(logits, dim=2) / len(bias) ** 0.5).softmax(dim=2)).mean(dim=1)
        fused = depths[0] * shares[:, :1]
        for place, depth in enumerate(depths[1:], 1):
            fused = torch.addcmul(fused, depth, shares[:, place, None])
        return fused
