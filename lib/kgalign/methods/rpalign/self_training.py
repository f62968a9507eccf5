"""Labelling new pairs (section 3.4 of the paper)."""

import numpy as np

from kgalign.data.graph import Ids, counterparts, distinct_rows
from kgalign.matching.scorers import Ranking, Scores
from kgalign.matching.selection import merged, select


def labelled_share(iteration: int, warm_up: int, first: float, increase: float) -> float:
    """N of the paper, as a fraction, for an iteration counted from 1."""
    return 0.0 if iteration <= warm_up else min(100.0, first + increase * (iteration - warm_up - 1)) / 100


def propose(ranking: Ranking, older: Ids, older_scores: Scores, by_lead: bool, choices: int) -> Ids:
    """Each source's best target, with conflicts resolved, and then set against the `older` pairs; surest first."""
    pairs, scores = merged(*select(ranking, choices), older, older_scores)
    if not by_lead:
        return pairs
    lists = ranking.rows(np.searchsorted(ranking.sources, pairs[:, 0]))
    runner_up = lists.scores.max(axis=1, where=lists.targets != pairs[:, 1:], initial=-np.inf)
    return pairs[np.argsort(runner_up - scores, kind="stable")]


def rivals(near: Ids, links: Ids, entity_count: int) -> Ids:
    """Rows of entity, partner, rival: the `near` pairs that contradict a link, seen from its end. Joint ids."""
    partner = counterparts(links, entity_count)
    entities, others = np.concatenate([near, near[:, ::-1]]).T
    contradicts = (partner[entities] >= 0) & (partner[entities] != others)
    return distinct_rows(np.stack([entities, partner[entities], others], axis=1)[contradicts])
