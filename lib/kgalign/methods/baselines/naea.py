"""A reconstruction of NAEA (Zhu et al., IJCAI 2019): translations of entities, and of their attended neighbourhoods.

The authors released no program. The form follows the paper's abstract and EAkit's version; the numbers are our own.
"""

from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from kgalign.data.graph import Task
from kgalign.data.triples import with_inverses
from kgalign.methods.baselines.bootstrapping import BootstrappingEncoder, BootstrappingMethod
from kgalign.methods.baselines.translation import SMOKE
from kgalign.methods.runtime import Runtime
from kgalign.nn.edges import Edges
from kgalign.nn.layers import normalise, xavier
from kgalign.nn.losses import margin_loss
from kgalign.settings import Share


class Naea(BootstrappingMethod):
    """NAEA (reconstruction): each entity has a plain vector e, and a neighbour-level vector n from attention.

        n_i = tanh(Σ_j α_ij·m_ij),    m_ij = (e_j ‖ r)·V,    α_ij = softmax_j LeakyReLU(a·(e_i·W ‖ m_ij))

    Both levels are trained as translations, with g = ‖h + r − t‖, and both hold linked entities together:

        L_triples = Σ mean over the negatives of max(0, g + margin − g′) + weight·Σ max(0, g − limit)
        L_links = −Σ log(β·σ(cos(n_a, n_b)) + (1 − β)·σ(cos(e_a, e_b)))
    """

    name: ClassVar = "naea"
    profiles: ClassVar = {"smoke": SMOKE | {"first_label": 21, "nearest": 0.1}}

    neighbour_share: Share = 0.8
    """β, the weight of the neighbour level in the losses and in the final embedding."""
    margin: PositiveFloat = 0.35
    """The margin of the loss on triples."""
    limit: NonNegativeFloat = 0.2
    """The distance below which a true triple costs nothing."""
    limit_weight: NonNegativeFloat = 0.03
    """The weight of the limit's term."""
    width: PositiveInt = 75
    first_label: PositiveInt = 16
    threshold: Share = 0.85
    epochs: PositiveInt = 70

    def encoder(self, task: Task, runtime: Runtime) -> "NaeaEncoder":
        return NaeaEncoder(self, task, runtime)


class NaeaEncoder(BootstrappingEncoder):
    """Adds the attention over each entity's triples, swapped ones included."""

    settings: Naea

    def __init__(self, settings: Naea, task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        width = settings.width
        size = task.entity_count
        self.neighbour_map, self.edge_map, self.relation_map = (nn.Parameter(torch.eye(width)) for _ in range(3))
        self.attention = xavier([width], 2)  # a·W for the entity itself, and a for a message
        triples = with_inverses(self.training_triples(), task.relation_count)
        self.facts = runtime.tensor(triples.T)
        self.leaving = Edges.leaving(triples, size, runtime.device)
        # A message is an entity's part plus a relation's, so two sparse products add them up without a row for each.
        self.by_neighbour = Edges.merging(triples[:, [0, 2]], (size, size), runtime.device)
        self.by_relation = Edges.merging(triples[:, [0, 1]], (size, 2 * task.relation_count), runtime.device)

    def levels(self) -> tuple[Tensor, Tensor]:
        """The plain and the neighbour-level vectors of all entities, each of length 1."""
        plain = normalise(self.entities)
        steps = normalise(self.relations)
        parts = plain @ self.neighbour_map, torch.cat([-steps, steps]) @ self.edge_map
        own, message = self.attention.T
        heads, relations, tails = self.facts
        logits = (plain @ own).index_select(0, heads)
        logits += (parts[0] @ message).index_select(0, tails) + (parts[1] @ message).index_select(0, relations)
        shares = self.leaving.softmax(leaky_relu(logits, 0.2))
        sums = [
            edges.aggregate(edges.summed(places, shares), part)
            for (edges, places), part in zip((self.by_neighbour, self.by_relation), parts, strict=True)
        ]
        return plain, normalise((sums[0] + sums[1]).tanh())

    def forward(self, entities: Tensor) -> Tensor:
        return torch.lerp(*self.levels(), self.settings.neighbour_share).index_select(0, entities)

    def triple_loss(self, triples: Tensor) -> Tensor:
        share = self.settings.neighbour_share
        plain, attended = self.levels()
        loss = (1 - share) * self._level_loss(triples, plain, self.relations)
        loss += share * self._level_loss(triples, attended, normalise(self.relations) @ self.relation_map)
        return loss + self._link_loss(plain, attended)

    def _level_loss(self, triples: Tensor, entities: Tensor, relations: Tensor) -> Tensor:
        settings = self.settings
        energies = self.energies(triples, self.negatives, (entities, relations))
        true, negative = ((energy + 1e-9).sqrt() for energy in energies)
        ranking = margin_loss(true, negative, settings.margin) / settings.negatives
        return ranking + settings.limit_weight * (true - settings.limit).relu().sum()

    def _link_loss(self, plain: Tensor, attended: Tensor) -> Tensor:
        labelled = self.runtime.tensor(self.task.joint_links(self.state["pairs"]))
        sources, targets = torch.cat([self.seeds, labelled]).T
        chances = [
            torch.linalg.vecdot(rows.index_select(0, sources), rows.index_select(0, targets)).sigmoid()
            for rows in (plain, attended)
        ]
        return -torch.lerp(chances[0], chances[1], self.settings.neighbour_share).log().sum()
