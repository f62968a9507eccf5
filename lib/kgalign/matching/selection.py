"""One-to-one selection among proposed pairs, as all self-training needs it."""

import numpy as np

from kgalign.data.graph import Ids
from kgalign.matching.scorers import Scores


def resolve_conflicts(pairs: Ids, scores: Scores) -> Ids:
    """Positions, best first, of the pairs left when each source keeps its best pair, then each target."""
    kept = np.argsort(-scores, kind="stable")
    for side in (0, 1):
        kept = kept[np.sort(np.unique(pairs[kept, side], return_index=True)[1])]
    return kept
