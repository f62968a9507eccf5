"""How far the edges of two entities agree, given the embeddings."""

import numpy as np
import torch
from torch import Tensor

from kgalign.data.graph import Task
from kgalign.data.triples import functionality, with_inverses
from kgalign.matching.search import BLOCK_CELLS
from kgalign.methods.runtime import Runtime
from kgalign.nn.edges import Edges
from kgalign.nn.layers import normalise

LEAST_AGREEMENT = 0.4


class Reasoner:
    """IMEA's holistic reasoning: a pair is likely if its edges match, each weighed by its functionality."""

    def __init__(self, task: Task, runtime: Runtime) -> None:
        size = task.entity_count
        count = 2 * task.relation_count
        triples = with_inverses(task.joint_triples(), task.relation_count)
        _, self.relations, self.neighbours = runtime.tensor(triples.T)
        self.leaving = Edges.leaving(triples, size, runtime.device)
        self.weights = runtime.tensor(functionality(triples, 2, count).astype(np.float32))[self.relations]
        # An inverse relation's heads are the relation's tails, which count by 1/in-degree.
        self.heads = Edges.of(triples[:, [1, 0]], (count, size), runtime.device)
        degrees = runtime.tensor(
            np.stack([np.bincount(task.joint_triples()[:, end], minlength=size) for end in (0, 2)])
        )
        self.head_weights = 1 / degrees[self.heads.rows // task.relation_count, self.heads.columns]

    def agreement(self, pairs: Tensor, rows: Tensor) -> Tensor:
        """P for each pair of joint ids, from unit `rows`."""
        prototypes = normalise(self.heads.aggregate(self.head_weights, rows))
        both_ends = torch.cat([prototypes, prototypes.roll(len(prototypes) // 2, 0)], dim=1)
        alike = both_ends @ both_ends.T / 2
        degrees, order = self.leaving.row_starts.diff()[pairs].sort(dim=1)
        blocks = (
            (degrees.prod(dim=1).cumsum(0) // (BLOCK_CELLS // 8)).unique_consecutive(return_counts=True)[1].tolist()
        )
        parts = zip(pairs.gather(1, order).split(blocks), degrees.split(blocks), strict=True)
        return torch.cat([self._block(*part, rows, alike) for part in parts])

    def _block(self, pairs: Tensor, degrees: Tensor, rows: Tensor, alike: Tensor) -> Tensor:
        """The first of each pair has fewer edges, and each of those keeps its best partner."""
        own = self.leaving.select(pairs[:, 0])
        tried = self.leaving.select(pairs[own.rows, 1])
        first = own.columns[tried.rows]
        second = tried.columns
        ends = (self.neighbours[edges].split(BLOCK_CELLS // rows.shape[1]) for edges in (first, second))
        cosines = torch.cat([torch.linalg.vecdot(rows[a], rows[b]) for a, b in zip(*ends, strict=True)])
        matches = alike[self.relations[first], self.relations[second]] * cosines
        best = _reduced(matches, tried, "amax")
        weights = self.weights[own.columns] * _reduced(
            self.weights[second] * (matches == best[tried.rows]), tried, "amax"
        )
        mean = _reduced(best, own, "sum") / degrees.prod(dim=1).clamp(min=1)
        cuts = ((_reduced(best, own, "amax") + mean) / 2).clamp(min=LEAST_AGREEMENT)
        agreeing = _reduced(weights * best * (best > cuts[own.rows]), own, "sum")
        return agreeing / _reduced(weights, own, "sum").clamp(min=1e-12)


def _reduced(values: Tensor, edges: Edges, how: str) -> Tensor:
    return values.new_zeros(len(edges.row_starts) - 1).scatter_reduce_(0, edges.rows, values, how, include_self=False)
