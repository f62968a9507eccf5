"""Sources compete for targets, and either may stay unmatched."""

import numpy as np
from scipy.sparse import csr_array

from kgalign.data.graph import Ids
from kgalign.methods.evidence.structure import Floats, Structure, matched_mass

LARGEST_SCORE = 300


def compete(targets: Ids, scores: Floats, scales: Floats, repeats: int) -> tuple[Floats, Floats]:
    """Beliefs u_i·X_ij·v_j with X = exp(S), u = 1/(1 + X·v) and v = 1/(1 + Xᵀ·u); and the new v.

    The 1 is the option of no match. `scales` is the last round's v, since the repeats alone do not converge.
    """
    odds = np.exp(scores.clip(-LARGEST_SCORE, LARGEST_SCORE)) * (targets >= 0)
    rows, width = targets.shape
    matrix = csr_array((odds.ravel(), targets.ravel().clip(0), np.arange(rows + 1) * width), shape=(rows, len(scales)))
    for _ in range(repeats):
        scales = 1 / (1 + matrix.T @ (1 / (1 + matrix @ scales)))
    odds *= scales[targets]
    return odds / (1 + odds.sum(axis=1, keepdims=True)), scales


def missing_edge_costs(
    graphs: tuple[Structure, Structure],
    mirrored: tuple[Floats, Floats],
    top: Ids,
    mass: Floats,
    weight: float,
) -> tuple[Floats, Floats]:
    """What any match of an entity must first make up for, on each side.

    An edge to a matched neighbour has an image with probability q, learned for its relation, so a pair that
    lacks it is less likely by 1 − q. The edges that a pair does share earn more than they cost.
    """
    masses = mass, matched_mass(top, mass, graphs[1].size)
    source, target = (
        weight * np.bincount(g.entities, -matched[g.neighbours] * np.log1p(-0.9 * shares)[g.relations], g.size)
        for g, matched, shares in zip(graphs, masses, mirrored, strict=True)
    )
    return source, target
