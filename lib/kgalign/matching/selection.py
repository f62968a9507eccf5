"""One-to-one selection among proposed pairs, as all self-training needs it."""

import numpy as np

from kgalign.data.graph import Ids
from kgalign.matching.scorers import Scores


def resolve_conflicts(pairs: Ids, scores: Scores, rounds: int = 1) -> Ids:
    """Positions, best first, of the pairs left when each source keeps its best pair, then each target.

    Each further round does the same among the pairs whose ends are both still free.
    """
    order = np.argsort(-scores, kind="stable")
    won, free = np.zeros(len(pairs), dtype=bool), order
    for _ in range(rounds):
        kept = free
        for side in (0, 1):
            kept = kept[np.sort(np.unique(pairs[kept, side], return_index=True)[1])]
        won[kept] = True
        free = free[~np.isin(pairs[free, 0], pairs[kept, 0]) & ~np.isin(pairs[free, 1], pairs[kept, 1])]
    return order[won[order]]
