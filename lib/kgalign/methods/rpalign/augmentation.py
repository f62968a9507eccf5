"""RpAlign's own generated triples (section 3.1 of the paper), in joint ids. The third kind is `swapped_triples`."""

import numpy as np
from scipy.sparse import csr_array

from kgalign.data.graph import Ids, distinct_rows
from kgalign.parts.seeding import substituted


def likely_relations(triples: Ids, partner: Ids, relation_count: int) -> Ids:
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
    return best


def relation_triples(triples: Ids, partner: Ids, relation_count: int) -> Ids:
    """Formula 4, for both graphs."""
    return distinct_rows(substituted(triples, 1, likely_relations(triples, partner, relation_count)))


def anchor_triples(links: Ids, anchor: int) -> Ids:
    """Formula 5."""
    return np.insert(np.concatenate([links, links[:, ::-1]]), 1, anchor, axis=1)
