"""How often the tokens of a pair's two entities go together among the present matches.

A token is something that an entity has, such as a neighbour or a relation. The graphs need not share it: if what was
born in Lyon in one graph tends to be French in the other, the two tokens go together.
"""

from typing import NamedTuple

import numpy as np

from kgalign.data.graph import Ids
from kgalign.methods.evidence.kernels import compiled
from kgalign.methods.evidence.learned.sparse import Lists, Places, numbered, rarest
from kgalign.methods.evidence.structure import Beliefs, Floats, ShortIds, Structure

MOST_TOKENS = 8  # of one kind; an entity keeps its rarest, so that a hub costs no more than any other
MAJORITY = 0.501  # no two entities believe in one counterpart as firmly as this
MEASURES = 3
ZERO, ONE = np.float32(0), np.float32(1)


class Tokens(NamedTuple):
    """One kind of token in one graph."""

    of_entities: Places
    """A row of `MOST_TOKENS` for each entity. Tokens count from 1, and a short row ends in 0."""
    holders: Lists
    """For each token, the entities that have it."""

    @classmethod
    def of(cls, entities: np.ndarray, keys: np.ndarray, size: int) -> "Tokens":
        """Each of `entities` has the token in `keys` beside it. One that no second entity has says nothing."""
        entities, tokens = np.divmod(np.unique(entities.astype(np.int64) << 32 | numbered(keys) + 1), 1 << 32)
        frequencies = np.bincount(tokens)[tokens]
        shared = np.flatnonzero(frequencies > 1)
        kept = shared[rarest(entities[shared], frequencies[shared], MOST_TOKENS)]
        of_entities = np.zeros((size, MOST_TOKENS), dtype=np.uint32)
        owners = entities[kept]
        of_entities[owners, np.arange(len(kept)) - np.searchsorted(owners, owners)] = tokens[kept]
        return cls(of_entities, Lists.of(tokens, entities, tokens.max(initial=0) + 1, kept))


def tokens_of(graph: Structure, link_kinds: Ids) -> dict[str, Tokens]:
    """Each kind of token, by the name of its term. `link_kinds` numbers the set of relations of each link."""
    relations = graph.relations.astype(np.int64)
    roots = graph.relation_roots.tocoo()
    count_levels = np.rint(3 * np.log(roots.data)).astype(np.int64).clip(max=7)  # 1, 2, 3 to 5, 6 to 10, ...
    degree_levels = np.log2(graph.degrees.clip(1)).astype(np.int64)
    found = {
        "co-occurring relations": (roots.row, 8 * roots.col.astype(np.int64) + count_levels),
        "co-occurring sets of relations": (graph.links.ends[0], link_kinds),
        "co-occurring degrees of neighbours": (graph.entities, 64 * relations + degree_levels[graph.neighbours]),
        "co-occurring neighbours": graph.links.ends,
        "co-occurring edges": (graph.entities, graph.size * relations + graph.neighbours),
    }
    return {name: Tokens.of(entities, keys, graph.size) for name, (entities, keys) in found.items()}


def co_occurrence(own: Tokens, other: Tokens, beliefs: Beliefs, pairs: Lists) -> Floats:
    """How well the tokens of j account for those of i, for each pair (i, j); of shape (pairs, 3).

    C(t, u) sums the beliefs of the matches that have token t on i's side and u on j's, n(t) those that have t, m(u)
    those that have u, and N all. C and n leave out the present matches of i and of j, or a pair would confirm itself.
    With p = C/(n + 1) and q = C/(m + ½), the three measures sum over the tokens t of i:

        max_u p,    max_u √(p·q),    log(1 + mean_u N·q/(n + 1))

    Args:
        own: The tokens on the side of i.
        other: Those on the side of j.
        beliefs: Of the side of i.
        pairs: For each i, its j. The result has their order.
    """
    top, mass = beliefs.firm(MAJORITY)
    matched = np.flatnonzero(mass)
    # In sixteenths, which float32 adds and takes away exactly. The last place stands for no entity.
    mass = np.append(np.rint(16 * mass) / 16, 0).astype(np.float32)
    claimant = np.full(len(other.of_entities), len(top), dtype=np.int32)
    claimant[top[matched]] = matched
    totals = np.bincount(other.of_entities.ravel(), mass[claimant].repeat(MOST_TOKENS), len(other.holders.starts))
    rarity = (1 / (totals + 0.5)).astype(np.float32)
    scales = (mass.sum() / np.count_nonzero(other.of_entities, axis=1).clip(1)).astype(np.float32)
    found = np.zeros((len(pairs.numbers), MEASURES), dtype=np.float32)
    _co_occurrence(own.holders, other.of_entities, pairs, top, mass, claimant, rarity, scales, found)
    return found


@compiled
def _co_occurrence(
    holders: Lists,
    tokens: Places,
    pairs: Lists,
    top: ShortIds,
    mass: Floats,
    claimant: ShortIds,
    rarity: Floats,
    scales: Floats,
    found: Floats,
) -> None:
    """It takes one token t at a time, so only one row of C is ever held."""
    holder_starts, holder_ids, _ = holders
    pair_starts, partners, _ = pairs
    together = np.zeros(len(rarity), np.float32)  # C(t, ·)
    together[0] = -1e30  # so that the end of a short row never counts
    counted = np.zeros(len(mass), np.float32)  # the belief with which each entity's match is in it
    for token in range(len(holder_starts) - 1):
        places = range(holder_starts[token], holder_starts[token + 1])
        total = ZERO
        for place in places:
            entity = holder_ids[place]
            counted[entity] = mass[entity]
            total += mass[entity]
            for column in range(MOST_TOKENS):
                together[tokens[top[entity], column]] += mass[entity]
        for place in places:
            entity = holder_ids[place]
            own = mass[entity]
            if pair_starts[entity] == pair_starts[entity + 1] or total == own:
                continue
            counted[entity] = 0
            for column in range(MOST_TOKENS):
                together[tokens[top[entity], column]] -= own
            for pair in range(pair_starts[entity], pair_starts[entity + 1]):
                partner = partners[pair]
                taken = counted[claimant[partner]]
                most = closest = lift = ZERO
                for column in range(MOST_TOKENS):
                    both = max(together[tokens[partner, column]] - taken, ZERO)
                    ratio = both * rarity[tokens[partner, column]]
                    most = max(most, both)
                    closest = max(closest, both * ratio)
                    lift += ratio
                if most:
                    share = ONE / (total - own - taken + ONE)
                    found[pair, 0] += most * share
                    found[pair, 1] += np.sqrt(closest * share)
                    found[pair, 2] += np.log(ONE + lift * share * scales[partner])
            counted[entity] = own
            for column in range(MOST_TOKENS):
                together[tokens[top[entity], column]] += own
        for place in places:
            entity = holder_ids[place]
            counted[entity] = 0
            for column in range(MOST_TOKENS):
                together[tokens[top[entity], column]] -= mass[entity]
