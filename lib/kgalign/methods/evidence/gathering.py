"""Gathering evidence from neighbours: the one step that sparse algebra cannot express.

S(i, j) = Σ over the neighbours a of i of log(1 + gain·Σ_b P(a, b)·k), where k sums, over the edges (j, r′, b),
floor/√(deg a·deg b) + Σ over the edges (i, r, a) of W[r, r′]/√(fan(r, a)·fan(r′, b)).
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kgalign.data.graph import Ids
from kgalign.methods.evidence.kernels import compiled, in_threads, insert
from kgalign.methods.evidence.structure import Beliefs, EdgeLists, Floats, ShortIds

LEAST_BELIEF = 0.003
HUGE = 1e250  # products of odds stop here
SUPPORT, ODDS, APPEAL = range(3)  # what the kernel holds of a target, side by side so that one fetch brings all


class Weights(NamedTuple):
    """W in compressed rows, and the constants of the formula."""

    starts: Ids
    columns: Ids
    values: Floats
    column_count: int
    gain: float
    floor: float

    @classmethod
    def of(cls, matrix: csr_array, gain: float, floor: float) -> "Weights":
        """The constants, with W taken from a sparse matrix."""
        starts = matrix.indptr.astype(np.int64)
        columns = matrix.indices.astype(np.int64)
        return cls(starts, columns, matrix.data.astype(np.float64), matrix.shape[1], float(gain), float(floor))


def gather(
    sources: Ids,
    proposed: ShortIds,
    leaving: EdgeLists,
    arriving: EdgeLists,
    beliefs: Beliefs,
    weights: Weights,
    appeal: Floats,
    keep: int,
    hub_edges: int,
) -> tuple[ShortIds, Floats]:
    """Each source's `proposed` targets, in their places, then its `keep` best others by exp(S)·appeal; and their S.

    A neighbour whose counterparts have more than `hub_edges` edges only scores the targets that others found,
    so a hub costs no more than its edges. Empty places, and repeats, hold target −1.
    """
    targets = np.full((len(sources), proposed.shape[1] + keep), -1, dtype=np.int32)
    targets[:, : proposed.shape[1]] = proposed
    scores = np.zeros(targets.shape)
    arguments: tuple = sources, targets, scores, leaving, arriving, beliefs, weights, appeal, hub_edges

    def gather_rows(first_row: int, last_row: int) -> None:
        # The working arrays are made here, since Numba takes long to compile each kind of allocation.
        size = len(appeal)
        floats = np.zeros((size, 3)), np.zeros(weights.column_count), np.zeros(keep)
        lists = np.empty(size + 1, np.int32), np.empty(size + 1, np.int32), np.empty(len(beliefs.targets), np.int32)
        _gather(first_row, last_row, *arguments, (*floats, *lists, np.zeros(size + 1, np.int64)))

    in_threads(gather_rows, len(sources))
    return targets, scores


@compiled
def _gather(
    first_row: int,
    last_row: int,
    sources: Ids,
    targets: ShortIds,
    scores: Floats,
    leaving: EdgeLists,
    arriving: EdgeLists,
    beliefs: Beliefs,
    weights: Weights,
    appeal: Floats,
    hub_edges: int,
    working: tuple,
) -> None:
    size = len(appeal)
    width = targets.shape[1]
    # Tuples are taken apart once: each later use of one would count references to all its arrays.
    own_starts, neighbours, own_relations, own_rarity, own_modesty = leaving
    starts, others, relations, rarity, modesty = arriving
    counterparts, probabilities = beliefs
    weight_starts, weight_columns, weight_values, _, gain, least = weights
    # `counts` is of each entity's counterparts, and negative for a hub.
    # `marks` has a bit for each neighbour of a target, which spares most searches; the last is target −1.
    state, weight_row, best, reached, met, counts, marks = working
    for target in range(size):
        state[target, APPEAL] = appeal[target]
        for edge in range(starts[target], starts[target + 1]):
            marks[others[edge]] |= 1 << (target & 63)
    for entity in range(len(counts)):
        count = cost = 0
        while count < counterparts.shape[1] and probabilities[entity, count] >= LEAST_BELIEF:
            cost += starts[counterparts[entity, count] + 1] - starts[counterparts[entity, count]]
            count += 1
        counts[entity] = 0 if cost == 0 else -count if cost > hub_edges else count

    for row in range(first_row, last_row):
        met_count = 0
        limit = own_starts[sources[row] + 1]
        for of_hubs in (False, True):
            edge = own_starts[sources[row]]
            while edge < limit:
                neighbour = neighbours[edge]
                first_edge = edge
                while edge < limit and neighbours[edge] == neighbour:
                    edge += 1
                if (count := -counts[neighbour] if of_hubs else counts[neighbour]) <= 0:
                    continue
                for own in range(first_edge, edge):
                    for place in range(weight_starts[own_relations[own]], weight_starts[own_relations[own] + 1]):
                        weight_row[weight_columns[place]] += weight_values[place] * own_rarity[own]
                reached_count = 0
                for place in range(count):
                    counterpart = counterparts[neighbour, place]
                    belief = probabilities[neighbour, place]
                    floor = least * own_modesty[neighbour] * modesty[counterpart]
                    begin = starts[counterpart]
                    end = starts[counterpart + 1]
                    # All edges of the counterpart at once or, for a hub, those of each chosen target in turn.
                    for turn in range(width if of_hubs else 1):
                        other = begin
                        wanted = targets[row, turn] if of_hubs else 0
                        if of_hubs and not marks[wanted] >> (counterpart & 63) & 1:
                            continue
                        left = end - begin if of_hubs else 0
                        while left:  # a binary search, with no branch to mispredict
                            other += (others[other + left // 2] < wanted) * (left - left // 2)
                            left //= 2
                        while other < end and (not of_hubs or others[other] == wanted):
                            target = others[other]
                            reached[reached_count] = target
                            reached_count += state[target, SUPPORT] == 0
                            support = belief * (floor + weight_row[relations[other]] * rarity[other])
                            state[target, SUPPORT] += support + 1e-300
                            other += 1
                for place in range(reached_count):
                    target = met[met_count] = reached[place]
                    met_count += state[target, ODDS] == 0
                    state[target, ODDS] = min(max(state[target, ODDS], 1.0) * (1 + gain * state[target, SUPPORT]), HUGE)
                    state[target, SUPPORT] = 0
                for own in range(first_edge, edge):
                    for place in range(weight_starts[own_relations[own]], weight_starts[own_relations[own] + 1]):
                        weight_row[weight_columns[place]] = 0
            if not of_hubs:
                _choose(targets[row], met[:met_count], state, best)
        for place in range(width):
            if targets[row, place] >= 0 and state[targets[row, place], ODDS] > 0:
                scores[row, place] = np.log(state[targets[row, place], ODDS])
        for place in range(met_count):
            state[met[place], ODDS] = 0


@compiled
def _choose(chosen: ShortIds, met: ShortIds, state: Floats, best: Floats) -> None:
    """Blank the repeats among the proposals, and fill the places after them with the best other targets met."""
    keep = len(best)
    first = len(chosen) - len(best)
    count = 0
    others = chosen[first:]
    for place in range(first):
        if chosen[place] >= 0 and state[chosen[place], SUPPORT] == 0:
            state[chosen[place], SUPPORT] = 1  # free between neighbours, so it marks those listed
        else:
            chosen[place] = -1
    for target in met:
        value = state[target, ODDS] * state[target, APPEAL]
        if keep and (count < keep or value > best[keep - 1]) and state[target, SUPPORT] == 0:
            count = insert(others, best, count, target, value)
    for place in range(first):
        if chosen[place] >= 0:
            state[chosen[place], SUPPORT] = 0
