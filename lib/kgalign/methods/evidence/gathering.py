"""Gathering evidence from neighbours: the one step that sparse algebra cannot express.

S(i, j) = Σ over the neighbours a of i of log(1 + gain·Σ_b P(a, b)·k), where k sums, over the edges (j, r′, b),
floor/√(deg a·deg b) + Σ over the edges (i, r, a) of W[r, r′]/√(fan(r, a)·fan(r′, b)).
"""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from numba import njit
from scipy.sparse import csr_array

from kgalign.data.graph import Ids
from kgalign.methods.evidence.structure import Beliefs, EdgeLists, Floats

LEAST_BELIEF = 0.003
HUGE = 1e250  # products of odds stop here

# Where the package cannot be written to, Numba keeps its cache in the user's cache folder.
compiled = njit(cache=True, nogil=True, error_model="numpy")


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
        starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        return cls(starts, columns, matrix.data.astype(np.float64), matrix.shape[1], float(gain), float(floor))


def gather(
    sources: Ids,
    proposed: Ids,
    leaving: EdgeLists,
    arriving: EdgeLists,
    beliefs: Beliefs,
    weights: Weights,
    appeal: Floats,
    keep: int,
    hub_edges: int,
) -> tuple[Ids, Floats]:
    """Each source's `proposed` targets, in their places, then its `keep` best others by exp(S)·appeal; and their S.

    A neighbour whose counterparts have more than `hub_edges` edges only scores the targets that others found,
    so a hub costs no more than its edges. Empty places, and repeats, hold target −1.
    """
    targets = np.pad(proposed, ((0, 0), (0, keep)), constant_values=-1)
    scores, threads = np.zeros(targets.shape), torch.get_num_threads()

    def work(first: int) -> None:
        rows = np.arange(first, len(sources), threads)
        _gather(rows, sources, targets, scores, leaving, arriving, beliefs, weights, appeal, keep, hub_edges)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, range(threads)))
    return targets, scores


@compiled
def _load(leaving: EdgeLists, first: int, limit: int, weights: Weights, row: Floats, on: bool) -> int:
    """Put Σ W[r, ·]/√fan over the edges to one neighbour into `row`, or clear it. Returns the next edge."""
    edge = first
    while edge < limit and leaving.others[edge] == leaving.others[first]:
        relation = leaving.relations[edge]
        for place in range(weights.starts[relation], weights.starts[relation + 1]):
            column = weights.columns[place]
            row[column] = row[column] + weights.values[place] * leaving.rarity[edge] if on else 0.0
        edge += 1
    return edge


@compiled
def _gather(
    rows: Ids,
    sources: Ids,
    targets: Ids,
    scores: Floats,
    leaving: EdgeLists,
    arriving: EdgeLists,
    beliefs: Beliefs,
    weights: Weights,
    appeal: Floats,
    keep: int,
    hub_edges: int,
) -> None:
    size, width = len(appeal), targets.shape[1]
    support, odds, weight_row = np.zeros(size), np.zeros(size), np.zeros(weights.column_count)
    reached, met, listed = np.empty(size, np.int64), np.empty(size, np.int64), np.full(size, -1)
    best = np.empty(keep + 1)
    starts, others, relations, rarity = arriving.starts, arriving.others, arriving.relations, arriving.rarity
    for row in rows:
        chosen, met_count, limit = targets[row], 0, leaving.starts[sources[row] + 1]
        for of_hubs in (False, True):
            edge = leaving.starts[sources[row]]
            while edge < limit:
                neighbour, count, cost = leaving.others[edge], 0, 0
                while count < beliefs.targets.shape[1] and beliefs.probabilities[neighbour, count] >= LEAST_BELIEF:
                    counterpart = beliefs.targets[neighbour, count]
                    cost += starts[counterpart + 1] - starts[counterpart]
                    count += 1
                if cost == 0 or (cost > hub_edges) != of_hubs:
                    edge += 1
                    continue
                following, reached_count = _load(leaving, edge, limit, weights, weight_row, True), 0
                for place in range(count):
                    counterpart, belief = (
                        beliefs.targets[neighbour, place],
                        beliefs.probabilities[neighbour, place],
                    )
                    floor = weights.floor * leaving.modesty[neighbour] * arriving.modesty[counterpart]
                    begin, end = starts[counterpart], starts[counterpart + 1]
                    # All edges of the counterpart at once or, for a hub, those of each chosen target in turn.
                    for turn in range(width if of_hubs else 1):
                        other = _first_edge(others, begin, end, chosen[turn]) if of_hubs else begin
                        while other < end and (not of_hubs or others[other] == chosen[turn]):
                            target = others[other]
                            if support[target] == 0:
                                reached[reached_count] = target
                                reached_count += 1
                            support[target] += belief * (floor + weight_row[relations[other]] * rarity[other]) + 1e-300
                            other += 1
                for target in reached[:reached_count]:
                    if odds[target] == 0:
                        odds[target], met[met_count] = 1.0, target
                        met_count += 1
                    odds[target] = min(odds[target] * (1 + weights.gain * support[target]), HUGE)
                    support[target] = 0
                _load(leaving, edge, limit, weights, weight_row, False)
                edge = following
            if not of_hubs:
                _choose(chosen, row, listed, met[:met_count], odds, appeal, best)
        for place in range(width):
            if chosen[place] >= 0 and odds[chosen[place]] > 0:
                scores[row, place] = np.log(odds[chosen[place]])
        for target in met[:met_count]:
            odds[target] = 0


@compiled
def _first_edge(others: Ids, begin: int, end: int, target: int) -> int:
    while begin < end:
        middle = (begin + end) // 2
        begin, end = (middle + 1, end) if others[middle] < target else (begin, middle)
    return begin


@compiled
def _choose(chosen: Ids, row: int, listed: Ids, met: Ids, odds: Floats, appeal: Floats, best: Floats) -> None:
    """Blank the repeats among the proposals, and fill the places after them with the best other targets met."""
    keep = len(best) - 1
    first, count = len(chosen) - keep, 0
    for place in range(first):
        if chosen[place] >= 0 and listed[chosen[place]] != row:
            listed[chosen[place]] = row
        else:
            chosen[place] = -1
    for target in met:
        value = odds[target] * appeal[target]
        if keep and listed[target] != row and (count < keep or value > best[keep - 1]):
            count = min(count + 1, keep)
            place = count - 1
            while place and best[place - 1] < value:
                best[place], chosen[first + place] = best[place - 1], chosen[first + place - 1]
                place -= 1
            best[place], chosen[first + place] = value, target
