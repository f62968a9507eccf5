"""Three weak signals, which also propose targets that no shared neighbour leads to."""

from dataclasses import dataclass

import numpy as np
import torch
from numba import njit
from scipy.sparse import csr_array, diags_array

from kgalign.data.graph import Ids
from kgalign.matching.scorers import EmbeddingScorer
from kgalign.methods.evidence.structure import Floats, Structure, matched_mass
from kgalign.parts.tuning import short_products

SIGNALS = ("relation profile", "two-hop profile", "three-hop profile")


@dataclass(frozen=True, eq=False)
class Profiles:
    """A row an entity, such that the product of two rows is the sum of the weighted cosines of the signals."""

    source: Floats
    target: Floats

    def scores(self, sources: Ids, targets: Ids) -> Floats:
        return _products(self.source, self.target, sources, targets)

    def search(self, sources: Ids, targets: Ids, penalties: Floats, count: int) -> Ids:
        """Each source's best targets by score less penalty."""
        queries = np.column_stack([self.source[sources], np.ones(len(sources), dtype=np.float32)])
        keys = np.column_stack([self.target[targets], -penalties[targets].astype(np.float32)])
        scorer = EmbeddingScorer(torch.from_numpy(queries), torch.from_numpy(keys))
        with short_products():
            return targets[scorer.top_k(np.arange(len(sources)), np.arange(len(targets)), count).targets]


def profiles(
    graphs: tuple[Structure, Structure],
    weights: csr_array,
    top: Ids,
    mass: Floats,
    strengths: tuple[float, float, float],
    width: int,
    rng: np.random.Generator,
) -> Profiles:
    """Random projections of each entity's relations, and of the matched entities two and three hops away."""
    target = graphs[1]
    shares = (diags_array((weights.sum(axis=1) + 0.1) ** -0.5) @ weights).astype(np.float32)
    source_relations = shares @ rng.standard_normal((target.relation_count, width), dtype=np.float32)
    relation_rows = source_relations, shares.T @ source_relations

    labels = rng.standard_normal((target.size, width), dtype=np.float32)
    labels *= matched_mass(top, mass, target.size).astype(np.float32)[:, None]
    labelled = labels[top] * (mass > 0)[:, None], labels

    sides = []
    for graph, by_relation, own in zip(graphs, relation_rows, labelled, strict=True):
        spread = graph.spreading
        # What returns to an entity from itself would only confirm what is already believed of it.
        two_hops = spread @ (spread @ own) - spread.power(2).sum(axis=1)[:, None] * own
        rows = np.empty((graph.size, len(SIGNALS), width), dtype=np.float32)
        signals = graph.relation_counts.sqrt() @ by_relation, two_hops, spread @ two_hops
        for number, (signal, strength) in enumerate(zip(signals, strengths, strict=True)):
            lengths = np.sqrt(np.einsum("ij,ij->i", signal, signal)) + 1e-6
            np.multiply(signal, (strength**0.5 / lengths)[:, None], out=rows[:, number])
        sides.append(rows.reshape(graph.size, -1))
    return Profiles(*sides)


@njit(cache=True, nogil=True, fastmath=True)
def _products(source: Floats, target: Floats, sources: Ids, targets: Ids) -> Floats:
    found = np.zeros(targets.shape)
    for row in range(len(sources)):
        for place in range(targets.shape[1]):
            if targets[row, place] >= 0:
                first, second, total = source[sources[row]], target[targets[row, place]], np.float32(0)
                for column in range(len(first)):
                    total += first[column] * second[column]
                found[row, place] = total
    return found
