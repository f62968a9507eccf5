"""Choosing the pairs of a round that are worth describing by features."""

from typing import NamedTuple

import numpy as np

from kgalign.data.graph import Ids
from kgalign.methods.evidence.competition import compete
from kgalign.methods.evidence.propagation import Propagation
from kgalign.methods.evidence.settings import FEW_REPEATS
from kgalign.methods.evidence.structure import Floats, ShortIds

LISTED = 32  # pairs that are described for a source, at most
LEAST_LISTED = 2e-5
LEAST_FOR_OUTSIDERS = 1e-3


class Shortlist(NamedTuple):
    """The pairs of a round that are worth describing."""

    targets: ShortIds
    """All candidates of each open source, of shape (n, k)."""
    is_listed: np.ndarray
    """Of the same shape."""
    pairs: Ids
    plain: Floats
    """The plain score of each of the `pairs`."""

    @classmethod
    def of(cls, propagation: Propagation) -> "Shortlist":
        """Begin a round, and keep each source's likeliest pairs by the plain score and by its present beliefs."""
        targets, scores = propagation.scored_candidates(search=True)
        lenient = scores / propagation.settings.early_temperature
        chances, propagation.scales = compete(targets, lenient, propagation.scales, FEW_REPEATS)
        chances[:, : propagation.settings.beliefs] += propagation.beliefs.probabilities[propagation.sources]
        floors = np.where(propagation.is_outside[0][propagation.sources, None], LEAST_FOR_OUTSIDERS, LEAST_LISTED)
        least = np.maximum(np.sort(chances, axis=1)[:, -LISTED:][:, :1], floors)
        is_listed = (chances >= least) & (targets >= 0)
        pairs = np.stack([propagation.sources.repeat(is_listed.sum(axis=1)), targets[is_listed]], axis=1)
        return cls(targets, is_listed, pairs, scores[is_listed])
