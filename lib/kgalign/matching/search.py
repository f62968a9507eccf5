"""Exact search among embeddings, a block of sources at a time, so that no entity-by-entity matrix is held."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self, get_args

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from kgalign.data.graph import Ids
from kgalign.errors import DivergedError, KgalignError, unknown
from kgalign.matching.products import inner_products, largest
from kgalign.matching.scorers import Ranking, Scores
from kgalign.progress import progress_bar

Similarity = Literal["dot", "l1", "sine"]
BLOCK_CELLS = 2**23  # scores held at once by the search: 32 MB
PAIRS_AT_ONCE = 1024
PATIENCE = 10  # seconds, after which a search shows its progress
ROUNDING = 1e-6  # of float32 sums, relative to the largest score


@dataclass(frozen=True, eq=False)
class EmbeddingScorer:
    """Scores a pair as `offset + scale · similarity(source row, target row)`.

    >>> scorer = EmbeddingScorer.cosine(torch.tensor([[1.0, 0.1]]), torch.tensor([[0.0, 1.0], [2.0, 0.0]]))
    >>> scorer.top_k(np.array([0]), np.array([0, 1]), k=1).targets.tolist()
    [[1]]
    """

    source: Tensor
    """A row for each entity of the source graph, of shape (n, d)."""
    target: Tensor
    """A row for each entity of the target graph, of shape (m, d)."""
    similarity: Similarity = "dot"
    """`dot` is x·y, `l1` is −Σ|x − y|, and `sine` is −Σ|sin(x − y)|. For the cosine, call `cosine`."""
    scale: float = 1.0
    offset: float = 0.0
    notes: dict[str, Tensor] = field(default_factory=dict)
    """What else a method wants to show, such as the links that it ended with."""

    def __post_init__(self) -> None:
        if self.similarity not in get_args(Similarity):
            problem = unknown("similarity", self.similarity, get_args(Similarity))
            raise KgalignError(f"{problem} For the cosine, call EmbeddingScorer.cosine(source, target).")
        for side in ("source", "target"):
            object.__setattr__(self, side, _as_floats(getattr(self, side)))
        if self.source.ndim != 2 or self.source.shape[1:] != self.target.shape[1:]:
            shapes = f"{tuple(self.source.shape)} and {tuple(self.target.shape)}"
            raise KgalignError(f"Embeddings are two tables of one width, with a row for each entity; got {shapes}.")

    @classmethod
    def cosine(cls, source: Tensor, target: Tensor) -> Self:
        """Scores by x·y / (‖x‖·‖y‖)."""
        return cls(normalize(_as_floats(source).detach()), normalize(_as_floats(target).detach()))

    def reversed(self) -> Self:
        """The same scores, asked from the target's side."""
        return replace(self, source=self.target, target=self.source)

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        """The similarities (..., n, m) of `queries` (..., n, d) with `keys` (..., m, d), before scale and offset."""
        if self.similarity == "dot":
            return inner_products(queries, keys)
        if self.similarity == "l1":
            return -torch.cdist(queries, keys, p=1)
        return -(queries.unsqueeze(-2) - keys.unsqueeze(-3)).sin_().abs_().sum(dim=-1)

    @torch.no_grad()
    def pair_scores(self, pairs: Ids) -> Scores:
        """The score of each row of source, target."""
        blocks = torch.as_tensor(np.ascontiguousarray(pairs), device=self.source.device).split(PAIRS_AT_ONCE)
        similarities = torch.cat([self._pair_similarities(*block.T) for block in blocks])
        return self.offset + self.scale * similarities.double().cpu().numpy()

    def _pair_similarities(self, sources: Tensor, targets: Tensor) -> Tensor:
        queries = self.source.index_select(0, sources)
        keys = self.target.index_select(0, targets)
        if self.similarity == "dot":  # far faster than a batch of products of one row each
            return queries.mul_(keys).sum(dim=1)
        return self.scores(queries[:, None], keys[:, None]).flatten()

    @torch.no_grad()
    def top_k(self, sources: Ids, targets: Ids, k: int) -> Ranking:
        """The k best of `targets` for each of `sources`."""
        queries = self.source[sources]
        keys = self.target[targets]
        if not (queries.sum() + keys.sum()).isfinite():
            raise DivergedError("The embeddings hold NaN or infinity. Try a lower learning rate.")
        cells_per_query = keys.numel() if self.similarity == "sine" else len(keys)
        block_rows = max(1, BLOCK_CELLS // max(1, cells_per_query))
        blocks = []
        with progress_bar("Searching", unit="source", total=len(queries), delay=PATIENCE) as bar:
            for block in queries.split(block_rows):
                blocks.append(largest(self.scores(block, keys), min(k, len(keys))))
                bar.update(len(block))
        places = torch.cat([columns for _, columns in blocks]).cpu().numpy()
        scaled = self.scale * torch.cat([values for values, _ in blocks]).double().cpu().numpy()
        return Ranking(sources, targets[places], self.offset + scaled, ROUNDING * np.abs(scaled).max(initial=0))


def _as_floats(rows: Tensor | np.ndarray) -> Tensor:
    rows = torch.as_tensor(rows)
    return rows if rows.is_floating_point() else rows.float()
