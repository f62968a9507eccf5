"""Embedding tables that carry their own optimiser.

A step reads rows as fresh leaves, calls `backward` on a loss, then calls `update`.
"""

from typing import Any

import torch
from torch import Tensor


class Table:
    def __init__(self, weight: Tensor, cubic_penalty: float = 0.0) -> None:
        self.weight, self.cubic_penalty = weight, cubic_penalty
        self._reads: list[tuple[Tensor, Tensor]] = []

    def read(self, ids: Tensor) -> Tensor:
        flat = ids.flatten()
        # A leaf of the final shape: through a view, two leaves of one sum would share their gradient's memory.
        rows = self.weight.index_select(0, flat).view(*ids.shape, -1).requires_grad_()
        self._reads.append((flat, rows))
        return rows

    @torch.no_grad()
    def update(self, rate: float) -> None:
        used = [(ids, rows, rows.grad) for ids, rows in self._reads if rows.grad is not None]
        self._apply([(ids, rows.flatten(0, -2), gradient.flatten(0, -2)) for ids, rows, gradient in used], rate)
        self._reads.clear()

    def state_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, value in Table.state_dict(self).items():
            value.copy_(state[name])

    def _apply(self, reads: list[tuple[Tensor, Tensor, Tensor]], rate: float) -> None:
        raise NotImplementedError

    def _penalised(self, gradient: Tensor, rows: Tensor) -> Tensor:
        """Add the gradient of λ·Σ|x|³."""
        return gradient.addcmul(rows, rows.abs(), value=3 * self.cubic_penalty) if self.cubic_penalty else gradient


class RowRmsTable(Table):
    """Touches only the rows that were read, with one running mean square a row and no momentum."""

    DECAY = 0.99
    # Gradients that agree would move a row read c times by √c rates, and throw the anchor relation off its course.
    LONGEST_STEP = 4  # rates

    def __init__(self, weight: Tensor, cubic_penalty: float = 0.0) -> None:
        super().__init__(weight, cubic_penalty)
        # Per row: the running mean square, its bias correction, and two sums over the batch in hand.
        self._mean_square, self._mass, self._squares, self._counts = weight.new_zeros(4, len(weight))

    def _apply(self, reads: list[tuple[Tensor, Tensor, Tensor]], rate: float) -> None:
        ids = torch.cat([part for part, _, _ in reads])
        gradients = [self._penalised(gradient, rows) for _, rows, gradient in reads]
        squares = torch.cat([torch.linalg.vector_norm(g, dim=1) for g in gradients]).square_()
        counts = self._counts.index_fill_(0, ids, 0).index_add_(0, ids, torch.ones_like(squares))[ids]
        squares = self._squares.index_fill_(0, ids, 0).index_add_(0, ids, squares)[ids]
        # A row that occurs twice is written twice with the same value.
        mean_square = self._mean_square[ids].lerp_(squares / (counts * self.weight.shape[1]), 1 - self.DECAY)
        mass = self._mass[ids] * self.DECAY + (1 - self.DECAY)
        self._mean_square[ids], self._mass[ids] = mean_square, mass
        crowding = torch.maximum(counts, (counts / self.LONGEST_STEP).square())
        steps = -rate * (mean_square / mass * crowding + 1e-30).rsqrt_()
        sizes = [len(gradient) for gradient in gradients]
        for part, gradient, step in zip(ids.split(sizes), gradients, steps.split(sizes), strict=True):
            self.weight.index_add_(0, part, gradient.mul_(step[:, None]))


class RowAdamTable(Table):
    """Adam's step sizes, at the cost of the rows read."""

    DECAY = 0.999
    LONGEST_STEP = 4

    def __init__(self, weight: Tensor, cubic_penalty: float = 0.0) -> None:
        super().__init__(weight, cubic_penalty)
        self._mean_square, self._mass = weight.new_zeros(len(weight)), weight.new_zeros(())

    def _apply(self, reads: list[tuple[Tensor, Tensor, Tensor]], rate: float) -> None:
        ids = torch.cat([part for part, _, _ in reads])
        gradients = [self._penalised(gradient, rows) for _, rows, gradient in reads]
        squares = torch.cat([torch.linalg.vector_norm(g, dim=1) for g in gradients]).square_()
        self._mean_square.mul_(self.DECAY).index_add_(0, ids, squares, alpha=(1 - self.DECAY) / self.weight.shape[1])
        self._mass.mul_(self.DECAY).add_(1 - self.DECAY)
        counts = torch.zeros_like(self._mean_square).index_add_(0, ids, torch.ones_like(squares))[ids]
        crowding = (counts / self.LONGEST_STEP**2).clamp_(min=1)
        steps = -rate * (self._mean_square[ids] / self._mass * crowding + 1e-30).rsqrt_()
        sizes = [len(gradient) for gradient in gradients]
        for part, gradient, step in zip(ids.split(sizes), gradients, steps.split(sizes), strict=True):
            self.weight.index_add_(0, part, gradient.mul_(step[:, None]))


class AdamTable(Table):
    """Dense Adam, as in the original programs: every row moves at every step."""

    def __init__(self, weight: Tensor, cubic_penalty: float = 0.0) -> None:
        super().__init__(weight, cubic_penalty)
        self._adam = torch.optim.Adam([weight], fused=True)
        self._gradient = torch.zeros_like(weight)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"adam": self._adam.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._adam.load_state_dict(state["adam"])

    def _apply(self, reads: list[tuple[Tensor, Tensor, Tensor]], rate: float) -> None:
        self._gradient.zero_()
        for ids, _, gradient in reads:
            self._gradient.index_add_(0, ids, gradient)
        self.weight.grad = self._penalised(self._gradient, self.weight)
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
