"""The unit Poincaré ball. Points are the last axis."""

import torch
from torch import Tensor

from kgalign.matching.search import EmbeddingScorer

RIM = 1 - 1e-5  # the largest norm; single precision cannot go much nearer to 1


def _norms(points: Tensor) -> Tensor:
    return torch.linalg.vector_norm(points, dim=-1, keepdim=True).clamp(min=1e-10)


def exp(vectors: Tensor) -> Tensor:
    """The exponential map at the origin: tanh(‖v‖)·v/‖v‖."""
    norms = _norms(vectors)
    return vectors * (norms.tanh().clamp(max=RIM) / norms)


def log(points: Tensor) -> Tensor:
    """Its inverse: artanh(‖x‖)·x/‖x‖."""
    norms = _norms(points)
    return points * (norms.clamp(max=RIM).atanh() / norms)


def add(first: Tensor, second: Tensor) -> Tensor:
    """The Möbius sum, which does not commute."""
    xx = _norms(first).square()
    yy = _norms(second).square()
    xy = (first * second).sum(dim=-1, keepdim=True)
    below = (1 + 2 * xy + xx * yy).clamp(min=1e-10)
    total = torch.addcmul(first * ((1 + 2 * xy + yy) / below), second, (1 - xx) / below)
    return total * (RIM / _norms(total)).clamp(max=1)


def _arcosh(squared_gaps: Tensor, first_room: Tensor, second_room: Tensor) -> Tensor:
    # arcosh(1 + 2x²) = 2·arsinh(x), which keeps its digits near 0.
    return 2 * (squared_gaps / (first_room * second_room)).clamp(min=1e-12).sqrt().asinh()


def distance(first: Tensor, second: Tensor) -> Tensor:
    """arcosh(1 + 2‖x − y‖²/((1 − ‖x‖²)(1 − ‖y‖²)))."""
    rooms = (1 - _norms(points).square() for points in (first, second))
    return _arcosh(_norms(first - second).square(), *rooms).squeeze(-1)


class BallScorer(EmbeddingScorer):
    """Scores by the negated distance in the ball."""

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        xx = _norms(queries).square()
        yy = _norms(keys).square().mT
        return -_arcosh(xx + yy - 2 * queries @ keys.mT, 1 - xx, 1 - yy)
