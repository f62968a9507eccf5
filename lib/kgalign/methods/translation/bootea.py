"""BootEA (Sun et al., IJCAI 2018): a two-limit loss with near negatives, and pairs that are labelled and revised."""

from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import softplus

from kgalign.data.graph import Ids, Task, counterparts, no_links
from kgalign.matching.selection import merged, select
from kgalign.methods.epochs import shuffled_batches
from kgalign.methods.translation.base import OPENEA, SMOKE, TranslationEncoder, TranslationMethod
from kgalign.parts.layers import unit
from kgalign.parts.losses import two_limit_loss
from kgalign.parts.negatives import drawn_from, near_lists
from kgalign.parts.runtime import Runtime
from kgalign.parts.seeding import swapped_triples
from kgalign.settings import Share

CHOICES = 10  # targets that a source may be labelled with
LISTED = 32  # near entities to draw an epoch's negatives from
PAPER = {
    "negative_weight": 0.2,
    "negatives": 10,
    "nearest": 0.1,
    "first_label": 11,
    "label_every": 10,
    "passes_every": 10,
    "threshold": 0.7,
}


class BootEa(TranslationMethod):
    name: ClassVar = "bootea"
    profiles: ClassVar = {"paper": OPENEA | PAPER, "smoke": SMOKE | {"first_label": 21, "nearest": 0.1}}

    true_limit: NonNegativeFloat = 0.01
    false_limit: PositiveFloat = 2.0
    negative_weight: PositiveFloat = 0.4
    negatives: PositiveInt = 5
    nearest: PositiveFloat = Field(0.02, le=1)  # the share of its graph that an entity's negatives come from
    uniform_epochs: NonNegativeInt = 10  # before the negatives are near ones
    first_label: PositiveInt = 31  # epoch
    label_every: PositiveInt | None = 5  # epochs; None is AlignE
    passes_every: PositiveInt = 5  # epochs between passes over the labelled pairs' swapped triples
    threshold: Share = 0.75  # the cosine that a new pair needs
    rate: PositiveFloat = 0.2
    epochs: PositiveInt = 80
    patience: PositiveInt | None = None
    keep_best: bool = False

    def encoder(self, task: Task, runtime: Runtime) -> "BootEaEncoder":
        return BootEaEncoder(self, task, runtime)


class BootEaEncoder(TranslationEncoder):
    settings: BootEa
    losses = ("main", "labelled")

    def __init__(self, settings: BootEa, task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        self.negatives, self.kept["pairs"] = self.uniform(settings.negatives), no_links()

    def _swapped(self, links: Ids) -> Ids:
        task = self.task
        return swapped_triples(task.joint_triples(), counterparts(task.joint_links(links), task.entity_count))

    def training_triples(self) -> Ids:
        return np.concatenate([self.task.joint_triples(), self._swapped(self.task.seeds)])

    def triple_loss(self, triples: Tensor) -> Tensor:
        settings = self.settings
        limits = settings.true_limit, settings.false_limit
        return two_limit_loss(*self.energies(triples, self.negatives), limits, settings.negative_weight)

    def train_epoch(self, epoch: int) -> Tensor:
        settings, task = self.settings, self.task
        if settings.label_every and epoch in range(settings.first_label, epoch + 1, settings.label_every):
            scorer, older = self.scorer(), self.kept["pairs"]
            ranking = scorer.top_k(task.source_candidates, task.target_candidates, CHOICES)
            found = select(ranking, CHOICES, settings.threshold)
            self.kept["pairs"] = merged(*found, older, scorer.pair_scores(older))[0]
        if (epoch - 1) % settings.passes_every == 0:
            triples = self.runtime.tensor(self._swapped(self.kept["pairs"]))
            for batch in shuffled_batches(triples, self.steps_for(triples)):
                self.descend(softplus(self.energies(batch)[0]).sum(), "labelled")
        if epoch > settings.uniform_epochs:
            lists = near_lists(unit(self.entities), settings.nearest, LISTED, task)
            self.negatives = partial(drawn_from, lists, count=settings.negatives)
        return super().train_epoch(epoch)
