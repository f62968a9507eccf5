"""Triple scores f_r(h, t), which PyKEEN calls interactions. A true triple should score high.

Each is computed in two steps, so that many candidates cost one matrix product: `query` joins one end with the
relation, and `compare` scores the result against candidates for the other end. A new score subclasses `Interaction`.
"""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from kgalign.matching.search import EmbeddingScorer
from kgalign.nn.precision import as_product_precision


@dataclass(frozen=True)
class Interaction:
    """The base of the triple scores."""

    width: int
    """The dimension d."""
    margin: float
    """γ, the distance at which a triple scores 0."""
    spread: float
    """Entries start uniform within ±spread."""

    @property
    def radians(self) -> float:
        """The phase that an entry of 1 stands for."""
        return 1.0

    def circle(self, rows: Tensor) -> Tensor:
        """Rows as points [cos, sin] of the circle, so that phases that the score cannot tell apart coincide."""
        return on_circle(rows * self.radians)

    def initial(self, rows: int) -> Tensor:
        """Random first embeddings, of shape (rows, d)."""
        return (2 * torch.rand(rows, self.width) - 1) * self.spread

    def initial_modulus(self) -> float | None:
        """The start of a learned scale, for a score that has one."""
        return None

    def query(self, entity: Tensor, relation: Tensor, backward: bool) -> Tensor:
        """Where the tail should lie, h + r, or the head if `backward`, t − r. All have shape (..., d)."""
        return entity - relation if backward else entity + relation

    def compare(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> Tensor:
        """The score of every query with every candidate of its chunk.

        Args:
            queries: Of shape (chunks, c, d).
            candidates: Of shape (chunks, n, d).
            modulus: The learned scale, for a score that has one.

        Returns:
            Scores of shape (chunks, c, n).
        """
        raise NotImplementedError

    def search(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> EmbeddingScorer:
        """The same scores for queries (n, d) and candidates (m, d), as a search that never holds them all."""
        raise NotImplementedError


def on_circle(phases: Tensor) -> Tensor:
    """Phases (..., d) as points [cos, sin] of shape (..., 2d), whose inner product is Σ cos(θ − θ′)."""
    return torch.cat([phases.cos(), phases.sin()], dim=-1)


class _CosineSums(torch.autograd.Function):
    """Σ_k cos(q_k − c_k) for all pairs of a chunk, as matrix products.

    The backward pass is written out so that it reuses the sines and cosines, which cost as much as the products.
    """

    @staticmethod
    def forward(ctx: Any, queries: Tensor, candidates: Tensor) -> Tensor:
        ctx.dtype = queries.dtype
        queries = as_product_precision(queries)
        candidates = as_product_precision(candidates)
        cos_q = queries.cos()
        sin_q = queries.sin()
        cos_c = candidates.cos()
        sin_c = candidates.sin()
        ctx.save_for_backward(cos_q, sin_q, cos_c, sin_c)
        return torch.bmm(cos_q, cos_c.mT).baddbmm_(sin_q, sin_c.mT).to(ctx.dtype)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, Tensor]:
        cos_q, sin_q, cos_c, sin_c = ctx.saved_tensors
        grad = upstream[0].to(cos_q.dtype)
        for_queries = (grad @ sin_c).mul_(cos_q).addcmul_(grad @ cos_c, sin_q, value=-1)
        for_candidates = (grad.mT @ sin_q).mul_(cos_c).addcmul_(grad.mT @ cos_q, sin_c, value=-1)
        return for_queries.to(ctx.dtype), for_candidates.to(ctx.dtype)


@dataclass(frozen=True)
class SquaredPRotatE(Interaction):
    """pRotatE with the squared distance that the RpAlign paper prints (section 3.2). Rows are phases θ.

        f_r(h, t) = γ − C·Σ_k (1 − cos(θ_h + θ_r − θ_t)_k)

    With h = e^{iθ_h} and so on, the sum is ‖h∘r − t‖²/2.
    """

    reach: float = 2.0
    """The distance of two unrelated rows, in margins. It fixes C = reach·γ/d."""

    @property
    def scale(self) -> float:
        """C."""
        return self.margin * self.reach / self.width

    @property
    def offset(self) -> float:
        """γ − C·d, the score when the cosines sum to 0."""
        return self.margin * (1 - self.reach)

    def compare(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> Tensor:
        return _CosineSums.apply(queries, candidates) * self.scale + self.offset

    def search(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> EmbeddingScorer:
        return EmbeddingScorer(on_circle(queries), on_circle(candidates), "dot", self.scale, self.offset)


class PRotatE(Interaction):
    """pRotatE as its authors' program computes it (Sun et al., 2019), with a learned C.

        f_r(h, t) = γ − C·Σ_k |sin(θ_h + θ_r − θ_t)_k|,    θ = π·x/spread

    |sin| has period π. So θ and θ + π are the same point to this score, while their points on the circle are opposite.
    """

    @property
    def radians(self) -> float:
        return math.pi / self.spread

    def circle(self, rows: Tensor) -> Tensor:
        """|sin| has period π, so θ and θ + π are one point: the angle is doubled."""
        return on_circle(2 * rows * self.radians)

    def initial_modulus(self) -> float:
        return self.spread / 2

    def compare(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> Tensor:
        assert modulus is not None
        angles = (queries[:, :, None] - candidates[:, None]) * self.radians
        return self.margin - modulus * angles.sin().abs().sum(dim=-1)

    def search(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> EmbeddingScorer:
        assert modulus is not None
        return EmbeddingScorer(queries * self.radians, candidates * self.radians, "sine", modulus.item(), self.margin)


class TransE(Interaction):
    """TransE (Bordes et al., 2013).

    f_r(h, t) = γ − ‖h + r − t‖₁
    """

    def compare(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> Tensor:
        return self.margin - torch.cdist(queries, candidates, p=1)

    def search(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> EmbeddingScorer:
        return EmbeddingScorer(queries, candidates, "l1", offset=self.margin)


class SquaredTransE(Interaction):
    """TransE with the squared distance, which is a matrix product and two norms.

    f_r(h, t) = γ − ‖h + r − t‖₂²
    """

    def compare(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> Tensor:
        query_norms = torch.linalg.vecdot(queries, queries)
        candidate_norms = torch.linalg.vecdot(candidates, candidates)
        return self.margin + 2 * (queries @ candidates.mT) - query_norms[:, :, None] - candidate_norms[:, None]

    def search(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> EmbeddingScorer:
        query_norms = queries.square().sum(1, keepdim=True)
        candidate_norms = candidates.square().sum(1, keepdim=True)
        queries = torch.cat([2 * queries, -query_norms, torch.ones_like(query_norms)], dim=1)
        candidates = torch.cat([candidates, torch.ones_like(candidate_norms), -candidate_norms], dim=1)
        return EmbeddingScorer(queries, candidates, offset=self.margin)


class DistMult(Interaction):
    """DistMult (Yang et al., 2015).

    f_r(h, t) = Σ_k h_k·r_k·t_k
    """

    def query(self, entity: Tensor, relation: Tensor, backward: bool) -> Tensor:
        return entity * relation

    def compare(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> Tensor:
        return queries @ candidates.mT

    def search(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> EmbeddingScorer:
        return EmbeddingScorer(queries, candidates)


class ComplEx(DistMult):
    """ComplEx (Trouillon et al., 2016). A row holds d pairs of a real and an imaginary part.

    f_r(h, t) = Re Σ_k h_k·r_k·conj(t_k)
    """

    def initial(self, rows: int) -> Tensor:
        return super().initial(2 * rows).view(rows, -1)

    def query(self, entity: Tensor, relation: Tensor, backward: bool) -> Tensor:
        entity = torch.view_as_complex(entity.unflatten(-1, (-1, 2)))
        relation = torch.view_as_complex(relation.unflatten(-1, (-1, 2)))
        return torch.view_as_real(entity * (relation.conj() if backward else relation)).flatten(-2)
