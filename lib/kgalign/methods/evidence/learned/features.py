"""The features of a pair. Each belongs to a named term, which an explanation lists, and each term to a family."""

from functools import partial
from itertools import permutations
from operator import call

import numpy as np
from scipy.sparse import csr_array

from kgalign.data.graph import Ids
from kgalign.host import in_parallel
from kgalign.methods.evidence.learned import edges
from kgalign.methods.evidence.learned.edges import LinkReading, Surroundings
from kgalign.methods.evidence.learned.sparse import Lists
from kgalign.methods.evidence.learned.tokens import MEASURES, co_occurrence, tokens_of
from kgalign.methods.evidence.proposing import PROFILE_NAMES
from kgalign.methods.evidence.structure import Beliefs, Floats, Structure
from kgalign.methods.evidence.terms import NEIGHBOURS, Round, values_of

LEAST_BELIEF = 0.02
COUNTERPARTS = 4  # of an entity, that the features heed
NATS = 10  # past which a term of the plain score grows only as its logarithm
DEGREES = "degrees"
CROSSED = "profiles of unlike hops"
FAMILIES = {
    "neighbours": [NEIGHBOURS],
    "profiles": [*PROFILE_NAMES, CROSSED],
    "degrees": [DEGREES],
    "missing edges": [edges.MISSING, edges.UNMATCHED],
    "walks": [edges.WALKS],
    "co-occurring relations": [
        "co-occurring relations",
        "co-occurring sets of relations",
        "co-occurring degrees of neighbours",
    ],
    "co-occurring neighbours": ["co-occurring neighbours", "co-occurring edges"],
}
"""The terms that the setting `left_out` takes away together."""

Columns = tuple[list[str], Floats]
"""Some features of n pairs: the term of each, and their values, of shape (n, features)."""


class Side:
    """What the features need of one graph, whatever the beliefs."""

    def __init__(self, graph: Structure) -> None:
        self.surroundings = Surroundings.of(graph)
        self.tokens = tokens_of(graph, self.surroundings.kinds)
        around = graph.degrees[graph.neighbours]
        counts = [graph.degrees, np.diff(graph.links.numbers.indptr)]
        inward = graph.relations % 2
        weighings = around / 10, 10 / around, inward, 1 - inward
        counts += [np.bincount(graph.entities, weights, graph.size) for weights in weighings]
        self.sizes = np.log1p(np.stack(counts, axis=1), dtype=np.float32)
        """For each entity: edges, neighbours, the sums of their degrees and of the inverses, edges in, edges out."""


class Features:
    """The features of any pairs in one round. Those of edges and tokens are taken from each graph in turn."""

    def __init__(self, sides: list[Side], read: Round) -> None:
        self.sides = sides
        self.read = read
        targets, probabilities = read.beliefs
        sources, places = np.nonzero(probabilities >= LEAST_BELIEF)
        shape = len(sides[0].sizes), len(sides[1].sizes)
        believed = csr_array((probabilities[sources, places], (sources, targets[sources, places])), shape=shape)
        self.beliefs = [Beliefs.of(matrix, matrix.shape[0], COUNTERPARTS) for matrix in (believed, believed.T)]
        surroundings = [side.surroundings for side in sides]
        self.links = in_parallel(LinkReading.of, surroundings, surroundings[::-1], self.beliefs)

    def of(self, pairs: Ids, plain: Floats) -> Columns:
        """All features of `pairs` (n, 2), whose plain scores are `plain` (n,)."""
        jobs = [partial(self._plain, pairs, plain), partial(self._degrees, pairs)]
        for own, side in enumerate(self.sides):
            partners = Lists.of(pairs[:, own], pairs[:, 1 - own], len(side.sizes))
            places = np.argsort(partners.numbers, kind="stable")
            jobs += [partial(self._edges, own, partners, places)]
            jobs += [partial(self._tokens, own, partners, places, name) for name in side.tokens]
        names, blocks = zip(*in_parallel(call, jobs), strict=True)
        return [name for part in names for name in part], np.concatenate(blocks, axis=1)

    def _plain(self, pairs: Ids, plain: Floats) -> Columns:
        """The terms of the plain score, and the profiles of one number of hops against those of another."""
        sources = pairs[:, 0].copy()
        targets = pairs[:, 1:].astype(np.int32)
        terms = self.read.other_terms
        others = [values_of(term, sources, targets) for term in terms.values()]
        neighbours = plain[:, None] - sum(others)
        crossed = [
            values_of(partial(self.read.profiles.add_scores, first, against=second), sources, targets)
            for first, second in permutations(PROFILE_NAMES[1:], 2)
        ]
        names = [NEIGHBOURS, *terms] + [CROSSED] * len(crossed)
        return names, np.arcsinh(np.concatenate([neighbours, *others, *crossed], axis=1, dtype=np.float32) / NATS)

    def _degrees(self, pairs: Ids) -> Columns:
        source, target = (side.sizes[ends] for side, ends in zip(self.sides, pairs.T, strict=True))
        values = np.concatenate([source, target, np.abs(source - target)], axis=1)
        return [DEGREES] * values.shape[1], values

    def _edges(self, own: int, partners: Lists, places: Ids) -> Columns:
        surroundings = self.sides[own].surroundings, self.sides[1 - own].surroundings
        return edges.TERMS, np.arcsinh(self.links[own].features(*surroundings, partners).take(places, axis=0))

    def _tokens(self, own: int, partners: Lists, places: Ids, name: str) -> Columns:
        tokens = self.sides[own].tokens[name], self.sides[1 - own].tokens[name]
        return [name] * MEASURES, np.arcsinh(co_occurrence(*tokens, self.beliefs[own], partners).take(places, axis=0))
