"""Matching relations by the edges that they share between matched entities."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array

from kgalign.data.graph import Ids
from kgalign.methods.evidence.structure import Floats, Structure, matched_mass

NEGLIGIBLE = 0.002


@dataclass(frozen=True, eq=False)
class RelationMatch:
    weights: csr_array  # W[r, r′] = C[r, r′]/√(n_r·n_r′)
    shared: csr_array  # C[r, r′]
    mirrored: tuple[Floats, Floats]  # for each graph's relations, the share of edges that the other graph has too


def match_relations(source: Structure, target: Structure, top: Ids, mass: Floats) -> RelationMatch:
    """`top` is each source entity's best target and `mass` the belief in it, 0 where it is not to count."""
    (source_keys, source_relations), (target_keys, target_relations) = source.links, target.links
    target_mass = matched_mass(top, mass, target.size)
    first, second = np.divmod(source_keys, source.size)
    source_weights = mass[first] * mass[second]
    target_weights = np.multiply(*(target_mass[ends] for ends in np.divmod(target_keys, target.size)))

    here = np.flatnonzero(source_weights if len(target_keys) else [])
    images = top[first[here]] * target.size + top[second[here]]
    there = np.searchsorted(target_keys, images).clip(max=len(target_keys) - 1)
    here, there = (links[target_keys[there] == images] for links in (here, there))
    found = source_relations[here].T, target_relations[there].T
    shared = csr_array(found[0] @ diags_array(source_weights[here]) @ found[1].T)

    totals = 1 + source_relations.T @ source_weights, 1 + target_relations.T @ target_weights
    weights = csr_array(diags_array(totals[0] ** -0.5) @ shared @ diags_array(totals[1] ** -0.5))
    weights.data[weights.data < NEGLIGIBLE] = 0
    weights.eliminate_zeros()
    mirrored = [np.minimum(side @ source_weights[here] / total, 1) for side, total in zip(found, totals, strict=True)]
    return RelationMatch(weights, shared, (mirrored[0], mirrored[1]))
