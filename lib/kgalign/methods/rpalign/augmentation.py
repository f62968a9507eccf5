"""RpAlign's data augmentation (section 3.1). Triples have shape (n, 3), and all ids are joint.

`partner` gives each entity's counterpart under the known links A, or −1. Both graphs are handled at once.
"""

from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from kgalign.data.graph import Ids, distinct_rows
from kgalign.data.triples import substituted

RelationConflicts = Literal["keep", "mutual", "drop", "drop-attested"]


def shared_triple_counts(triples: Ids, partner: Ids, relation_count: int) -> csr_array:
    """Formula 1: c(r, r′) counts the triples (h, r, t) for which (h′, r′, t′) is a triple of the other graph.

    h′ and t′ are the counterparts of h and t. The result has shape (relations, relations).
    """
    both_ends_linked = (partner[triples[:, [0, 2]]] >= 0).all(axis=1)
    heads, relations, tails = triples[both_ends_linked].T
    ends = heads * len(partner) + tails
    counterpart_ends = partner[heads] * len(partner) + partner[tails]
    own, images = np.unique(np.concatenate([ends, counterpart_ends]), return_inverse=True)[1].reshape(2, -1)
    shape = (relation_count, 2 * len(ends))
    joins = csr_array((np.ones(len(own)), (relations, own)), shape=shape)
    joins_counterparts = csr_array((np.ones(len(own)), (relations, images)), shape=shape)
    return joins @ joins_counterparts.T


def likely_relations(triples: Ids, partner: Ids, relation_count: int, conflicts: RelationConflicts = "keep") -> Ids:
    """Formulas 2 and 3: for each relation r, the r′ with the highest p(r′ | r) = c(r, r′)/Σ c(r, ·), or −1.

    The divisor is the same for every r′, so this is the r′ with the highest count.
    """
    counts = shared_triple_counts(triples, partner, relation_count).tocoo()
    highest_first = np.lexsort((counts.col, -counts.data))
    relations, first = np.unique(counts.row[highest_first], return_index=True)
    best = np.full(relation_count, -1)
    best[relations] = counts.col[highest_first][first]
    support = np.zeros(relation_count)
    support[relations] = counts.data[highest_first][first]
    return np.where(in_conflict(best, support, conflicts), -1, best)


def in_conflict(best: Ids, support: np.ndarray, reading: RelationConflicts) -> np.ndarray:
    """Section 4.5.2: which relations lose their likely counterpart, because the pair conflicts with another.

    Args:
        best: Each relation's likely counterpart, or −1.
        support: The number of triples that the two share.
        reading: The paper gives no rule. `keep` drops no pair. `mutual` keeps a pair only if each chose the other.
            `drop` drops it if another relation chose the same counterpart, and `drop-attested` only if that
            other relation shares two or more triples with it.
    """
    if reading == "keep":
        return np.zeros(len(best), dtype=bool)
    if reading == "mutual":
        return best[best] != np.arange(len(best))
    is_claim = support >= (2 if reading == "drop-attested" else 1)
    claims = np.bincount(best[is_claim], minlength=len(best))
    return claims[best] - is_claim > 0


def relation_triples(triples: Ids, partner: Ids, relation_count: int, conflicts: RelationConflicts = "keep") -> Ids:
    """Formula 4: T_r = {(h, r′, t) | (h, r, t) is a triple, and r′ is the likely counterpart of r}."""
    replacement = likely_relations(triples, partner, relation_count, conflicts)
    return distinct_rows(substituted(triples, 1, replacement))


def anchor_triples(links: Ids, anchor: int) -> Ids:
    """Formula 5: T_a = {(e_s, r_a, e_t), (e_t, r_a, e_s) | (e_s, e_t) ∈ A}, where `anchor` is the id of r_a.

    >>> anchor_triples(np.array([[0, 4]]), anchor=9).tolist()
    [[0, 9, 4], [4, 9, 0]]
    """
    both_ways = np.concatenate([links, links[:, ::-1]])
    return np.insert(both_ways, 1, anchor, axis=1)
