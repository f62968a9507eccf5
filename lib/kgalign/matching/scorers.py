"""What a method returns: something that lists each source's best targets."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from kgalign.data.graph import Ids
from kgalign.errors import DivergedError
from kgalign.products import inner_products

Scores = NDArray[np.floating]
BLOCK_CELLS = 2**23  # scores held at once by the search: 32 MB
ROUNDING = 1e-6  # of float32 sums, relative to the largest score


@dataclass(frozen=True, eq=False)
class Ranking:
    """Each source's best targets, best first. A short list ends in target −1 with score −inf."""

    sources: Ids  # (n,)
    targets: Ids  # (n, k)
    scores: Scores  # (n, k)
    tolerance: float = 0.0  # scores this close are tied

    @classmethod
    def of_pairs(cls, sources: Ids, rows: Ids, targets: Ids, scores: Scores, k: int, tolerance: float) -> Self:
        """The k best of loose pairs; `rows` gives each pair's position in `sources`."""
        order = np.lexsort((-scores, rows))
        rows, targets, scores = rows[order], targets[order], scores[order]
        places = np.arange(len(rows)) - np.searchsorted(rows, np.arange(len(sources)))[rows]
        kept = places < k
        ranking = cls(sources, np.full((len(sources), k), -1), np.full((len(sources), k), -np.inf), tolerance)
        ranking.targets[rows[kept], places[kept]] = targets[kept]
        ranking.scores[rows[kept], places[kept]] = scores[kept]
        return ranking

    def pairs(self, k: int | None = None) -> Ids:
        """Each source with each of its k best, as rows of source, target."""
        rows, places = np.nonzero(self.targets[:, :k] >= 0)
        return np.stack([self.sources[rows], self.targets[rows, places]], axis=1)

    def rows(self, positions: Ids) -> "Ranking":
        return Ranking(self.sources[positions], self.targets[positions], self.scores[positions], self.tolerance)

    def rescored(self, scores: Scores, tolerance: float) -> "Ranking":
        order = np.argsort(-scores, axis=1, kind="stable")
        targets, scores = np.take_along_axis(self.targets, order, axis=1), np.take_along_axis(scores, order, axis=1)
        return Ranking(self.sources, targets, scores, tolerance)


class Scorer(Protocol):
    def top_k(self, sources: Ids, targets: Ids, k: int) -> Ranking:
        """The k best of `targets` for each of `sources`. Higher is better."""

    def reversed(self) -> "Scorer":
        """The same scores, asked from the target's side."""


@dataclass(frozen=True, eq=False)
class EmbeddingScorer:
    """Scores `offset + scale · similarity(source row, target row)` by a blockwise search."""

    source: Tensor
    target: Tensor
    similarity: Literal["dot", "l1", "sine"] = "dot"  # x·y, −Σ|x − y| or −Σ|sin(x − y)|
    scale: float = 1.0
    offset: float = 0.0
    notes: dict[str, Tensor] = field(default_factory=dict)  # what else a method wants to show

    @classmethod
    def cosine(cls, source: Tensor, target: Tensor) -> Self:
        return cls(normalize(source.detach()), normalize(target.detach()))

    def reversed(self) -> Self:
        return replace(self, source=self.target, target=self.source)

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Similarities of all `queries` with all `keys`, before the scale and offset; batches may lead."""
        if self.similarity == "dot":
            return inner_products(queries, keys) if queries.ndim == 2 else queries @ keys.mT
        if self.similarity == "l1":
            return -torch.cdist(queries, keys, p=1)
        return -(queries.unsqueeze(-2) - keys.unsqueeze(-3)).sin_().abs_().sum(dim=-1)

    def pair_scores(self, pairs: Ids) -> Scores:
        found = self.scores(self.source[pairs[:, 0], None], self.target[pairs[:, 1], None])
        return self.offset + self.scale * found.flatten().double().cpu().numpy()

    @torch.no_grad()
    def top_k(self, sources: Ids, targets: Ids, k: int) -> Ranking:
        queries, keys = self.source[sources], self.target[targets]
        if not (queries.sum() + keys.sum()).isfinite():
            raise DivergedError("The embeddings hold NaN or infinity. Try a lower learning rate.")
        cells_per_query = keys.numel() if self.similarity == "sine" else len(keys)
        rows = max(1, BLOCK_CELLS // max(1, cells_per_query))
        blocks = [self.scores(block, keys).topk(min(k, len(keys))) for block in queries.split(rows)]
        values, places = (torch.cat(parts).cpu().numpy() for parts in zip(*blocks, strict=True))
        scaled = self.scale * values.astype(np.float64)
        return Ranking(sources, targets[places], self.offset + scaled, ROUNDING * np.abs(scaled).max(initial=0))


@dataclass(frozen=True, eq=False)
class ListScorer:
    """Answers from scored pairs that it already has. Any other pair is tied for last place."""

    pairs: Ids  # (n, 2) distinct rows of source, target
    scores: Scores
    tolerance: float = 0.0
    probabilities: bool = False  # whether a score is the chance that its pair is right

    @classmethod
    def of_ranking(cls, ranking: Ranking) -> "ListScorer":
        return ListScorer(ranking.pairs(), ranking.scores[ranking.targets >= 0], ranking.tolerance)

    def reversed(self) -> "ListScorer":
        return ListScorer(self.pairs[:, ::-1], self.scores, self.tolerance, self.probabilities)

    @cached_property
    def _longest_list(self) -> int:
        return int(np.bincount(self.pairs[:, 0], minlength=1).max())

    def top_k(self, sources: Ids, targets: Ids, k: int) -> Ranking:
        if np.isnan(self.scores).any():
            raise DivergedError("The scores hold NaN.")
        distinct, inverse = np.unique(sources, return_inverse=True)
        wanted = np.isin(self.pairs[:, 0], distinct) & np.isin(self.pairs[:, 1], targets)
        rows = np.searchsorted(distinct, self.pairs[wanted, 0])
        # One place more than the longest list, so that the end of every list shows.
        k = min(k, len(targets), self._longest_list + 1)
        found = Ranking.of_pairs(distinct, rows, self.pairs[wanted, 1], self.scores[wanted], k, self.tolerance)
        return found.rows(inverse)
