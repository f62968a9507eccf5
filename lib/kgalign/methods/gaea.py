"""GAEA (Xie, Zeng, Zhou and Tan, PAKDD 2023): an entity-relation encoder trained on two views of each graph."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from kgalign.data.graph import Ids, Task
from kgalign.methods.full_batch import FAITHFUL, PAPER, SMOKE, FullBatchEncoder, FullBatchMethod
from kgalign.parts.edge_dropping import drop_edges
from kgalign.parts.graph_ops import Edges
from kgalign.parts.layers import DepthAttention, Dropout, attend, unit, xavier
from kgalign.parts.losses import contrastive_loss
from kgalign.parts.runtime import Runtime
from kgalign.parts.seed_batches import SeedBatch
from kgalign.settings import Share


class Gaea(FullBatchMethod):
    """L = margin loss on the augmented view + λ·contrastive loss between the two views."""

    name: ClassVar = "gaea"
    profiles: ClassVar = {
        "paper": PAPER | {"redraw_every": 10, "contrastive_weight": 100.0},
        "faithful": FAITHFUL | {"redraw_every": 10, "contrastive_weight": 100.0},
        "smoke": SMOKE | {"relation_width": 16},
    }

    relation_width: PositiveInt = 128
    relations: bool = True  # False is the slides' "w/o rel."
    augmented_alignment: bool = True  # False is "−gaal."
    contrastive_weight: NonNegativeFloat = 1000.0  # λ; 0 is "−Lc"
    drop_rate: Share = 0.1  # the upper bound of the share of triples dropped; 0 leaves one view and no Lc
    redraw_every: PositiveInt = 2  # epochs between augmented views

    def encoder(self, task: Task, runtime: Runtime) -> "GaeaEncoder":
        return GaeaEncoder(self, task, runtime)


@dataclass(frozen=True, eq=False)
class View:
    neighbours: Edges
    relations: Edges  # row 2i holds the relations that enter entity i, row 2i + 1 those that leave it

    @classmethod
    def of(cls, triples: Ids, task: Task, device: str) -> "View":
        heads, relations, tails = triples.T
        touching = np.stack([np.concatenate([2 * tails, 2 * heads + 1]), np.tile(relations, 2)], axis=1)
        return cls(
            Edges.undirected(triples[:, [0, 2]], task.entity_count, device),
            Edges.of(touching, (2 * task.entity_count, task.relation_count), device),
        )


class GaeaEncoder(FullBatchEncoder):
    settings: Gaea

    def __init__(self, settings: Gaea, task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        width, graphs = settings.width, (task.source, task.target)
        self.entities = xavier([graph.size for graph in graphs], width)
        self.diagonals = nn.Parameter(torch.ones(settings.layers, width))
        self.attention = nn.Parameter((2 * torch.rand(settings.layers, 2, width) - 1) * (2 * width) ** -0.5)
        self.depths, self.dropout = DepthAttention(width, settings.dropout), Dropout(settings.dropout)
        if settings.relations:
            self.relations = xavier([len(graph.relations) for graph in graphs], settings.relation_width)
        self.projection = nn.Linear(width + 2 * settings.relation_width * settings.relations, width)
        self.triples = task.joint_triples()
        self.original = View.of(self.triples, task, runtime.device)
        self.augmented: View | None = None

    def forward(self, entities: Tensor, view: View | None = None) -> Tensor:
        """neighbour vector ‖ mean inward relation ‖ mean outward relation."""
        view = view or self.original
        rows, depths = self.dropout(self.entities), []
        *inner, last = self.attention * self.diagonals[:, None]
        for vectors in inner:
            rows = unit(attend(view.neighbours, rows, vectors))
            depths.append(rows.index_select(0, entities))
        depths.append(unit(attend(view.neighbours.select(entities), rows, last)))
        fused = self.depths([self.dropout(depth) for depth in depths])
        if not self.settings.relations:
            return fused
        touching = view.relations.select(torch.stack([2 * entities, 2 * entities + 1], dim=1).flatten())
        means = touching.mean(self.dropout(self.relations))
        return torch.cat([fused, means.view(len(entities), -1)], dim=1)

    def loss(self, batch: SeedBatch, epoch: int) -> Tensor:
        settings, task = self.settings, self.task
        if settings.drop_rate and (epoch - 1) % settings.redraw_every == 0:
            graphs = np.split(self.triples, [len(task.source.triples)])
            kept = [drop_edges(graph, settings.drop_rate, self.runtime.rng) for graph in graphs]
            self.kept["triples"], self.augmented = np.concatenate(kept), None
        if settings.drop_rate and not self.augmented:
            self.augmented = View.of(self.kept["triples"], task, self.runtime.device)
        aligned_on, other = (self.augmented, self.original)[:: 1 if settings.augmented_alignment else -1]
        rows = self(batch.entities, aligned_on)
        loss = self.alignment_loss(batch, rows)
        if settings.drop_rate and settings.contrastive_weight:
            sampled = [batch.entities[sample] for sample in batch.samples]
            views = torch.cat([rows[sample] for sample in batch.samples]), self(torch.cat(sampled), other)
            by_graph = (self.projection(view).relu().split([len(ids) for ids in sampled]) for view in views)
            for first, second in zip(*by_graph, strict=True):
                loss = loss + settings.contrastive_weight * contrastive_loss(first, second)
        return loss
