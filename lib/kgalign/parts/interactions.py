"""Triple scores. Each is a query made of one end and the relation, compared with the other end.

Shapes in training: queries (chunks, c, d) against candidates (chunks, n, d) give scores (chunks, c, n).
"""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from kgalign.matching.scorers import EmbeddingScorer
from kgalign.parts.tuning import shortened


@dataclass(frozen=True)
class Interaction:
    width: int
    margin: float  # γ
    spread: float  # entries start uniform in ±spread

    @property
    def radians(self) -> float:
        """The phase that an entry of 1 stands for."""
        return 1.0

    def circle(self, rows: Tensor) -> Tensor:
        """Rows as points [cos, sin] of the circle, so that phases that the score cannot tell apart coincide."""
        return on_circle(rows * self.radians)

    def initial(self, rows: int) -> Tensor:
        return (2 * torch.rand(rows, self.width) - 1) * self.spread

    def initial_modulus(self) -> float | None:
        """The start of a learned scale, for a score that has one."""
        return None

    def query(self, entity: Tensor, relation: Tensor, backward: bool) -> Tensor:
        """What the tail should look like, or the head if `backward`."""
        return entity - relation if backward else entity + relation

    def compare(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> Tensor:
        raise NotImplementedError

    def search(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> EmbeddingScorer:
        """The same scores for flat lists of rows, without holding them all."""
        raise NotImplementedError


def on_circle(phases: Tensor) -> Tensor:
    return torch.cat([phases.cos(), phases.sin()], dim=-1)


class CosineSums(torch.autograd.Function):
    """Σ_k cos(q_k − c_k) for all pairs of a chunk, as matrix products.

    The backward pass is written out so that it reuses the sines and cosines, which cost as much as the products.
    """

    @staticmethod
    def forward(ctx: Any, queries: Tensor, candidates: Tensor) -> Tensor:
        ctx.dtype = queries.dtype
        queries, candidates = shortened(queries), shortened(candidates)
        cos_q, sin_q, cos_c, sin_c = queries.cos(), queries.sin(), candidates.cos(), candidates.sin()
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
    """γ − C·Σ(1 − cos(θ_h + θ_r − θ_t)), the distance that the RpAlign paper prints. Rows are phases."""

    reach: float = 2.0  # C = reach·γ/d: the distance of two unrelated rows, in margins

    @property
    def scale(self) -> float:
        return self.margin * self.reach / self.width

    @property
    def offset(self) -> float:
        return self.margin * (1 - self.reach)

    def compare(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> Tensor:
        return CosineSums.apply(queries, candidates) * self.scale + self.offset

    def search(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> EmbeddingScorer:
        return EmbeddingScorer(on_circle(queries), on_circle(candidates), "dot", self.scale, self.offset)


class PRotatE(Interaction):
    """γ − C·Σ|sin(θ_h + θ_r − θ_t)| with θ = π·x/spread and a learned C (Sun et al., 2019)."""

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
    """γ − ‖h + r − t‖₁ (Bordes et al., 2013)."""

    def compare(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> Tensor:
        return self.margin - torch.cdist(queries, candidates, p=1)

    def search(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> EmbeddingScorer:
        return EmbeddingScorer(queries, candidates, "l1", offset=self.margin)


class SquaredTransE(Interaction):
    """γ − ‖h + r − t‖₂², which is a matrix product and two norms."""

    def compare(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> Tensor:
        query_norms, candidate_norms = (torch.linalg.vecdot(rows, rows) for rows in (queries, candidates))
        return self.margin + 2 * (queries @ candidates.mT) - query_norms[:, :, None] - candidate_norms[:, None]

    def search(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> EmbeddingScorer:
        query_norms, candidate_norms = (rows.square().sum(1, keepdim=True) for rows in (queries, candidates))
        queries = torch.cat([2 * queries, -query_norms, torch.ones_like(query_norms)], dim=1)
        candidates = torch.cat([candidates, torch.ones_like(candidate_norms), -candidate_norms], dim=1)
        return EmbeddingScorer(queries, candidates, offset=self.margin)


class DistMult(Interaction):
    """Σ h·r·t (Yang et al., 2015)."""

    def query(self, entity: Tensor, relation: Tensor, backward: bool) -> Tensor:
        return entity * relation

    def compare(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> Tensor:
        return queries @ candidates.mT

    def search(self, queries: Tensor, candidates: Tensor, modulus: Tensor | None) -> EmbeddingScorer:
        return EmbeddingScorer(queries, candidates)


class ComplEx(DistMult):
    """Re Σ h·r·conj(t) (Trouillon et al., 2016). A row holds `width` pairs of real and imaginary part."""

    def initial(self, rows: int) -> Tensor:
        return super().initial(2 * rows).view(rows, -1)

    def query(self, entity: Tensor, relation: Tensor, backward: bool) -> Tensor:
        entity, relation = (torch.view_as_complex(rows.unflatten(-1, (-1, 2))) for rows in (entity, relation))
        return torch.view_as_real(entity * (relation.conj() if backward else relation)).flatten(-2)
