"""A correction for entities that resemble many others."""

import numpy as np

from kgalign.aligning.competition import places
from kgalign.aligning.signals import Features, Signal
from kgalign.data.graph import Ids

WEIGHT = 0.25
RELIEF = 0.5  # of the full amount: that suits entities deleted at random, and real ones dangle with fewer look-alikes
USUAL = 0.3  # the quantile of the candidates' scores that stands for no likeness at all


class CrowdingSignal(Signal):
    """How well the second and third best pairs of each entity score, above most pairs.

    An entity with many look-alikes gets high scores by chance. CSLS corrects for such hubs in the same way.
    """

    name = "look-alikes"
    family = ""

    def __init__(self, pairs: Ids, scores: np.ndarray, sizes: tuple[int, int], many_to_one: bool) -> None:
        heights = (scores - np.quantile(scores, USUAL)).clip(min=0) if len(scores) else scores
        # Where many sources may have one target, its other pairs are no look-alikes.
        self.priors = {"of the source": -WEIGHT, "of the target": 0.0 if many_to_one else -WEIGHT}
        self.crowds = []
        self.reliefs = []
        """For each entity, by how much its term would rise if its best pair were gone, as a decoy's is."""
        for ends, size in zip(pairs.T, sizes, strict=True):
            place = places(ends, scores)
            second, third, fourth = (np.bincount(ends, heights * (place == rank), size) for rank in (1, 2, 3))
            self.crowds.append((second + third) / 2)
            self.reliefs.append(RELIEF * WEIGHT * (second - fourth) / 2)

    def features(self, pairs: Ids) -> Features:
        return {name: crowd[ends] for name, crowd, ends in zip(self.priors, self.crowds, pairs.T, strict=True)}
