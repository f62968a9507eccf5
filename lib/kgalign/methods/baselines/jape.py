"""The structure part of JAPE (Sun et al., ISWC 2017). The benchmarks here have no attribute triples."""

from typing import ClassVar

from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from kgalign.data.graph import Task
from kgalign.methods.baselines.sharing import SharingEncoder, SharingMethod
from kgalign.methods.baselines.translation import OPENEA, SMOKE
from kgalign.methods.runtime import Runtime


class Jape(SharingMethod):
    """Σ f(h, r, t) − α·Σ f(h′, r, t′), with one row for both ends of a seed link."""

    name: ClassVar = "jape"
    profiles: ClassVar = {"paper": OPENEA | {"shared_relations": False}, "smoke": SMOKE}

    negative_weight: PositiveFloat = 0.1
    """α, the weight of the negatives' energy."""
    rate: PositiveFloat = 0.02
    width: PositiveInt = 200
    epochs: PositiveInt = 45
    patience: PositiveInt | None = None
    keep_best: bool = False

    def encoder(self, task: Task, runtime: Runtime) -> "JapeEncoder":
        return JapeEncoder(self, task, runtime)


class JapeEncoder(SharingEncoder):
    """One uniform negative a triple, and no margin."""

    settings: Jape

    def triple_loss(self, triples: Tensor) -> Tensor:
        true, negative = self.energies(triples, self.uniform(1))
        return true.sum() - self.settings.negative_weight * negative.sum()
