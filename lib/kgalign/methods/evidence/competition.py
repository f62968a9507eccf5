"""Sources compete for targets, and either may stay unmatched."""

import numpy as np

from kgalign.methods.evidence.kernels import compiled
from kgalign.methods.evidence.structure import Floats, ShortIds, Structure, matched_mass

LARGEST_SCORE = 300


def compete(targets: ShortIds, scores: Floats, scales: Floats, repeats: int) -> tuple[Floats, Floats]:
    """Beliefs u_i·X_ij·v_j with X = exp(S), u = 1/(1 + X·v) and v = 1/(1 + Xᵀ·u); and the new v.

    The 1 is the option of no match. `scales` is the last round's v, since the repeats alone do not converge.
    """
    odds = scores.clip(-LARGEST_SCORE, LARGEST_SCORE)
    np.exp(odds, out=odds)
    odds *= targets >= 0
    columns = targets.clip(0).astype(np.uint32)  # unsigned, which spares the kernel a test for negative places
    for _ in range(repeats):
        scales = 1 / (1 + _demand(columns, odds, scales))
    odds *= scales.take(targets)
    odds /= 1 + odds.sum(axis=1, keepdims=True)
    return odds, scales


@compiled
def _demand(columns: np.ndarray, odds: Floats, scales: Floats) -> Floats:
    """Xᵀ·u, in one pass over X."""
    demand = np.zeros(len(scales))
    for row in range(len(odds)):
        total = 1.0
        for place in range(odds.shape[1]):
            total += odds[row, place] * scales[columns[row, place]]
        share = 1 / total
        for place in range(odds.shape[1]):
            demand[columns[row, place]] += odds[row, place] * share
    return demand


def missing_edge_costs(
    graphs: tuple[Structure, Structure],
    mirrored: tuple[Floats, Floats],
    top: ShortIds,
    mass: Floats,
    weight: float,
) -> tuple[Floats, Floats]:
    """What any match of an entity must first make up for, on each side.

    An edge to a matched neighbour has an image with probability q, learned for its relation, so a pair that
    lacks it is less likely by 1 − q. The edges that a pair does share earn more than they cost.
    """
    masses = mass, matched_mass(top, mass, graphs[1].size)
    source, target = (
        np.bincount(g.entities, matched.take(g.neighbours) * np.log1p(-0.9 * shares).take(g.relations), g.size)
        for g, matched, shares in zip(graphs, masses, mirrored, strict=True)
    )
    return -weight * source, -weight * target
