"""What becomes of an entity's edges if a pair is right: each is shared, missing, or leads to an unmatched neighbour.

A *link* (i, a) is all the edges from an entity to one neighbour, and its *kind* is the set of their relations.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from kgalign.data.graph import Ids
from kgalign.methods.evidence.kernels import compiled
from kgalign.methods.evidence.learned.sparse import Lists, Places, entries, numbered, rarest
from kgalign.methods.evidence.propagation import FIRM
from kgalign.methods.evidence.proposing import Bytes
from kgalign.methods.evidence.structure import Beliefs, Floats, ShortIds, Structure
from kgalign.methods.evidence.terms import NEIGHBOURS

MOST_LINKS = 24  # an entity keeps those to its least-connected neighbours, so that a hub costs no more than any other
MISSING = "missing edges"
UNMATCHED = "edges to unmatched neighbours"
WALKS = "walks of two steps"
TERMS = [NEIGHBOURS] * 6 + [MISSING] * 6 + [UNMATCHED] * 4 + [WALKS] * 3
"""The term that each column of `LinkReading.features` belongs to."""


@dataclass(frozen=True, eq=False)
class Surroundings:
    """What never changes of one graph's links. They are numbered as in `graph.links`."""

    graph: Structure
    kinds: Ids
    groups: Ids
    """The same for links of one kind to one neighbour."""
    rarity: Floats
    """1/√fan, where the fan is the size of the link's group."""
    leaving: Lists
    """For each entity, the neighbours that it keeps."""
    arriving: Lists
    """For each neighbour, the entities that keep it."""

    @classmethod
    def of(cls, graph: Structure) -> Self:
        """The surroundings of each entity of a graph."""
        entities, neighbours = graph.links.ends
        codes = np.random.default_rng(0).integers(2**40, size=graph.relation_count)  # whose sum names a set
        kinds = numbered(graph.links.relations.astype(np.int64) @ codes)
        groups = numbered(kinds * graph.size + neighbours)
        rarity = np.bincount(groups)[groups].astype(np.float32) ** -0.5
        kept = rarest(entities, graph.degrees[neighbours], MOST_LINKS)
        lists = Lists.of(entities, neighbours, graph.size, kept), Lists.of(neighbours, entities, graph.size, kept)
        return cls(graph, kinds, groups, rarity, *lists)


class LinkReading(NamedTuple):
    """What the present beliefs say of each link (i, a) of one graph, with the link's own part taken out."""

    counterparts: ShortIds
    """For each entity, the few entities of the other graph that it believes in, then −1."""
    probabilities: Floats
    chances: Floats
    """For each link, the beliefs of a as they would be without the vote of i."""
    survival: Floats
    """For each link, three estimates of the chance that it has an image; of shape (links, 3)."""
    image_kinds: Ids
    """The kind of each link's present image, or −1."""
    image_weights: Floats
    """The belief in that image."""
    shared: csr_array
    """Those beliefs, summed by the kind of the link and of its image."""

    @classmethod
    def of(cls, own: Surroundings, other: Surroundings, beliefs: Beliefs) -> "LinkReading":
        """Read the links of `own`, whose entities hold the `beliefs`."""
        entities, neighbours = own.graph.links.ends
        counterparts, probabilities = beliefs
        # The number of the link from i's best counterpart to each counterpart of a, or −1.
        images = np.full((len(entities), counterparts.shape[1]), -1, dtype=np.int32)
        links, places = np.nonzero((counterparts[neighbours] >= 0) & (counterparts[entities, :1] >= 0))
        ends = counterparts[entities[links], 0], counterparts[neighbours[links], places]
        images[links, places] = entries(other.graph.links.numbers, *ends) - 1

        mass = beliefs.firm(FIRM)[1]
        tried = mass[entities] * mass[neighbours]
        kept = tried * (images[:, 0] >= 0)
        found = np.flatnonzero(kept)
        image_kinds = np.full(len(entities), -1)
        image_kinds[found] = other.kinds[images[found, 0]]
        shape = own.kinds.max(initial=0) + 1, other.kinds.max(initial=0) + 1
        shared = csr_array((kept[found], (own.kinds[found], image_kinds[found])), shape=shape)

        # A shared edge multiplied the odds of a's match by about √(1 + 300·vote), as the plain score has it.
        links, places = np.nonzero(images >= 0)
        kinds = own.kinds[links]
        image = images[links, places]
        agreement = entries(shared, kinds, other.kinds[image]) / (shared.sum(axis=1)[kinds] + 1)
        votes = probabilities[entities[links], 0] * (agreement + 0.01) * own.rarity[links] * other.rarity[image]
        chances = probabilities[neighbours]
        chances[links, places] /= np.sqrt(1 + 300 * votes)
        no_match = np.maximum(1 - probabilities.sum(axis=1), 1e-9)
        chances /= (chances.sum(axis=1) + no_match[neighbours])[:, None]
        survival = _survival(own, tried, kept)
        return cls(*beliefs, chances.astype(np.float32), survival, image_kinds, kept, shared)

    def features(self, own: Surroundings, other: Surroundings, pairs: Lists) -> Floats:
        """Sums over the links of i, for each of the `pairs` (i, j); of shape (pairs, 19). `_sums` names them."""
        found = np.zeros((len(pairs.numbers), len(TERMS)), dtype=np.float32)
        kept = other.leaving.numbers
        modesty = other.graph.degrees.clip(1).astype(np.float32) ** -0.5
        here = own.arriving, own.kinds, own.rarity
        there = other.leaving, other.arriving, other.kinds[kept].astype(np.uint32), other.rarity[kept], modesty
        shared = self.shared.indptr.astype(np.int64), self.shared.indices.astype(np.int64), self.shared.data
        places = np.zeros(len(modesty), np.int8)  # of each b among the counterparts of a, counted from 1
        beside = np.zeros(len(modesty), np.float32)  # the weight of the steps from those counterparts to each b
        agreement = np.zeros(self.shared.shape[1], np.float32)
        arguments: tuple = *here, *there, *self[:-1], *shared, places, beside, agreement, found
        _sums(pairs, *arguments)
        return found


def _survival(own: Surroundings, tried: Floats, kept: Floats) -> Floats:
    """The share of the other links that have an image: of those of the same kind, to the same neighbour, and both."""

    def share(groups: np.ndarray, prior: Floats, strength: float) -> Floats:
        others_kept = np.bincount(groups, kept)[groups] - kept
        others_tried = np.bincount(groups, tried)[groups] - tried
        return (others_kept + strength * prior) / (others_tried + strength)

    by_kind = share(own.kinds, (kept.sum() + 1) / (tried.sum() + 2), 2)
    by_neighbour = share(own.graph.links.ends[1], by_kind, 1)
    by_both = share(own.groups, (by_kind + by_neighbour) / 2, 2)
    return np.stack([by_kind, by_neighbour, by_both], axis=1, dtype=np.float32).clip(0.01, 0.99)


@compiled
def _sums(
    pairs: Lists,
    own_arriving: Lists,
    own_kinds: Ids,
    own_rarity: Floats,
    leaving: Lists,
    arriving: Lists,
    kinds: Places,
    rarity: Floats,
    modesty: Floats,
    counterparts: ShortIds,
    probabilities: Floats,
    chances: Floats,
    survival: Floats,
    image_kinds: Ids,
    image_weights: Floats,
    shared_starts: Ids,
    shared_kinds: Ids,
    shared_weights: Floats,
    places: Bytes,
    beside: Floats,
    agreement: Floats,
    found: Floats,
) -> None:
    """It takes one neighbour a at a time, then each link (i, a), each pair (i, j), and each link (j, b)."""
    pair_starts, partners, _ = pairs
    own_starts, own_entities, own_links = own_arriving
    starts, neighbours, _ = leaving

    for a in range(len(own_starts) - 1):
        _mark(counterparts[a], probabilities[a], arriving, modesty, places, beside, np.int8(1))
        for own_entry in range(own_starts[a], own_starts[a + 1]):
            i = own_entities[own_entry]
            if pair_starts[i] == pair_starts[i + 1]:
                continue
            link = own_links[own_entry]
            # The share of the other links of this kind whose image is of each kind.
            kind_entries = range(shared_starts[own_kinds[link]], shared_starts[own_kinds[link] + 1])
            total = 1 - image_weights[link]
            for entry in kind_entries:
                total += shared_weights[entry]
            for entry in kind_entries:
                own_part = image_weights[link] * (shared_kinds[entry] == image_kinds[link])
                agreement[shared_kinds[entry]] = (shared_weights[entry] - own_part) / total
            cost_by_kind = -np.log(1 - survival[link, 0])
            cost_by_neighbour = -np.log(1 - survival[link, 1])
            cost = -np.log(1 - survival[link, 2])
            matched = 0.0
            for place in range(counterparts.shape[1]):
                matched += chances[link, place]

            for pair in range(pair_starts[i], pair_starts[i + 1]):
                j = partners[pair]
                shared = ratio = 0.0
                walks = rival = np.float32(0)  # rival: how well any link of j would do as the image
                for entry in range(starts[j], starts[j + 1]):
                    b = neighbours[entry]
                    alike = agreement[kinds[entry]]
                    rival = max(rival, alike)
                    walks += beside[b]
                    if places[b]:
                        chance = chances[link, places[b] - 1]
                        shared += chance
                        ratio += chance * (alike + 0.02) * rarity[entry] ** 2
                        found[pair, 0] += probabilities[a, places[b] - 1]
                        found[pair, 1] += chance * alike
                        found[pair, 2] += chance * own_rarity[link] * rarity[entry]
                        found[pair, 3] += chance * modesty[b]
                unmatched = 1 - matched
                if places[j]:  # if j is the counterpart of i it is not that of a, and no walk may pass it
                    unmatched += chances[link, places[j] - 1]
                    walks = np.float32(0)
                missing = 1 - unmatched - shared
                if shared:
                    found[pair, 4] += np.log(1 + 1000 * ratio) / 5
                    found[pair, 5] += shared * cost
                found[pair, 6] += missing
                found[pair, 7] += missing * cost_by_kind
                found[pair, 8] += missing * cost_by_neighbour
                found[pair, 9] += missing * cost
                found[pair, 10] += missing * rival  # a conflict: j has such a link, but to another entity
                found[pair, 11] += missing * rival * cost
                found[pair, 12] += unmatched
                found[pair, 13] += unmatched * survival[link, 2]
                found[pair, 14] += unmatched * rival
                found[pair, 15] += unmatched * survival[link, 2] * (1 - rival) * own_rarity[link]
                if walks:  # from i to a, across to its counterpart, and by way of b to j
                    found[pair, 16] += 10 * walks
                    found[pair, 17] += (1 - shared) * np.log(np.float32(1 + 300 * walks)) / 3
                    found[pair, 18] += missing * cost
            for entry in kind_entries:
                agreement[shared_kinds[entry]] = 0
        _mark(counterparts[a], probabilities[a], arriving, modesty, places, beside, np.int8(0))


@compiled
def _mark(
    counterparts: ShortIds,
    beliefs: Floats,
    arriving: Lists,
    modesty: Floats,
    places: Bytes,
    beside: Floats,
    on: np.int8,
) -> None:
    """Enter the counterparts of one entity in `places` and their neighbours in `beside`. `on` 0 wipes them out."""
    starts, entities, _ = arriving
    for place in range(len(counterparts)):
        counterpart = counterparts[place]
        if counterpart >= 0:
            places[counterpart] = on * (place + 1)
            weight = beliefs[place] * modesty[counterpart]
            for entry in range(starts[counterpart], starts[counterpart + 1]):
                beside[entities[entry]] = on * (beside[entities[entry]] + weight * modesty[entities[entry]])
