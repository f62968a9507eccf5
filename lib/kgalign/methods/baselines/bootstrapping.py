"""What BootEA and NAEA share: swapped triples, near negatives, and pseudo-labels that may be revised."""

from functools import partial

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import softplus

from kgalign.data.graph import Ids, Task, counterparts, no_links
from kgalign.data.triples import swapped_triples
from kgalign.matching.selection import merge_pairs, select
from kgalign.methods.baselines.translation import TranslationEncoder, TranslationMethod
from kgalign.methods.epochs import shuffled_batches
from kgalign.methods.runtime import Runtime
from kgalign.nn.layers import normalise
from kgalign.nn.negative_sampling import hard_negative_pools, sample_from_pools
from kgalign.settings import Share

CHOICES = 10  # targets that a source may be labelled with
LISTED = 32  # near entities to draw an epoch's negatives from


class BootstrappingMethod(TranslationMethod):
    """A translation baseline that labels pairs as it trains (Sun et al., 2018)."""

    negatives: PositiveInt = 5
    """Negatives a triple."""
    nearest: PositiveFloat = Field(0.02, le=1)
    """The share of its graph that an entity's negatives come from."""
    uniform_epochs: NonNegativeInt = 10
    """Epochs with uniform negatives, before the hard ones."""
    first_label: PositiveInt = 31
    """The first epoch with pseudo-labels."""
    label_every: PositiveInt | None = 5
    """Epochs between new pseudo-labels. With none there are none, and BootEA is AlignE."""
    passes_every: PositiveInt = 5
    """Epochs between passes over the pseudo-labels' swapped triples."""
    threshold: Share = 0.75
    """The cosine that a pseudo-label needs."""
    rate: PositiveFloat = 0.2
    epochs: PositiveInt = 80
    patience: PositiveInt | None = None
    keep_best: bool = False


class BootstrappingEncoder(TranslationEncoder):
    """Takes turns between the triples and the swapped triples of the pseudo-labels."""

    settings: BootstrappingMethod
    losses = ("main", "labelled")

    def __init__(self, settings: BootstrappingMethod, task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        self.negatives = self.uniform(settings.negatives)
        self.state["pairs"] = no_links()

    def _swapped(self, links: Ids) -> Ids:
        task = self.task
        return swapped_triples(task.joint_triples(), counterparts(task.joint_links(links), task.entity_count))

    def training_triples(self) -> Ids:
        return np.concatenate([self.task.joint_triples(), self._swapped(self.task.seeds)])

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
