"""GAEA's entity-relation encoder, and its loss."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from kgalign.data.graph import Ids, Task
from kgalign.methods.full_batch import FullBatchEncoder
from kgalign.methods.runtime import Runtime
from kgalign.nn.edges import Edges
from kgalign.nn.layers import DepthAttention, Dropout, xavier
from kgalign.nn.losses import contrastive_loss
from kgalign.nn.seed_batches import SeedBatch

if TYPE_CHECKING:
    from kgalign.methods.gaea.method import Gaea


@dataclass(frozen=True, eq=False)
class View:
    """Both graphs as the encoder reads them, whole or with edges dropped."""

    neighbours: Edges
    """Row i holds the neighbours of entity i."""
    relations: Edges
    """Row 2i holds the relations that enter entity i, and row 2i + 1 those that leave it."""

    @classmethod
    def of(cls, triples: Ids, task: Task, device: str) -> "View":
        """The view of `triples` (n, 3) in joint ids."""
        heads, relations, tails = triples.T
        inward = np.stack([2 * tails, relations], axis=1)
        outward = np.stack([2 * heads + 1, relations], axis=1)
        return cls(
            Edges.undirected(triples[:, [0, 2]], task.entity_count, device),
            Edges.of(np.concatenate([inward, outward]), (2 * task.entity_count, task.relation_count), device),
        )


class GaeaEncoder(FullBatchEncoder):
    """The entity-relation encoder. Both graphs, and both views of each, share its weights."""

    settings: "Gaea"

    def __init__(self, settings: "Gaea", task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        width = settings.width
        graphs = (task.source, task.target)
        self.entities = xavier([graph.size for graph in graphs], width)
        self.diagonals = nn.Parameter(torch.ones(settings.layers, width))  # W_g, diagonal in the authors' program
        self.attention = nn.Parameter((2 * torch.rand(settings.layers, 2, width) - 1) * (2 * width) ** -0.5)
        self.depths = DepthAttention(width, settings.dropout)
        self.dropout = Dropout(settings.dropout)
        if settings.relations:
            self.relations = xavier([len(graph.relations) for graph in graphs], settings.relation_width)
        self.projection = nn.Linear(width + 2 * settings.relation_width * settings.relations, width)
        self.triples = task.joint_triples()
        self.original = View.of(self.triples, task, runtime.device)
        self._augmented: View | None = None

    def forward(self, entities: Tensor, view: View | None = None) -> Tensor:
        """Feature fusion: h̃ = hⁿ ⊕ hʳ for `entities` (m,), of shape (m, width + 2·relation_width)."""
        view = view or self.original
        neighbourhood = self.neighbourhood_vectors(entities, view)
        if not self.settings.relations:
            return neighbourhood
        return torch.cat([neighbourhood, self.relation_vectors(entities, view)], dim=1)

    def neighbourhood_vectors(self, entities: Tensor, view: View) -> Tensor:
        """hⁿ: layers of attention over the neighbours, fused by an attention over their depths."""
        *inner_layers, last_layer = self.attention * self.diagonals[:, None]
        rows = self.dropout(self.entities)
        outputs = []
        for attention in inner_layers:
            rows = self.settings.layer(view.neighbours, rows, attention)
            outputs.append(rows.index_select(0, entities))
        # No layer follows the last, so it is computed for the wanted entities alone.
        outputs.append(self.settings.layer(view.neighbours.select(entities), rows, last_layer))
        return self.depths([self.dropout(output) for output in outputs])

    def relation_vectors(self, entities: Tensor, view: View) -> Tensor:
        """hʳ: the mean of the relations that enter an entity ⊕ the mean of those that leave it."""
        both_directions = torch.stack([2 * entities, 2 * entities + 1], dim=1).flatten()
        means = view.relations.select(both_directions).mean(self.dropout(self.relations))
        return means.view(len(entities), -1)

    def loss(self, batch: SeedBatch, epoch: int) -> Tensor:
        """L = L_a + λ·L_c. L_c is summed over the two graphs, and taken among the batch's sample of each."""
        settings = self.settings
        if not settings.drop_rate:
            return self.seed_loss(batch, self(batch.entities))
        augmented = self.augmented_view(epoch)
        aligned_view = augmented if settings.augmented_alignment else self.original
        other_view = self.original if settings.augmented_alignment else augmented
        rows = self(batch.entities, aligned_view)
        loss = self.seed_loss(batch, rows)
        if not settings.contrastive_weight:
            return loss
        sampled = [batch.entities[sample] for sample in batch.samples]
        sizes = [len(ids) for ids in sampled]
        first = torch.cat([rows[sample] for sample in batch.samples])
        second = self(torch.cat(sampled), other_view)
        first_by_graph = self.projection(first).relu().split(sizes)
        second_by_graph = self.projection(second).relu().split(sizes)
        for one, other in zip(first_by_graph, second_by_graph, strict=True):
            loss = loss + settings.contrastive_weight * contrastive_loss(one, other)
        return loss

    def augmented_view(self, epoch: int) -> View:
        """The view of this epoch. It is drawn anew every `redraw_every` epochs."""
        if (epoch - 1) % self.settings.redraw_every == 0:
            graphs = np.split(self.triples, [len(self.task.source.triples)])
            self.state["triples"] = np.concatenate([self.settings.augment(g, self.runtime.rng) for g in graphs])
            self._augmented = None
        if self._augmented is None:  # also after a checkpoint, which holds the triples alone
            self._augmented = View.of(self.state["triples"], self.task, self.runtime.device)
        return self._augmented
