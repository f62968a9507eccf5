"""Scoring a method against the answers, which it never sees."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kgalign.data.benchmark import Answers
from kgalign.data.graph import Ids, Task, among
from kgalign.matching.decoders import decode
from kgalign.matching.metrics import DEPTH, Ranks, calibration, ranks_of
from kgalign.matching.scorers import ListScorer, Ranking, Scorer
from kgalign.matching.selection import mutually_best, select
from kgalign.methods.runtime import Step

DEGREE_BINS = (0, 2, 3, 4, 6, 10, 20, 50)  # lower ends, of the smaller degree in a link


@dataclass(frozen=True, eq=False)
class Trained:
    """What a method returned, with what it was given and the links that it is scored on."""

    task: Task
    answers: Answers
    scorer: Scorer


def link_rankings(decoded: dict[str, Ranking], answers: Answers) -> dict[str, Ranking]:
    """Of each decoder's lists, those of the test links' sources."""
    rows = np.searchsorted(answers.sources, answers.links[:, 0])
    return {name: found.rows(rows) for name, found in decoded.items()}


def evaluate(scorer: Scorer, decoder: str, task: Task, answers: Answers) -> dict[str, Any]:
    """The measured fields of a record: the metrics under each decoder, and their analysis."""
    decoded = decode(scorer, answers.sources, answers.targets)
    rankings = link_rankings(decoded, answers)
    ranks = {name: _ranks(ranking, answers) for name, ranking in rankings.items()}
    analysis = {"ties": ranks[decoder].hits_at_1_by_tie_rule()} | _by_degree(ranks[decoder], task, answers.links)
    has_confidence = isinstance(scorer, ListScorer) and scorer.probabilities
    if has_confidence:
        confidence = np.maximum(rankings["nearest"].scores[:, 0], 0)
        analysis["calibration"] = calibration(confidence, ranks["nearest"].hits(1))
    is_test = not among(answers.links, task.validation).any()
    if is_test and len(answers.sources) > len(answers.links):  # a method must also say which have a counterpart
        proposed = select(decoded["nearest"], least=0.5)[0] if has_confidence else mutually_best(decoded["csls"])
        analysis["links"] = link_quality(proposed, answers.links, task.validation)
    decoders = {name: found.metrics() for name, found in ranks.items()}
    return {"decoder": decoder, "metrics": decoders[decoder], "decoders": decoders, "analysis": analysis}


def link_quality(proposed: Ids, links: Ids, ignored: Ids) -> dict[str, float]:
    """The precision and recall of `proposed` pairs (n, 2), leaving out those with an entity of the `ignored` links.

    `precision` counts every pair that is not among the `links` as wrong. A reference is seldom complete, so
    `judged_precision` counts only the pairs of which it has an entity.
    """

    def touch(others: Ids) -> np.ndarray:
        return np.isin(proposed[:, 0], others[:, 0]) | np.isin(proposed[:, 1], others[:, 1])

    is_judged = touch(links)
    is_counted = is_judged | ~touch(ignored)
    right = int(among(proposed, links).sum())
    return {
        "proposed": int(is_counted.sum()),
        "precision": right / max(1, int(is_counted.sum())),
        "judged_precision": right / max(1, int(is_judged.sum())),
        "recall": right / len(links),
    }


def history_line(step: Step, answers: Answers) -> dict[str, float]:
    """A step's own values, with the accuracy of its scorer and the precision of its pseudo-labels."""
    line = {"step": step.number, **step.values}
    if step.scorer:
        line |= _ranks(step.scorer.top_k(answers.links[:, 0], answers.targets, DEPTH), answers).metrics()
    if step.pairs is not None:
        judged = step.pairs[np.isin(step.pairs[:, 0], answers.links[:, 0])]
        if len(judged):
            truth = dict(answers.links.tolist())
            line["pair_precision"] = float(np.mean([truth[source] == target for source, target in judged.tolist()]))
    return line


def _ranks(ranking: Ranking, answers: Answers) -> Ranks:
    return ranks_of(ranking, answers.links[:, 1], len(answers.targets))


def _by_degree(ranks: Ranks, task: Task, links: Ids) -> dict[str, Any]:
    right = ranks.hits(1)
    degrees = np.stack([task.source.degrees[links[:, 0]], task.target.degrees[links[:, 1]]], axis=1)
    bins = np.digitize(degrees.min(axis=1), DEGREE_BINS) - 1
    return {
        "by_degree": [
            {
                "from": DEGREE_BINS[b],
                "links": int((bins == b).sum()),
                "hits@1": float(right[bins == b].mean()),
            }
            for b in np.unique(bins)
        ],
        "mean_degree": {
            outcome: np.average(degrees, axis=0, weights=weights).tolist()
            for outcome, weights in (("success", right), ("failure", 1 - right))
            if weights.any()
        },
    }
