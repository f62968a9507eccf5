"""Scoring a method against the answers, which it never sees."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kgalign.data.benchmark import Answers
from kgalign.data.graph import Ids, Task
from kgalign.matching.decoders import decode
from kgalign.matching.metrics import DEPTH, Ranks, calibration, ranks_of
from kgalign.matching.scorers import ListScorer, Ranking, Scorer
from kgalign.methods.runtime import Step

DEGREE_BINS = (0, 2, 3, 4, 6, 10, 20, 50)  # lower ends, of the smaller degree in a link


@dataclass(frozen=True, eq=False)
class Trained:
    """What a method returned, with what it was given and the links that it is scored on."""

    task: Task
    answers: Answers
    scorer: Scorer


def link_rankings(scorer: Scorer, answers: Answers) -> dict[str, Ranking]:
    """Under each decoder, the best targets of each test link's source."""
    rows = np.searchsorted(answers.sources, answers.links[:, 0])
    return {name: found.rows(rows) for name, found in decode(scorer, answers.sources, answers.targets).items()}


def evaluate(scorer: Scorer, decoder: str, task: Task, answers: Answers) -> dict[str, Any]:
    """The measured fields of a record: the metrics under each decoder, and their analysis."""
    rankings = link_rankings(scorer, answers)
    ranks = {name: _ranks(ranking, answers) for name, ranking in rankings.items()}
    analysis = {"ties": ranks[decoder].hits_at_1_by_tie_rule()} | _by_degree(ranks[decoder], task, answers.links)
    if isinstance(scorer, ListScorer) and scorer.probabilities:
        confidence = np.maximum(rankings["nearest"].scores[:, 0], 0)
        analysis["calibration"] = calibration(confidence, ranks["nearest"].hits(1))
    decoders = {name: found.metrics() for name, found in ranks.items()}
    return {"decoder": decoder, "metrics": decoders[decoder], "decoders": decoders, "analysis": analysis}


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
