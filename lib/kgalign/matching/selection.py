"""One-to-one selection among scored pairs, as pseudo-labelling and the aligner need it."""

import numpy as np

from kgalign.data.graph import Ids, Task, no_links
from kgalign.matching.decoders import CSLS_NEIGHBOURS, csls
from kgalign.matching.scorers import Ranking, Scorer, Scores


def resolve_conflicts(pairs: Ids, scores: Scores, rounds: int = 1) -> Ids:
    """Make scored pairs one to one: each source keeps its best pair, and then each target does.

    Each further round does the same among the pairs whose ends are both still free.

    Returns:
        The positions in `pairs` of those that are left, best first.

    >>> resolve_conflicts(np.array([[0, 0], [1, 0], [1, 1]]), np.array([0.9, 0.8, 0.7]), rounds=2).tolist()
    [0, 2]
    """
    order = np.argsort(-scores, kind="stable")
    won = np.zeros(len(pairs), dtype=bool)
    free = order
    for _ in range(rounds):
        kept = free
        for side in (0, 1):
            kept = kept[np.sort(np.unique(pairs[kept, side], return_index=True)[1])]
        won[kept] = True
        free = free[~np.isin(pairs[free, 0], pairs[kept, 0]) & ~np.isin(pairs[free, 1], pairs[kept, 1])]
    return order[won[order]]


def select(ranking: Ranking, choices: int = 1, least: float = -np.inf) -> tuple[Ids, Scores]:
    """One-to-one pairs (n, 2) that score above `least`, best first, and their scores.

    A source that loses its target to another source tries its next one, up to `choices` targets in all.
    """
    pairs = ranking.pairs(choices)
    scores = ranking.scores[:, :choices][ranking.targets[:, :choices] >= 0]
    pairs = pairs[scores > least]
    scores = scores[scores > least]
    kept = resolve_conflicts(pairs, scores, rounds=choices)
    return pairs[kept], scores[kept]


def merge_pairs(pairs: Ids, scores: Scores, older: Ids, older_scores: Scores) -> tuple[Ids, Scores]:
    """New and older pairs together, best first, with their scores. Of two that conflict, the better one stays."""
    pairs = np.concatenate([pairs, older])
    scores = np.concatenate([scores, older_scores])
    kept = resolve_conflicts(pairs, scores)
    return pairs[kept], scores[kept]


def unlinked(task: Task, links: Ids) -> tuple[Ids, Ids]:
    """The candidates of each side that `links` leave free."""
    return np.setdiff1d(task.source_candidates, links[:, 0]), np.setdiff1d(task.target_candidates, links[:, 1])


def mutual_neighbours(scorer: Scorer, sources: Ids, targets: Ids) -> Ids:
    """The pairs in which each is the other's best under CSLS."""
    if not (len(sources) and len(targets)):
        return no_links()
    forward = scorer.top_k(sources, targets, 2 * CSLS_NEIGHBOURS)
    backward = scorer.reversed().top_k(targets, sources, 2 * CSLS_NEIGHBOURS)
    wanted = csls(forward, backward).targets[:, 0]
    wanted_by = csls(backward, forward).targets[:, 0]
    return np.stack([sources, wanted], axis=1)[wanted_by[np.searchsorted(targets, wanted)] == sources]
