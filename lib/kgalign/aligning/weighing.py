"""How far each signal can be trusted. Identifiers and row numbers look alike by accident, and must get no weight.

A signal *nominates* the pairs that it alone singles out. With seeds, those nominations are simply checked.
Without, they must be borne out by something independent: another signal, or the edges between nominated pairs.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from kgalign.data.graph import Ids, Task, distinct_rows

STRONG = 0.8  # a similarity that nominates
ENOUGH_SEEDS = 10
BORNE_OUT = 0.25  # agreement above chance that earns the full weight
NOISE = 0.03  # and agreement that earns none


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
        tests = [(np.sum(own[tested[:, 0]] == tested[:, 1]), 0.0, len(tested))]
        if len(tested) < ENOUGH_SEEDS:
            others = [other for key, other in nominated.items() if key != name and signals[name].is_apart(signals[key])]
            tests += [_agreement(own, other) for other in others] + [edges.borne_out(own, others)]
        # Seeds may be a user's corrections of this very signal, so the edges can always speak for it.
        tests.append(edges.borne_out(own, []))
        weights[name] = _weight(tests, signals[name].plausible)
    return weights


def _agreement(own: Ids, other: Ids) -> tuple[float, float, int]:
    """Successes, those expected by chance, and trials."""
    both = (own >= 0) & (other >= 0)
    return (
        np.sum(own[both] == other[both]),
        min(1, both.sum()) * both.sum() / max(1, (other >= 0).sum()),
        both.sum(),
    )


def _weight(tests: list[tuple[float, float, int]], plausible: bool) -> float:
    """By the best test. An accident passes none, whereas a true signal may fail one that is itself an accident."""
    rates = [(hits - chance) / trials for hits, chance, trials in tests if hits - chance > 3 * chance**0.5 + 0.5]
    weight = float(np.clip((max(rates, default=0) - NOISE) / (BORNE_OUT - NOISE), 0, 1))
    # Only the seeds and its own edges may condemn a plausible signal: the other signals may be accidents.
    seed_trials, edge_trials = tests[0][2], tests[-1][2]
    untested = seed_trials < ENOUGH_SEEDS and edge_trials < ENOUGH_SEEDS
    return 1.0 if plausible and untested else weight


class _EdgeTest:
    def __init__(self, task: Task) -> None:
        self.seeds, self.size = task.seeds, task.target.size
        source, target = (
            graph.triples[graph.triples[:, 0] != graph.triples[:, 2]][:, [0, 2]] for graph in (task.source, task.target)
        )
        self.source = distinct_rows(np.concatenate([source, source[:, ::-1]]))
        self.target = np.unique(np.concatenate([target, target[:, ::-1]]) @ [self.size, 1])

    def borne_out(self, own: Ids, others: list[Ids]) -> tuple[float, float, int]:
        """Whether edges from nominated sources have images, at neighbours that any signal or seed places."""
        placed = np.full(len(own), -1)
        for nominated in [*others, own]:
            placed = np.where(nominated >= 0, nominated, placed)
        placed[self.seeds[:, 0]] = self.seeds[:, 1]
        near, far = own[self.source[:, 0]], placed[self.source[:, 1]]
        near, far = (ends[(near >= 0) & (far >= 0)] for ends in (near, far))
        ends = np.divmod(self.target, self.size)
        if not (np.isin(ends[0], near) & np.isin(ends[1], far)).any():  # the target says nothing of such entities
            return 0, 0.0, 0
        # Chance is the same test with the ends paired at random, which keeps the luck of hubs.
        shuffled = np.random.default_rng(0).permutation(far)
        hits, chance = (self._count(near * self.size + ends) for ends in (far, shuffled))
        return hits, chance, len(near)

    def _count(self, keys: Ids) -> int:
        return int(np.sum(self.target[np.searchsorted(self.target, keys).clip(max=len(self.target) - 1)] == keys))
