"""Matching relations by the edges that they share between matched entities."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array

from kgalign.methods.evidence.structure import Floats, ShortIds, Structure, matched_mass

NEGLIGIBLE = 0.002


@dataclass(frozen=True, eq=False)
class RelationMatch:
    """How far each relation r of the source corresponds to each relation r′ of the target."""

    weights: csr_array
    """W[r, r′] = C[r, r′]/√(n_r·n_r′), where n counts a relation's edges between matched entities."""
    shared: csr_array
    """C[r, r′]: the edges of r between matched entities whose image is an edge of r′."""
    mirrored: tuple[Floats, Floats]
    """For each graph's relations, the share of their edges that the other graph has too."""


def match_relations(source: Structure, target: Structure, top: ShortIds, mass: Floats) -> RelationMatch:
    """Count the edges that relations share between matched entities, each weighted by the beliefs in its two ends.

    Args:
        source: One graph.
        target: The other.
        top: Each source entity's best target.
        mass: The belief in that target, or 0 where it is not to count.
    """
    target_mass = matched_mass(top, mass, target.size)
    source_weights, target_weights = (
        matched.take(graph.links.ends[0]) * matched.take(graph.links.ends[1])
        for graph, matched in ((source, mass), (target, target_mass))
    )
    here = there = np.flatnonzero(source_weights)
    if len(here):
        images = target.links.numbers[tuple(top.take(ends[here]) for ends in source.links.ends)]
        here = here[images > 0]
        there = images[images > 0] - 1
    found = source.links.relations[here].T, target.links.relations[there].T
    shared = csr_array(found[0] @ diags_array(source_weights[here]) @ found[1].T)

    totals = 1 + source.links.relations.T @ source_weights, 1 + target.links.relations.T @ target_weights
    weights = csr_array(diags_array(totals[0] ** -0.5) @ shared @ diags_array(totals[1] ** -0.5))
    weights.data[weights.data < NEGLIGIBLE] = 0
    weights.eliminate_zeros()
    mirrored = [np.minimum(side @ source_weights[here] / total, 1) for side, total in zip(found, totals, strict=True)]
    return RelationMatch(weights, shared, (mirrored[0], mirrored[1]))
