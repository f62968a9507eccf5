"""Sparse neighbourhoods, and the weighted sums and softmax over them that every graph layer needs."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from kgalign.data.graph import Ids, distinct_rows

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


@dataclass(frozen=True, eq=False)
class Edges:
    """A sparse matrix's pattern: distinct (row, column) pairs in row order. Row i holds the neighbours of entity i.

    >>> path = Edges.undirected(np.array([[0, 1], [1, 2]]), size=3, device="cpu")
    >>> path.mean(torch.tensor([[1.0], [10.0], [3.0]])).flatten().tolist()
    [10.0, 2.0, 10.0]
    """

    rows: Tensor
    """Each edge's row, of shape (edges,)."""
    columns: Tensor
    """Each edge's column, of shape (edges,)."""
    row_starts: Tensor
    """Where each row's edges start, and where the last row's end."""
    column_count: int
    owners: Tensor
    """The entity that each edge's row stands for. It differs from the row after `select`."""

    @classmethod
    def of(cls, pairs: Ids, shape: tuple[int, int], device: str) -> Self:
        """The edges of a matrix of this shape, from pairs (n, 2) that may repeat."""
        rows, columns = torch.as_tensor(np.ascontiguousarray(distinct_rows(pairs).T), device=device)
        return cls(rows, columns, _starts(rows, shape[0]), shape[1], rows)

    @classmethod
    def leaving(cls, triples: Ids, size: int, device: str) -> Self:
        """A row for each of `size` entities, whose columns are the positions of the `triples` that it heads."""
        numbered = np.stack([triples[:, 0], np.arange(len(triples))], axis=1)
        return cls.of(numbered, (size, len(triples)), device)

    @classmethod
    def merging(cls, pairs: Ids, shape: tuple[int, int], device: str) -> tuple[Self, Tensor]:
        """The edges, and the one that each of `pairs` became."""
        places = np.unique(pairs[:, 0] * shape[1] + pairs[:, 1], return_inverse=True)[1]
        return cls.of(pairs, shape, device), torch.as_tensor(places, device=device)

    def summed(self, places: Tensor, values: Tensor) -> Tensor:
        """For each edge, the sum of the `values` whose place it is."""
        return values.new_zeros(len(self.rows), *values.shape[1:]).index_add(0, places, values)

    def select(self, rows: Tensor) -> "Edges":
        """Only these rows, in this order, so that a last layer computes no more than a loss reads."""
        counts = self.row_starts.diff()[rows]
        starts = torch.cat([counts.new_zeros(1), counts.cumsum(0)])
        new_rows = torch.repeat_interleave(counts)  # the one wait for a GPU: the edge count sizes all that follows
        places = torch.arange(len(new_rows), device=rows.device) + (self.row_starts[rows] - starts[:-1])[new_rows]
        return Edges(new_rows, self.columns[places], starts, self.column_count, self.owners[places])

    @cached_property
    def by_column(self) -> tuple[Tensor, Tensor]:
        """The permutation that sorts the edges by column, and where each column starts in it."""
        columns, order = self.columns.sort(stable=True)
        return order, _starts(columns, self.column_count)

    @classmethod
    def undirected(cls, pairs: Ids, size: int, device: str, self_loops: bool = False) -> Self:
        """The edges of a graph of `size` entities, with each of `pairs` (n, 2) in both directions."""
        loops = np.arange(size if self_loops else 0).repeat(2).reshape(-1, 2)
        return cls.of(np.concatenate([pairs, pairs[:, ::-1], loops]), (size, size), device)

    def total(self, table: Tensor) -> Tensor:
        """Row i is the sum of table[j] over its edges."""
        return self.aggregate(table.new_ones(len(self.rows)), table)

    def mean(self, table: Tensor) -> Tensor:
        """Row i is the mean of table[j] over its edges, or zero if it has none."""
        return self.aggregate(1 / self.row_starts.diff()[self.rows], table)

    def symmetric_weights(self) -> Tensor:
        """For each edge, its entry of D^−½·A·D^−½ (Kipf and Welling, 2017)."""
        degrees = self.row_starts.diff()
        return (degrees[self.rows] * degrees[self.columns]).rsqrt()

    def softmax(self, logits: Tensor) -> Tensor:
        """The softmax of `logits` (edges,) over the edges of each row."""
        zeros = logits.new_zeros(len(self.row_starts) - 1)
        largest = zeros.scatter_reduce(0, self.rows, logits.detach(), "amax", include_self=False)
        powers = (logits - largest[self.rows]).exp()
        return powers / zeros.index_add(0, self.rows, powers).index_select(0, self.rows)

    def end_sums(self, scores: Tensor) -> Tensor:
        """s_i + s′_j for each edge (i, j), from the two columns of `scores`."""
        return scores[:, 0].index_select(0, self.owners) + scores[:, 1].index_select(0, self.columns)

    def aggregate(self, weights: Tensor, table: Tensor) -> Tensor:
        """The sparse product: row i is Σ_j weight(i, j)·table[j].

        `weights` has shape (edges,) and `table` (columns, d). No row is copied for each edge, in either pass.
        """
        return _WeightedSums.apply(self, weights, table)

    def products(self, left: Tensor, right: Tensor) -> Tensor:
        """left[i]·right[j] for each edge (i, j), of shape (edges,), likewise without a copy."""
        return _Products.apply(self, left, right)


def _starts(ordered: Tensor, count: int) -> Tensor:
    """Where each of `count` ids starts. `bincount` would make the host wait for a GPU."""
    return torch.searchsorted(ordered, torch.arange(count + 1, device=ordered.device))


def _bag(table: Tensor, ids: Tensor, starts: Tensor, weights: Tensor) -> Tensor:
    # Detached, since torch's fast kernel serves only tables that need no gradient.
    return embedding_bag(
        ids, table.detach(), starts, mode="sum", per_sample_weights=weights.detach(), include_last_offset=True
    )


def _bag_by_column(edges: Edges, weights: Tensor, table: Tensor) -> Tensor:
    order, starts = edges.by_column
    return _bag(table, edges.rows[order], starts, weights[order])


def _products(edges: Edges, left: Tensor, right: Tensor) -> Tensor:
    parts = edges.row_starts, edges.columns, left.new_zeros(len(edges.rows))
    pattern = torch.sparse_csr_tensor(*parts, (len(left), len(right)), device=left.device, check_invariants=False)
    return torch.sparse.sampled_addmm(pattern, left, right.T, beta=0).values()


class _WeightedSums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: Edges, weights: Tensor, table: Tensor) -> Tensor:
        ctx.edges = edges
        ctx.save_for_backward(weights, table)
        return _bag(table, edges.columns, edges.row_starts, weights)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[None, Tensor | None, Tensor]:
        grad = upstream[0].contiguous()
        edges = ctx.edges
        (weights, table) = ctx.saved_tensors
        for_weights = _products(edges, grad, table) if ctx.needs_input_grad[1] else None
        return None, for_weights, _bag_by_column(edges, weights, grad)


class _Products(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: Edges, left: Tensor, right: Tensor) -> Tensor:
        ctx.edges = edges
        ctx.save_for_backward(left, right)
        return _products(edges, left, right)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[None, Tensor, Tensor]:
        grad = upstream[0].contiguous()
        edges = ctx.edges
        (left, right) = ctx.saved_tensors
        return None, _bag(right, edges.columns, edges.row_starts, grad), _bag_by_column(edges, grad, left)
