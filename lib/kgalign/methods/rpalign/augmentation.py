"""RpAlign's three kinds of generated triples (section 3.1 of the paper), in joint ids."""

import numpy as np
from scipy.sparse import csr_array

from kgalign.data.graph import Ids, distinct_rows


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


def substituted(triples: Ids, column: int, replacement: Ids) -> Ids:
    """Copies of the triples whose `column` has a replacement, with that in its place."""
    copies = triples[replacement[triples[:, column]] >= 0]
    copies[:, column] = replacement[copies[:, column]]
    return copies


def relation_triples(triples: Ids, partner: Ids, relation_count: int) -> Ids:
    """Formula 4, for both graphs."""
    return distinct_rows(substituted(triples, 1, likely_relations(triples, partner, relation_count)))


def anchor_triples(links: Ids, anchor: int) -> Ids:
    """Formula 5."""
    return np.insert(np.concatenate([links, links[:, ::-1]]), 1, anchor, axis=1)


def swapped_triples(triples: Ids, partner: Ids) -> Ids:
    """Section 3.1.3: one end at a time gives way to its counterpart."""
    return distinct_rows(np.concatenate([substituted(triples, end, partner) for end in (0, 2)]))
