"""Decoders: they re-rank each source's list of targets by what the other sources want."""

import numpy as np
from scipy.sparse import csr_array

from kgalign.data.graph import Ids
from kgalign.matching.metrics import DEPTH
from kgalign.matching.scorers import Ranking, Scorer, Scores

DECODERS = ("nearest", "csls", "sinkhorn")
CSLS_NEIGHBOURS = 10
SINKHORN_ROUNDS = 50
SINKHORN_TEMPERATURE = 0.05  # relative to the mean spread of a list, so that any scale of scores suits it


def decode(scorer: Scorer, sources: Ids, targets: Ids) -> dict[str, Ranking]:
    """The ranking of `targets` for `sources` under each decoder: `nearest`, `csls` and `sinkhorn`."""
    nearest = scorer.top_k(sources, targets, DEPTH)
    backward = scorer.reversed().top_k(targets, sources, CSLS_NEIGHBOURS)
    return {"nearest": nearest, "csls": csls(nearest, backward), "sinkhorn": sinkhorn(nearest)}


def csls(forward: Ranking, backward: Ranking) -> Ranking:
    """Cross-domain similarity local scaling (Lample et al., 2018), which discounts hubs.

        CSLS(x, y) = 2·s(x, y) − mean of x's 10 best scores − mean of y's 10 best scores

    Args:
        forward: Each source's best targets.
        backward: Each target's best sources.
    """
    target_means = np.zeros(backward.sources.max() + 1)
    target_means[backward.sources] = _mean_of_best(backward)
    scores = 2 * forward.scores - _mean_of_best(forward)[:, None] - target_means[forward.targets]
    return forward.rescored(scores, 3 * forward.tolerance)


def _mean_of_best(ranking: Ranking) -> Scores:
    best = ranking.scores[:, :CSLS_NEIGHBOURS]
    listed = ranking.targets[:, :CSLS_NEIGHBOURS] >= 0
    return best.sum(axis=1, where=listed) / np.maximum(listed.sum(axis=1), 1)


def sinkhorn(ranking: Ranking) -> Ranking:
    """A soft one-to-one assignment (Cuturi, 2013) among the listed pairs.

    The matrix exp(s/T) is scaled by columns and by rows in turn, until both sum to about 1. The new scores are the
    logarithms of its entries.
    """
    rows, places = np.nonzero(ranking.targets >= 0)
    if not len(rows):
        return ranking
    targets = ranking.targets[rows, places]
    gaps = ranking.scores[rows, places] - ranking.scores[rows, 0]
    spreads = np.zeros(len(ranking.sources))
    np.maximum.at(spreads, rows, -gaps)
    temperature = SINKHORN_TEMPERATURE * spreads.mean()
    if temperature <= ranking.tolerance:
        return ranking
    kernel = csr_array((np.exp(gaps / temperature), (rows, targets)), shape=(len(spreads), targets.max() + 1))
    row_scale = np.ones(kernel.shape[0])
    tiny = 1e-200
    for _ in range(SINKHORN_ROUNDS):
        column_scale = 1 / (kernel.T @ row_scale + tiny)
        row_scale = 1 / (kernel @ column_scale + tiny)
    scores = np.full(ranking.scores.shape, -np.inf)
    scores[rows, places] = gaps / temperature + np.log(row_scale[rows]) + np.log(column_scale[targets])
    return ranking.rescored(scores, 2 * ranking.tolerance / temperature)
