"""BootEA (Sun et al., IJCAI 2018): a two-limit loss with near negatives, and pairs that are labelled and revised."""

from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import softplus

from kgalign.data.graph import Ids, Task, counterparts, no_links
from kgalign.data.triples import swapped_triples
from kgalign.matching.selection import merge_pairs, select
from kgalign.methods.baselines.translation import OPENEA, SMOKE, TranslationEncoder, TranslationMethod
from kgalign.methods.epochs import shuffled_batches
from kgalign.methods.runtime import Runtime
from kgalign.nn.layers import normalise
from kgalign.nn.losses import two_limit_loss
from kgalign.nn.negative_sampling import hard_negative_pools, sample_from_pools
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
    """BootEA: TransE on the triples and their swapped copies, with pseudo-labels that may be revised.

    L = Σ max(0, f(h, r, t) − low) + weight·Σ max(0, high − f(h′, r, t′)),    f = ‖h + r − t‖²
    """

    name: ClassVar = "bootea"
    profiles: ClassVar = {"paper": OPENEA | PAPER, "smoke": SMOKE | {"first_label": 21, "nearest": 0.1}}

    true_limit: NonNegativeFloat = 0.01
    """The energy below which a true triple costs nothing."""
    false_limit: PositiveFloat = 2.0
    """The energy above which a negative costs nothing."""
    negative_weight: PositiveFloat = 0.4
    """The weight of the negatives' term."""
    negatives: PositiveInt = 5
    """Negatives a triple."""
    nearest: PositiveFloat = Field(0.02, le=1)
    """The share of its graph that an entity's negatives come from."""
    uniform_epochs: NonNegativeInt = 10
    """Epochs with uniform negatives, before the hard ones."""
    first_label: PositiveInt = 31
    """The first epoch with pseudo-labels."""
    label_every: PositiveInt | None = 5
    """Epochs between new pseudo-labels. With none the method is AlignE."""
    passes_every: PositiveInt = 5
    """Epochs between passes over the pseudo-labels' swapped triples."""
    threshold: Share = 0.75
    """The cosine that a pseudo-label needs."""
    rate: PositiveFloat = 0.2
    epochs: PositiveInt = 80
    patience: PositiveInt | None = None
    keep_best: bool = False

    def encoder(self, task: Task, runtime: Runtime) -> "BootEaEncoder":
        return BootEaEncoder(self, task, runtime)


class BootEaEncoder(TranslationEncoder):
    """Takes turns between the triples and the swapped triples of the pseudo-labels."""

    settings: BootEa
    losses = ("main", "labelled")

    def __init__(self, settings: BootEa, task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        self.negatives = self.uniform(settings.negatives)
        self.state["pairs"] = no_links()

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
        settings = self.settings
        task = self.task
        if settings.label_every and epoch in range(settings.first_label, epoch + 1, settings.label_every):
            scorer = self.scorer()
            older = self.state["pairs"]
            ranking = scorer.top_k(task.source_candidates, task.target_candidates, CHOICES)
            found = select(ranking, CHOICES, settings.threshold)
            self.state["pairs"] = merge_pairs(*found, older, scorer.pair_scores(older))[0]
        if (epoch - 1) % settings.passes_every == 0:
            triples = self.runtime.tensor(self._swapped(self.state["pairs"]))
            for batch in shuffled_batches(triples, self.steps_for(triples)):
                self.optimise(softplus(self.energies(batch)[0]).sum(), "labelled")
        if epoch > settings.uniform_epochs:
            lists = hard_negative_pools(normalise(self.entities), settings.nearest, LISTED, task)
            self.negatives = partial(sample_from_pools, lists, count=settings.negatives)
        return super().train_epoch(epoch)
