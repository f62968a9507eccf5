"""Embedding tables that carry their own optimiser, so that a step can cost no more than the rows that it reads."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

LONGEST_STEP = 4  # in learning rates; longer ones throw a much-read row, such as the anchor relation, off its course


class Read(NamedTuple):
    """Rows that a step has read: their ids (n,), their values (n, d) and their gradient (n, d)."""

    ids: Tensor
    rows: Tensor
    gradient: Tensor


class Embedding:
    """A table of rows. A training step calls `read`, then `backward` on a loss of those rows, then `update`.

    Args:
        weight: The first values, of shape (rows, d).
        cubic_penalty: λ of the regulariser λ·Σ|x|³ (Lacroix et al., 2018).
    """

    def __init__(self, weight: Tensor, cubic_penalty: float = 0.0) -> None:
        self.weight = weight
        self.cubic_penalty = cubic_penalty
        self._leaves: list[tuple[Tensor, Tensor]] = []

    def read(self, ids: Tensor) -> Tensor:
        """The rows of `ids` (...), of shape (..., d), ready to take a gradient."""
        flat = ids.flatten()
        # A leaf of the final shape: through a view, two leaves of one sum would share their gradient's memory.
        rows = self.weight.index_select(0, flat).view(*ids.shape, -1).requires_grad_()
        self._leaves.append((flat, rows))
        return rows

    @torch.no_grad()
    def update(self, rate: float) -> None:
        """Take one step down the gradients of all that was read since the last step."""
        reads = [
            Read(ids, rows.flatten(0, -2), rows.grad.flatten(0, -2))
            for ids, rows in self._leaves
            if rows.grad is not None
        ]
        self._apply(reads, rate)
        self._leaves.clear()

    def state_dict(self) -> dict[str, Any]:
        """The weights and the optimiser's state, for a checkpoint."""
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go back to what `state_dict` returned."""
        for name, value in Embedding.state_dict(self).items():
            value.copy_(state[name])

    def _apply(self, reads: list[Read], rate: float) -> None:
        raise NotImplementedError

    def _penalised(self, gradient: Tensor, rows: Tensor) -> Tensor:
        return gradient.addcmul(rows, rows.abs(), value=3 * self.cubic_penalty) if self.cubic_penalty else gradient


class RowEmbedding(Embedding):
    """Moves only the rows that were read, by x ← x − rate·g/√v, with one v a row and no momentum."""

    def _apply(self, reads: list[Read], rate: float) -> None:
        ids = torch.cat([read.ids for read in reads])
        gradients = [self._penalised(read.gradient, read.rows) for read in reads]
        squares = torch.cat([torch.linalg.vector_norm(gradient, dim=1) for gradient in gradients]).square_()
        steps = -rate * (self._second_moments(ids, squares) + 1e-30).rsqrt_()
        sizes = [len(gradient) for gradient in gradients]
        for read, gradient, step in zip(reads, gradients, steps.split(sizes), strict=True):
            self.weight.index_add_(0, read.ids, gradient.mul_(step[:, None]))

    def _second_moments(self, ids: Tensor, squares: Tensor) -> Tensor:
        """v for each read of a row, given the squared length of that read's gradient. All have shape (n,)."""
        raise NotImplementedError


class RowRmsEmbedding(RowEmbedding):
    """RMSprop by rows: v is a running mean over the steps that read the row, so all rows move about equally far."""

    DECAY = 0.99

    def __init__(self, weight: Tensor, cubic_penalty: float = 0.0) -> None:
        super().__init__(weight, cubic_penalty)
        # Per row: the running mean square, its bias correction, and two sums over the batch in hand.
        self._mean_square, self._mass, self._squares, self._counts = weight.new_zeros(4, len(weight))

    def _second_moments(self, ids: Tensor, squares: Tensor) -> Tensor:
        counts = self._counts.index_fill_(0, ids, 0).index_add_(0, ids, torch.ones_like(squares))[ids]
        squares = self._squares.index_fill_(0, ids, 0).index_add_(0, ids, squares)[ids]
        mean_square = self._mean_square[ids].lerp_(squares / (counts * self.weight.shape[1]), 1 - self.DECAY)
        mass = self._mass[ids] * self.DECAY + (1 - self.DECAY)
        self._mean_square[ids] = mean_square  # a row that occurs twice is written twice with the same value
        self._mass[ids] = mass
        crowding = torch.maximum(counts, (counts / LONGEST_STEP).square())
        return mean_square / mass * crowding


class RowAdamEmbedding(RowEmbedding):
    """Adam's step sizes by rows: v is a running mean over all steps, and decays while the row is not read.

    As under dense Adam, a rarely read row takes longer steps. Adam spreads such a step over the next ones, through
    its momentum; here it is taken at once.
    """

    DECAY = 0.999

    def __init__(self, weight: Tensor, cubic_penalty: float = 0.0) -> None:
        super().__init__(weight, cubic_penalty)
        self._mean_square = weight.new_zeros(len(weight))
        self._mass = weight.new_zeros(())  # the bias correction

    def _second_moments(self, ids: Tensor, squares: Tensor) -> Tensor:
        self._mean_square.mul_(self.DECAY).index_add_(0, ids, squares, alpha=(1 - self.DECAY) / self.weight.shape[1])
        self._mass.mul_(self.DECAY).add_(1 - self.DECAY)
        counts = torch.zeros_like(self._mean_square).index_add_(0, ids, torch.ones_like(squares))[ids]
        crowding = (counts / LONGEST_STEP**2).clamp_(min=1)
        return self._mean_square[ids] / self._mass * crowding


class AdamEmbedding(Embedding):
    """Dense Adam (Kingma and Ba, 2015), as in the original programs: every row moves at every step."""

    def __init__(self, weight: Tensor, cubic_penalty: float = 0.0) -> None:
        super().__init__(weight, cubic_penalty)
        self._adam = torch.optim.Adam([weight], fused=True)
        self._gradient = torch.zeros_like(weight)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"adam": self._adam.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._adam.load_state_dict(state["adam"])

    def _apply(self, reads: list[Read], rate: float) -> None:
        self._gradient.zero_()
        for read in reads:
            self._gradient.index_add_(0, read.ids, read.gradient)
        self.weight.grad = self._penalised(self._gradient, self.weight)
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
