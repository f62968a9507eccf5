"""KE-GCN (Yu et al., WWW 2021): each layer is a gradient step of entities and relations on a triple energy."""

from typing import ClassVar, Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from kgalign.data.graph import Task
from kgalign.methods.baselines.gcn_align import PAPER, L1Encoder, L1Method
from kgalign.methods.runtime import Runtime
from kgalign.nn.layers import normalise, truncated_normal

GROUP_SIZES = {"rotate": 2, "quate": 4}


class KeGcn(L1Method):
    """The energy is Σ‖φ(h, r) − t‖², with φ a sum, a complex product or a Hamilton product."""

    name: ClassVar = "ke-gcn"
    profiles: ClassVar = {
        "paper": PAPER | {"variant": "quate", "width": 200, "rate": 0.01, "epochs": 20_000, "check_every": 500},
        "smoke": {"width": 32, "epochs": 30},
    }

    variant: Literal["transe", "rotate", "quate"] = "transe"
    """The triple energy: `transe`, `rotate` or `quate`."""
    width: PositiveInt = Field(128, multiple_of=4)
    layers: PositiveInt = 4
    """The number of gradient steps that make up the encoder."""
    step: PositiveFloat = 0.3
    """The length of each of those steps."""
    rate: PositiveFloat = 0.02
    epochs: PositiveInt = 120
    check_every: PositiveInt = 20

    def encoder(self, task: Task, runtime: Runtime) -> "KeGcnEncoder":
        return KeGcnEncoder(self, task, runtime)


def product(first: list[Tensor], second: list[Tensor]) -> list[Tensor]:
    """Of complex numbers, each held as one complex tensor, or of quaternions a + b·j, held as two."""
    if len(first) == 1:
        return [first[0] * second[0]]
    (a, b) = first
    (c, d) = second
    return [a * c - b * d.conj(), a * d + b * c.conj()]


def conjugate(number: list[Tensor]) -> list[Tensor]:
    """The conjugate of a complex number or quaternion, held as `product` takes it."""
    return [number[0].conj(), *(-part for part in number[1:])]


class KeGcnEncoder(L1Encoder):
    """Layers of gradient descent on the energy, with a ReLU between them."""

    settings: KeGcn

    def __init__(self, settings: KeGcn, task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        sizes = (task.entity_count, task.relation_count)
        triples = task.joint_triples()
        self.entities, self.relations = (truncated_normal(size, settings.width, size**-0.5) for size in sizes)
        self.heads, self.kinds, self.tails = runtime.tensor(triples.T)
        counts = (
            np.bincount(triples[:, ::2].ravel(), minlength=sizes[0]),
            np.bincount(triples[:, 1], minlength=sizes[1]),
        )
        self.steps = [2 * settings.step / runtime.tensor(count).clamp(min=1)[:, None] for count in counts]

    def forward(self, entities: Tensor) -> Tensor:
        rows = normalise(self.entities)
        relations = normalise(self.relations)
        for layer in range(self.settings.layers):
            rows, relations = self.layer(*((rows.relu(), relations.relu()) if layer else (rows, relations)))
        return rows.index_select(0, entities)

    def layer(self, rows: Tensor, relations: Tensor) -> tuple[Tensor, Tensor]:
        """One step of the entities (n, d) and the relations (m, d) down the energy's gradient."""
        if group := GROUP_SIZES.get(self.settings.variant):
            numbers = relations.view(len(relations), group // 2, -1, 2)
            lengths = torch.linalg.vector_norm(numbers, dim=(1, 3), keepdim=True)
            relations = (numbers / lengths.clamp(min=1e-6)).flatten(1)  # a ReLU can leave a length of 0
        heads = rows.index_select(0, self.heads)
        kinds = relations.index_select(0, self.kinds)
        if group:
            first = self._numbers(heads)
            second = self._numbers(kinds)
            errors = self._rows(product(first, second)) - rows.index_select(0, self.tails)
            to_head = self._rows(product(self._numbers(errors), conjugate(second)))
            to_relation = self._rows(product(conjugate(first), self._numbers(errors)))
        else:
            to_head = to_relation = errors = heads + kinds - rows.index_select(0, self.tails)
        pulls = torch.zeros_like(rows).index_add_(0, self.tails, errors).neg_().index_add_(0, self.heads, to_head)
        relation_pulls = torch.zeros_like(relations).index_add_(0, self.kinds, to_relation)
        return rows - self.steps[0] * pulls, relations - self.steps[1] * relation_pulls

    def _numbers(self, rows: Tensor) -> list[Tensor]:
        parts = GROUP_SIZES[self.settings.variant] // 2
        return list(torch.view_as_complex(rows.view(len(rows), parts, -1, 2)).unbind(1))

    @staticmethod
    def _rows(number: list[Tensor]) -> Tensor:
        return torch.view_as_real(torch.cat(number, dim=1)).flatten(1)
