"""LightEA (Mao et al., EMNLP 2022): random labels of the seeds, propagated through the graph. Nothing is trained."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor

from kgalign.data.graph import Ids, Task
from kgalign.data.triples import with_inverses
from kgalign.matching.decoders import sinkhorn
from kgalign.matching.metrics import DEPTH
from kgalign.matching.search import EmbeddingScorer
from kgalign.matching.selection import select, unlinked
from kgalign.methods.base import Method
from kgalign.methods.checkpoints import LoopState
from kgalign.methods.runtime import Runtime, Step
from kgalign.nn.edges import Edges
from kgalign.nn.layers import normalise
from kgalign.nn.precision import mixed_precision
from kgalign.settings import Share

COORDINATES_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class Views:
    """The three sides of the adjacency tensor, over the triples and their inverses."""

    neighbours: Edges  # A, with `counts`
    counts: Tensor
    heads: Edges  # B: the heads of each relation
    arrivals: Edges  # C: the relations that reach each entity
    pairs: Edges  # the connected ordered pairs
    relations_of_pairs: Edges

    @classmethod
    def of(cls, task: Task, device: str) -> "Views":
        """The views of a task's two graphs."""
        size = task.entity_count
        count = 2 * task.relation_count
        triples = with_inverses(task.joint_triples(), task.relation_count)
        counted = np.concatenate([triples[:, ends] for ends in ([0, 2], [0, 0], [2, 2])])
        neighbours, places = Edges.merging(counted, (size, size), device)
        pairs, pair_of = Edges.merging(triples[:, [0, 2]], (size, size), device)
        return cls(
            neighbours,
            places.bincount().float(),
            Edges.of(triples[:, [1, 0]], (count, size), device),
            Edges.of(triples[:, [2, 1]], (size, count), device),
            pairs,
            Edges.of(np.stack([pair_of.cpu().numpy(), triples[:, 1]], axis=1), (len(pairs.rows), count), device),
        )


class LightEa(Method):
    """LightEA: both ends of each link get one random label, and the labels spread over entities and relations.

    An entity's features sketch Σ relation label ⊗ neighbour label. Sinkhorn decodes them, and adds pseudo-labels.
    """

    name: ClassVar = "lightea"
    decoder: ClassVar = "sinkhorn"
    profiles: ClassVar = {
        "paper": {"label_width": 1024, "relation_width": 512, "slice_width": 16, "rounds": 3, "short_products": False},
        "smoke": {"label_width": 64, "relation_width": 32, "slice_width": 8},
    }

    label_width: PositiveInt = 512
    """The dimension of the seeds' random labels."""
    relation_width: PositiveInt = 256
    """The dimension to which the relations' labels are projected."""
    slice_width: PositiveInt = 8
    """Features for each coordinate of the relations."""
    hops: PositiveInt = 2
    """Steps of propagation."""
    rounds: PositiveInt = 3
    """Rounds of propagation. All but the last add pseudo-labels."""
    threshold: Share = 0.5
    """The Sinkhorn score that a pseudo-label needs."""
    short_products: bool = True
    """Whether matrix products use mixed precision, where the hardware has it."""

    @torch.no_grad()
    def fit(self, task: Task, runtime: Runtime) -> EmbeddingScorer:
        views = Views.of(task, runtime.device)
        state = LoopState(links=task.seeds)
        runtime.facts["parameters"] = 0
        for number in runtime.rounds(self.rounds, state):
            links = state["links"]
            with mixed_precision(self.short_products):
                features = self.features(views, *self.propagate(views, task.joint_links(links)))
                scorer = EmbeddingScorer(features[: task.source.size], features[task.source.size :])
                sources, targets = unlinked(task, links)
                if number < self.rounds and len(sources) and len(targets):
                    ranking = sinkhorn(scorer.top_k(sources, targets, DEPTH))
                    state["links"] = np.concatenate([links, select(ranking, least=np.log(self.threshold))[0]])
            runtime.report(Step(number, self.rounds, {"pairs": len(links) - len(task.seeds)}))
        return scorer

    def propagate(self, views: Views, links: Ids) -> tuple[Tensor, Tensor]:
        """E ← normalise(A·E + C·R) and R ← normalise(B·E); entities' and relations' labels after each hop, joined."""
        entities = views.counts.new_zeros(views.pairs.column_count, self.label_width)
        entities[links] = _directions(len(links), self.label_width, entities.device)[:, None]
        hops = [(entities, entities.new_zeros(views.arrivals.column_count, self.label_width))]
        for _ in range(self.hops):
            entities, relations = hops[-1]
            reached = views.neighbours.aggregate(views.counts, entities).add_(views.arrivals.total(relations))
            hops.append((normalise(reached), normalise(views.heads.total(entities))))
        entities, relations = (normalise(torch.cat(side, dim=1)) for side in zip(*hops, strict=True))
        return entities, relations

    def features(self, views: Views, entities: Tensor, relations: Tensor) -> Tensor:
        """F_k[h] = Σ_t c_ht[k]·E_t·P_k, a random sketch of Σ relation ⊗ neighbour, with a fresh P_k for each k."""
        width = entities.shape[1]
        device = entities.device
        features = entities.new_empty(len(entities), self.relation_width, self.slice_width)
        projected = relations @ _directions(width, self.relation_width, device)
        for block, out in zip(
            projected.split(COORDINATES_AT_ONCE, 1), features.split(COORDINATES_AT_ONCE, 1), strict=True
        ):
            strengths = views.relations_of_pairs.total(block.contiguous()).T.contiguous()
            maps = _directions(width * len(strengths), self.slice_width, device).view(width, -1)
            slices = (entities @ maps).view(out.shape).transpose(0, 1).contiguous()
            torch.stack([views.pairs.aggregate(*each) for each in zip(strengths, slices, strict=True)], dim=1, out=out)
        features = features.flatten(1)
        return features.div_(torch.linalg.vector_norm(features, dim=1, keepdim=True).clamp_(min=1e-12))


def _directions(count: int, width: int, device: torch.device) -> Tensor:
    return normalise(torch.randn(count, width, device=device))
