"""From beliefs to confidence: what hidden seeds and dangling entities say against the beliefs."""

import numpy as np

from kgalign.data.graph import Ids
from kgalign.methods.evidence.structure import Beliefs, Floats

RETURN_OF_SOUND_SEEDS = 0.4  # of the confidence put on hidden seeds; sound ones give about 1, scrambled ones 0
HIGHEST_DANGLING = 0.4
TIED = 1e-9


def trust_in(beliefs: Beliefs, hidden: Ids) -> float:
    """The factor on every confidence: 1 unless the hidden seeds contradict the beliefs about them.

    Propagation talks itself into some alignment even from scrambled seeds. Hidden seeds then do not come back,
    whereas with a share of wrong seeds the others still do, and the alignment is sound.
    """
    claimed = beliefs.probabilities[hidden[:, 0], 0]
    confirmed = claimed[beliefs.targets[hidden[:, 0], 0] == hidden[:, 1]].sum()
    # Half a link's benefit of the doubt, so that a few doubtful seeds condemn nothing.
    return float(min(1, (confirmed + 0.5) / (RETURN_OF_SOUND_SEEDS * claimed.sum() + 0.5)))


def dangling_share(sure_share: float, sure_hidden: float, hidden: int) -> float:
    """The share of the candidates that have no counterpart, less one standard error.

    Hidden seeds all have one. So as far as candidates are surely matched less often than those, they dangle.

    Args:
        sure_share: The share of the candidates that are surely matched.
        sure_hidden: The number of hidden seeds that are.
        hidden: The number of hidden seeds.
    """
    expected = (sure_hidden + 1) / (hidden + 2)
    error = np.sqrt(expected * (1 - expected) / hidden)
    return float(np.clip((expected - error - sure_share) / expected, 0, HIGHEST_DANGLING))


def discounted(beliefs: Floats, nats: float) -> Floats:
    """Lower the odds, as where many entities lack a counterpart: those pair up, and then lend each other support."""
    factor = np.exp(-nats)
    return factor * beliefs / (factor * beliefs + 1 - beliefs)
