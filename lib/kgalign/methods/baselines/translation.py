"""The tables, batches and energies that the translation baselines share."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from kgalign.data.graph import Ids, Task
from kgalign.methods.epochs import Encoder, EpochMethod, shuffled_batches
from kgalign.methods.runtime import Runtime
from kgalign.nn.layers import normalise, truncated_normal
from kgalign.nn.losses import squared_distances
from kgalign.nn.negative_sampling import TripleFilter, uniform_negatives

OPENEA: dict[str, Any] = {
    "width": 100,
    "batch": 5000,
    "rate": 0.01,
    "epochs": 2000,
    "first_check": 100,
    "check_every": 10,
    "patience": 2,
    "keep_best": False,
    "short_products": False,
}
SMOKE: dict[str, Any] = {"width": 32, "batch": 1000, "epochs": 40, "rate": 0.1}
HIGHEST_ENERGY = 9.0  # of three unit rows


class TranslationMethod(EpochMethod):
    """A baseline that scores a triple by the energy ‖h + r − t‖², as OpenEA (Sun et al., VLDB 2020) rebuilt it."""

    profiles: ClassVar = {"paper": OPENEA, "smoke": SMOKE}

    width: PositiveInt = 100
    """The dimension of the embeddings."""
    batch: PositiveInt = 20_000
    """Triples a step."""
    rate: PositiveFloat = 0.1
    epochs: PositiveInt = 200
    check_every: PositiveInt = 5
    patience: PositiveInt | None = 3
    keep_best: bool = True


class TranslationEncoder(Encoder):
    """Rows have length 1 when they are read. An epoch is a pass over the triples with `triple_loss`."""

    settings: TranslationMethod

    def __init__(self, settings: TranslationMethod, task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        self.entities = truncated_normal(task.entity_count, settings.width, settings.width**-0.5)
        self.relations = truncated_normal(task.relation_count, settings.width, settings.width**-0.5)
        self.row_of = runtime.tensor(np.arange(task.entity_count))
        triples = self.training_triples()
        self.triples = runtime.tensor(triples)
        self.known = TripleFilter.of(triples, task.entity_count, runtime.device)
        self.steps = self.steps_for(self.triples)

    def training_triples(self) -> Ids:
        """The triples (n, 3) of an epoch, in joint ids."""
        return self.task.joint_triples()

    def relation_rows(self) -> Tensor:
        """The row of each relation, (relations, d)."""
        return self.relations

    def steps_for(self, triples: Tensor) -> int:
        """The batches in one pass over `triples`."""
        return math.ceil(len(triples) / self.settings.batch)

    def optimiser(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        return torch.optim.Adagrad(parameters, self.settings.rate, initial_accumulator_value=0.1)

    def forward(self, entities: Tensor) -> Tensor:
        return normalise(self.entities.index_select(0, self.row_of[entities]))

    def train_epoch(self, epoch: int) -> Tensor:
        batches = shuffled_batches(self.triples, self.steps)
        return torch.stack([self.optimise(self.triple_loss(batch)) for batch in batches]).sum()

    def triple_loss(self, triples: Tensor) -> Tensor:
        """The summed loss of a batch of triples (n, 3)."""
        raise NotImplementedError

    def uniform(self, count: int) -> Callable[[Tensor], Tensor]:
        """A negative sampler that draws `count` entities from the answer's own graph."""
        return partial(uniform_negatives, count=count, sizes=(self.task.source.size, self.task.target.size))

    def energies(
        self,
        triples: Tensor,
        negatives: Callable[[Tensor], Tensor] | None = None,
        tables: tuple[Tensor, Tensor] | None = None,
    ) -> tuple[Tensor, Tensor]:
        """‖h + r − t‖² of each triple, (n, 1), and with `negatives` in place of one end, (n, k).

        A negative that makes a known triple gets the highest energy there is, and no gradient. `tables` has rows of
        entities and relations to use in place of the model's own.
        """
        heads, relations, tails = triples.T[:, :, None]
        backward = torch.rand(len(triples), 1, device=triples.device) < 0.5
        given = torch.where(backward, tails, heads)
        answers = torch.where(backward, heads, tails)
        negative = negatives(answers[:, 0]) if negatives else answers[:, :0]
        entities, steps = map(normalise, tables or (self.entities, self.relation_rows()))
        steps = torch.cat([steps, -steps])
        queries = entities.index_select(0, self.row_of[given[:, 0]])
        queries += steps.index_select(0, (relations + backward * len(self.relations))[:, 0])
        found = squared_distances(queries, entities, self.row_of[torch.cat([answers, negative], dim=1)])
        known = self.known.contain(
            torch.where(backward, negative, heads), relations, torch.where(backward, tails, negative)
        )
        return found[:, :1], found[:, 1:].masked_fill(known, HIGHEST_ENERGY)
