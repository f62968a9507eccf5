"""RpAlign's own generated triples (section 3.1 of the paper), in joint ids. The third kind is `swapped_triples`."""

from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from kgalign.data.graph import Ids, distinct_rows
from kgalign.parts.seeding import substituted

RelationConflicts = Literal["keep", "mutual", "drop", "drop-attested"]


def likely_relations(triples: Ids, partner: Ids, relation_count: int, conflicts: RelationConflicts = "keep") -> Ids:
    """For each relation, the one that most often joins the counterparts of its ends, or −1 (formulas 1 to 3)."""
    heads, relations, tails = triples[(partner[triples[:, [0, 2]]] >= 0).all(axis=1)].T
    ends = np.concatenate([heads * len(partner) + tails, partner[heads] * len(partner) + partner[tails]])
    here, there = (
        csr_array((np.ones(len(edges)), (relations, edges)), shape=(relation_count, len(ends)))
        for edges in np.unique(ends, return_inverse=True)[1].reshape(2, -1)
    )
    shared = (here @ there.T).tocoo()
    order = np.lexsort((shared.col, -shared.data))
    matched, first = np.unique(shared.row[order], return_index=True)
    best = np.full(relation_count, -1)
    best[matched] = shared.col[order][first]
    support = np.zeros(relation_count)
    support[matched] = shared.data[order][first]
    return np.where(in_conflict(best, support, conflicts), -1, best)


def in_conflict(best: Ids, support: np.ndarray, reading: RelationConflicts) -> np.ndarray:
    """Which relations lose their partner `best`, with which they share `support` triples (section 4.5.2)."""
    if reading == "keep":
        return np.zeros(len(best), dtype=bool)
    if reading == "mutual":
        return best[best] != np.arange(len(best))
    claims = support >= (2 if reading == "drop-attested" else 1)
    claimants = np.bincount(best[claims], minlength=len(best))
    return claimants[best] - claims > 0


def relation_triples(triples: Ids, partner: Ids, relation_count: int, conflicts: RelationConflicts = "keep") -> Ids:
    """Formula 4, for both graphs."""
    return distinct_rows(substituted(triples, 1, likely_relations(triples, partner, relation_count, conflicts)))


def anchor_triples(links: Ids, anchor: int) -> Ids:
    """Formula 5."""
    return np.insert(np.concatenate([links, links[:, ::-1]]), 1, anchor, axis=1)
