"""RpAlign's self-training (section 3.4): which predicted pairs become pseudo-labels."""

import numpy as np

from kgalign.data.graph import Ids, counterparts, distinct_rows
from kgalign.matching.scorers import Ranking, Scores


def labelled_share(iteration: int, warm_up: int, first: float, increase: float) -> float:
    """The paper's N, as a fraction, for an iteration counted from 1 (section 4.2).

    >>> [labelled_share(iteration, warm_up=3, first=20, increase=10) for iteration in (3, 4, 5, 13)]
    [0.0, 0.2, 0.3, 1.0]
    """
    if iteration <= warm_up:
        return 0.0
    return min(100.0, first + increase * (iteration - warm_up - 1)) / 100


def leads(ranking: Ranking, pairs: Ids, scores: Scores) -> Scores:
    """By how much each pair (n, 2) outscores the best other target of its source."""
    lists = ranking.rows(np.searchsorted(ranking.sources, pairs[:, 0]))
    runner_up = lists.scores.max(axis=1, where=lists.targets != pairs[:, 1:], initial=-np.inf)
    return scores - runner_up


def hard_negatives(near: Ids, links: Ids, entity_count: int) -> Ids:
    """Rivals of pseudo-labels, for the `standard` profile to train against. The paper has no such step.

    If (e, x) is among the `near` pairs while e is linked to e′ ≠ x, then x is a rival of e′.

    Returns:
        Distinct rows of e, e′, x in joint ids, of shape (n, 3). e may lie in either graph.
    """
    partner = counterparts(links, entity_count)
    entities, others = np.concatenate([near, near[:, ::-1]]).T
    contradicts = (partner[entities] >= 0) & (partner[entities] != others)
    return distinct_rows(np.stack([entities, partner[entities], others], axis=1)[contradicts])
