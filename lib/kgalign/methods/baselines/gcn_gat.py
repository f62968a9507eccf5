"""The plain GCN and GAT that the GAEA slides compare with: no relations, and the margin loss alone."""

from typing import ClassVar

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import elu

from kgalign.data.graph import Task
from kgalign.methods.full_batch import FAITHFUL, FullBatchEncoder, FullBatchMethod
from kgalign.methods.runtime import Runtime
from kgalign.nn.edges import Edges
from kgalign.nn.layers import Dropout, attend, normalise, xavier
from kgalign.settings import ProperShare


class PlainEncoder(FullBatchEncoder):
    """An entity table and the graph's edges, with self loops."""

    def __init__(self, settings: FullBatchMethod, task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        self.entities = xavier([task.source.size, task.target.size], settings.width)
        self.dropout = Dropout(settings.dropout)
        ends = task.joint_triples()[:, [0, 2]]
        self.edges = Edges.undirected(ends, task.entity_count, runtime.device, self_loops=True)


class GcnEncoder(PlainEncoder):
    """Layers of H ← dropout(Â·H + b)."""

    def __init__(self, settings: FullBatchMethod, task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        self.biases = nn.Parameter((2 * torch.rand(settings.layers, settings.width) - 1) * settings.width**-0.5)
        self.weights = self.edges.symmetric_weights()

    def forward(self, entities: Tensor) -> Tensor:
        rows: Tensor = self.entities
        for bias in self.biases[:-1]:
            rows = self.dropout(self.edges.aggregate(self.weights, rows) + bias)
        rows = self.edges.aggregate(self.weights, rows).index_select(0, entities)
        return normalise(self.dropout(rows + self.biases[-1]))


class GatEncoder(PlainEncoder):
    """Layers of h_i ← ELU(Σ_j α_ij·h_j·W)."""

    def __init__(self, settings: FullBatchMethod, task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        layers = settings.layers
        width = settings.width
        # Xavier normal with gain √2.
        self.maps = nn.Parameter(torch.randn(layers, width, width) * (2 / width) ** 0.5)
        self.attention = nn.Parameter(torch.randn(layers, 2, width) * (4 / (1 + 2 * width)) ** 0.5)

    def forward(self, entities: Tensor) -> Tensor:
        rows: Tensor = self.entities
        graphs = [self.edges] * (len(self.maps) - 1) + [self.edges.select(entities)]
        for edges, matrix, vectors in zip(graphs, self.maps, self.attention, strict=True):
            # The map follows the sum, which is the same and spares the rows that nothing reads.
            rows = elu(attend(edges, self.dropout(rows), vectors @ matrix.T) @ matrix)
        return rows


class Gcn(FullBatchMethod):
    """Each layer is dropout(Â·H + b), with no weight matrix and no activation; the output has length 1."""

    name: ClassVar = "gcn"

    def encoder(self, task: Task, runtime: Runtime) -> PlainEncoder:
        return GcnEncoder(self, task, runtime)


class Gat(FullBatchMethod):
    """Each layer is ELU(Σ_j α_ij·h_j·W), with one head, over the neighbours and the entity itself."""

    name: ClassVar = "gat"
    profiles: ClassVar = FullBatchMethod.profiles | {"faithful": FAITHFUL | {"margin": 0.1, "rate": 0.001}}

    dropout: ProperShare = 0.0
    first_check: NonNegativeInt = 4  # it overfits early
    check_every: PositiveInt = 2

    def encoder(self, task: Task, runtime: Runtime) -> PlainEncoder:
        return GatEncoder(self, task, runtime)
