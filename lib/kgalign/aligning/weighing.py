"""How far each signal can be trusted. Identifiers and row numbers look alike by accident, and must get no weight.

A signal *nominates* the pairs that it alone singles out. With seeds, those nominations are simply checked.
Without, they must be borne out by something independent: another signal, or the edges between nominated pairs.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kgalign.data.graph import Ids, Task, distinct_rows

STRONG = 0.8  # a similarity that nominates
ENOUGH_SEEDS = 10
BORNE_OUT = 0.25  # agreement above chance that earns the full weight
NOISE = 0.03  # and agreement that earns none


class Outcome(NamedTuple):
    """Of one test of a signal."""

    hits: float
    chance: float  # the hits that an accident would get
    trials: int


@dataclass(frozen=True, eq=False)
class Signal:
    similarity: csr_array  # source entities by target entities
    plausible: bool  # whether to trust it when nothing can test it: words are, serial numbers are not
    of_identifiers: bool = False

    def is_apart(self, other: "Signal") -> bool:
        """Serial identifiers and a column of numbers may be the same row numbers, and agree by the same accident."""
        return self.plausible or other.plausible or not (self.of_identifiers or other.of_identifiers)

    def nominations(self) -> Ids:
        """Each source's one strong best target, where no other source has that target; or −1."""
        found = self.similarity.tocoo()
        rows, columns, values = (part[found.data >= STRONG] for part in (found.row, found.col, found.data))
        best = np.zeros(found.shape[0])
        np.maximum.at(best, rows, values)
        rows, columns = rows[values == best[rows]], columns[values == best[rows]]
        alone = (np.bincount(rows)[rows] == 1) & (np.bincount(columns)[columns] == 1)
        nominated = np.full(found.shape[0], -1)
        nominated[rows[alone]] = columns[alone]
        return nominated


def weigh(signals: Mapping[str, Signal], task: Task) -> dict[str, float]:
    """A weight from 0 to 1 for each signal."""
    nominated = {name: signal.nominations() for name, signal in signals.items()}
    edges, weights = _EdgeTest(task), {}
    for name, own in nominated.items():
        tested = task.seeds[own[task.seeds[:, 0]] >= 0]
        by_seeds, by_others = Outcome(np.sum(own[tested[:, 0]] == tested[:, 1]), 0.0, len(tested)), []
        if len(tested) < ENOUGH_SEEDS:
            others = [other for key, other in nominated.items() if key != name and signals[name].is_apart(signals[key])]
            by_others = [_agreement(own, other) for other in others] + [edges.borne_out(own, others)]
        # Seeds may be a user's corrections of this very signal, so the edges can always speak for it.
        by_edges = edges.borne_out(own, [])
        # Only the seeds and its own edges may condemn a plausible signal: the other signals may be accidents.
        untested = max(by_seeds.trials, by_edges.trials) < ENOUGH_SEEDS
        weights[name] = 1.0 if signals[name].plausible and untested else _weight([by_seeds, by_edges, *by_others])
    return weights


def _agreement(own: Ids, other: Ids) -> Outcome:
    both = (own >= 0) & (other >= 0)
    chance = min(1, both.sum()) * both.sum() / max(1, (other >= 0).sum())
    return Outcome(np.sum(own[both] == other[both]), chance, both.sum())


def _weight(outcomes: list[Outcome]) -> float:
    """By the best test. An accident passes none, whereas a true signal may fail one that is itself an accident."""
    rates = [(hits - chance) / trials for hits, chance, trials in outcomes if hits - chance > 3 * chance**0.5 + 0.5]
    return float(np.clip((max(rates, default=0) - NOISE) / (BORNE_OUT - NOISE), 0, 1))


class _EdgeTest:
    def __init__(self, task: Task) -> None:
        self.seeds, self.size = task.seeds, task.target.size
        source, target = (
            graph.triples[graph.triples[:, 0] != graph.triples[:, 2]][:, [0, 2]] for graph in (task.source, task.target)
        )
        self.source, self.target = (distinct_rows(np.concatenate([ends, ends[:, ::-1]])) for ends in (source, target))
        self.keys = self.target @ [self.size, 1]

    def borne_out(self, own: Ids, others: list[Ids]) -> Outcome:
        """Whether edges from nominated sources have images, at neighbours that any signal or seed places."""
        placed = np.full(len(own), -1)
        for nominated in [*others, own]:
            placed = np.where(nominated >= 0, nominated, placed)
        placed[self.seeds[:, 0]] = self.seeds[:, 1]
        near, far = own[self.source[:, 0]], placed[self.source[:, 1]]
        near, far = (ends[(near >= 0) & (far >= 0)] for ends in (near, far))
        ends = self.target.T
        if not (np.isin(ends[0], near) & np.isin(ends[1], far)).any():  # the target says nothing of such entities
            return Outcome(0, 0.0, 0)
        # Chance is the same test with the ends paired at random, which keeps the luck of hubs.
        shuffled = np.random.default_rng(0).permutation(far)
        hits, chance = (self._count(near * self.size + ends) for ends in (far, shuffled))
        return Outcome(hits, chance, len(near))

    def _count(self, keys: Ids) -> int:
        keys = np.sort(keys)  # which makes the search many times faster
        return int(np.sum(self.keys[np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)] == keys))
