"""One-to-one selection among scored pairs, as pseudo-labelling and the aligner need it."""

import numpy as np

from kgalign.data.graph import Ids, Task, no_links
from kgalign.matching.decoders import CSLS_NEIGHBOURS, csls
from kgalign.matching.scorers import Ranking, Scorer, Scores


def greatest(entities: Ids, scores: Scores, size: int) -> Scores:
    """For each of `size` entities, the greatest of its scores, or −∞."""
    found = np.full(size, -np.inf, np.result_type(scores, np.float32))
    np.maximum.at(found, entities, scores)
    return found


def winners(sources: Ids, targets: Ids, scores: Scores, rounds: int | None = None) -> Ids:
    """The positions, in rising order, of the scored pairs that a one-to-one matching takes.

    In a round each source names its best pair, of equal ones the first. The winners' entities then leave.

    Args:
        sources: Each pair's source.
        targets: Each pair's target.
        scores: Each pair's score.
        rounds: With None, a pair wins only if it is its target's best too. The rounds then go on to the end, and give
            the greedy matching. With a number, each target takes the best of the pairs that name it.

    >>> winners(np.array([0, 1, 1]), np.array([0, 0, 1]), np.array([0.9, 0.8, 0.7])).tolist()
    [0, 2]
    """
    has_won = np.zeros(len(scores), dtype=bool)
    is_taken = np.zeros((2, max(sources.max(initial=0), targets.max(initial=0)) + 1), dtype=bool)
    free = np.arange(len(scores))
    for _ in range(len(scores) if rounds is None else rounds):
        named = _best(sources, scores)
        if rounds is None:
            won = np.intersect1d(named, _best(targets, scores), assume_unique=True)
        else:
            won = named[_best(targets[named], scores[named])]
        if not len(won):
            break
        has_won[free[won]] = is_taken[0, sources[won]] = is_taken[1, targets[won]] = True
        left = np.flatnonzero(~(is_taken[0].take(sources) | is_taken[1].take(targets)))
        free, sources, targets, scores = free[left], sources[left], targets[left], scores[left]
    return np.flatnonzero(has_won)


def _best(entities: Ids, scores: Scores) -> Ids:
    """The position of each entity's first best score, in rising order."""
    size = entities.max(initial=0) + 1
    tops = np.flatnonzero(scores == greatest(entities, scores, size)[entities])
    first = np.full(size, len(scores))
    np.minimum.at(first, entities[tops], tops)
    return tops[first[entities[tops]] == tops]


def resolve_conflicts(pairs: Ids, scores: Scores, rounds: int | None = 1) -> Ids:
    """Make scored pairs (n, 2) one to one, as `winners` does, and give the positions of those left, best first.

    >>> resolve_conflicts(np.array([[0, 0], [1, 0], [1, 1]]), np.array([0.7, 0.6, 0.8]), rounds=2).tolist()
    [2, 0]
    """
    won = winners(pairs[:, 0], pairs[:, 1], scores, rounds)
    return won[np.argsort(-scores[won], kind="stable")]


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


def mutually_best(ranking: Ranking) -> Ids:
    """The pairs (n, 2) that are first in their source's list, and that no other list's pair for that target beats."""
    is_listed = ranking.targets >= 0
    best = greatest(ranking.targets[is_listed], ranking.scores[is_listed], ranking.targets.max(initial=0) + 1)
    pairs, scores = select(ranking)
    return pairs[scores >= best[pairs[:, 1]]]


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
