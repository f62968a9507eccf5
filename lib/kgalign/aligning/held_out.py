"""Confidence for methods whose scores are not probabilities, learned from seeds that they did not see."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from kgalign.data.graph import Task
from kgalign.errors import KgalignError
from kgalign.matching.scorers import ListScorer, Scorer
from kgalign.methods.base import fit
from kgalign.methods.runtime import Runtime

FEWEST_SEEDS = 30
HELD_OUT = 0.2
LISTED = 10


def fit_with_confidence(method: Any, task: Task, runtime: Runtime) -> ListScorer:
    """Trains on four fifths of the seeds. The rest say how often a pair with given scores is right."""
    if len(task.seeds) < FEWEST_SEEDS:
        raise KgalignError(
            f"This method learns from seed links and needs at least {FEWEST_SEEDS}; it got {len(task.seeds)}. "
            "The default method, evidence, needs none where there are names or values."
        )
    reduced = task.with_validation(HELD_OUT)
    held_out = reduced.validation
    reduced = replace(reduced, validation=task.validation)
    pairs, features = _described(fit(method, reduced, runtime), reduced)

    partner = np.full(task.source.size, -1)
    partner[held_out[:, 0]] = held_out[:, 1]
    known = partner[pairs[:, 0]] >= 0
    right = partner[pairs[:, 0]] == pairs[:, 1]
    if right[known].any():
        confidence = LogisticRegression(C=10).fit(features[known], right[known]).predict_proba(features)[:, 1]
    else:
        confidence = np.zeros(len(pairs))
    confidence /= np.maximum(np.bincount(pairs[:, 0], confidence), 1)[pairs[:, 0]]
    is_open = ~known & ~np.isin(pairs[:, 1], held_out[:, 1])
    return ListScorer(pairs[is_open], confidence[is_open], probabilities=True)


def _described(scorer: Scorer, task: Task) -> tuple[np.ndarray, np.ndarray]:
    """Each source's best pairs, with their score and their lead over the best rival on each side."""
    forward = scorer.top_k(task.source_candidates, task.target_candidates, LISTED)
    backward = scorer.reversed().top_k(task.target_candidates, task.source_candidates, 2)
    pairs = forward.pairs()
    scores = forward.scores[forward.targets >= 0]
    features = [scores]
    for ranking, (own, other) in ((forward, pairs.T), (backward, pairs.T[::-1])):
        lists = ranking.rows(np.searchsorted(ranking.sources, own))
        rival = lists.scores.max(axis=1, where=lists.targets != other[:, None], initial=scores.min())
        features += [scores - rival, scores > rival + ranking.tolerance]
    table = np.stack(features, axis=1).astype(float)
    return pairs, (table - table.mean(axis=0)) / (table.std(axis=0) + 1e-12)
