"""A correction for entities that resemble many others."""

from collections.abc import Sequence

import numpy as np

from kgalign.aligning.signals import Features, Signal
from kgalign.data.graph import Ids

WEIGHT = 0.25
RELIEF = 0.5  # of the full amount: that suits entities deleted at random, and real ones dangle with fewer look-alikes
USUAL = 0.3  # the quantile of the candidates' scores that stands for no likeness at all


class CrowdingSignal(Signal):
    """How well the second and third best pairs of each entity score, above most pairs.

    An entity with many look-alikes gets high scores by chance. CSLS corrects for such hubs in the same way.

    Args:
        scores: Those of all candidates.
        leaders: For each side, the four best scores of each entity, of shape (4, entities).
        many_to_one: Whether many sources may have one target. Its other pairs are then no look-alikes.
    """

    name = "look-alikes"
    family = ""

    def __init__(self, scores: np.ndarray, leaders: Sequence[np.ndarray], many_to_one: bool) -> None:
        usual = np.quantile(scores, USUAL) if len(scores) else 0
        self.priors = {"of the source": -WEIGHT, "of the target": 0.0 if many_to_one else -WEIGHT}
        self.crowds = []
        self.reliefs = []
        """For each entity, by how much its term would rise if its best pair were gone, as a decoy's is."""
        for best in leaders:
            second, third, fourth = (best[1:] - usual).clip(min=0)
            self.crowds.append((second + third) / 2)
            self.reliefs.append(RELIEF * WEIGHT * (second - fourth) / 2)

    def features(self, pairs: Ids) -> Features:
        return {name: crowd[ends] for name, crowd, ends in zip(self.priors, self.crowds, pairs.T, strict=True)}
