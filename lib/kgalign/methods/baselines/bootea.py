"""BootEA (Sun et al., IJCAI 2018): a two-limit loss with near negatives, and pairs that are labelled and revised."""

from typing import ClassVar

from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from kgalign.data.graph import Task
from kgalign.methods.baselines.bootstrapping import BootstrappingEncoder, BootstrappingMethod
from kgalign.methods.baselines.translation import OPENEA, SMOKE
from kgalign.methods.runtime import Runtime
from kgalign.nn.losses import two_limit_loss

PAPER = {
    "negative_weight": 0.2,
    "negatives": 10,
    "nearest": 0.1,
    "first_label": 11,
    "label_every": 10,
    "passes_every": 10,
    "threshold": 0.7,
}


class BootEa(BootstrappingMethod):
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

    def encoder(self, task: Task, runtime: Runtime) -> "BootEaEncoder":
        return BootEaEncoder(self, task, runtime)


class BootEaEncoder(BootstrappingEncoder):
    """The two-limit loss on the triples."""

    settings: BootEa

    def triple_loss(self, triples: Tensor) -> Tensor:
        settings = self.settings
        limits = settings.true_limit, settings.false_limit
        return two_limit_loss(*self.energies(triples, self.negatives), limits, settings.negative_weight)
