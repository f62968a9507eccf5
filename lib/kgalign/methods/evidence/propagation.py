"""One round of evidence propagation: match relations, gather, propose, compete."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from kgalign.data.graph import Ids, Task
from kgalign.methods.evidence import gathering
from kgalign.methods.evidence.competition import compete, missing_edge_costs
from kgalign.methods.evidence.proposing import Profiles, profiles
from kgalign.methods.evidence.relations import match_relations
from kgalign.methods.evidence.settings import EvidenceSettings
from kgalign.methods.evidence.structure import Beliefs, Floats, ShortIds, Structure, best_in_rows
from kgalign.methods.evidence.terms import Round

FIRM = 0.4  # a top belief from here on counts towards relations and profiles
SETTLED = 0.9  # and from here on needs no search
HIGHEST_THRESHOLD = 10.0  # or a rising threshold and falling beliefs would feed each other
OUTSIDERS_COST = 6.0  # nats, since fewer of them have a counterpart
FULL_SIZE = 10_000  # entities; among fewer, a shared neighbour or profile is less of a coincidence
SEARCH_CELLS = 2**29  # the search is quadratic, so beyond this many pairs it is left out


class Propagation:
    """Beliefs P(a, b) about the candidates of a task, which `advance` improves by one round.

    The `hidden` seeds count as candidates until they are revealed. With `outsiders`, the entities that are neither
    seeds nor candidates are matched among themselves. They are never answers, but they carry evidence.
    """

    def __init__(
        self,
        settings: EvidenceSettings,
        task: Task,
        graphs: tuple[Structure, Structure],
        hidden: Ids,
        rng: np.random.Generator,
        outsiders: bool = False,
    ) -> None:
        self.settings = settings
        self.task = task
        self.rng = rng
        self.graphs = graphs
        self.is_outside = np.full(task.source.size, outsiders), np.full(task.target.size, outsiders)
        for side, candidates in enumerate((task.source_candidates, task.target_candidates)):
            self.is_outside[side][candidates] = False
            self.is_outside[side][task.seeds[:, side]] = False
        self.beliefs = Beliefs.of(None, task.source.size, settings.beliefs)
        self.beliefs.fix(task.seeds[~np.isin(task.seeds[:, 0], hidden[:, 0])])
        self.scales: Floats = np.ones(task.target.size)  # the competition's v: low for a target that many want
        self.rounds = 0
        self.threshold = 0.0
        self.last: Round
        self._open(np.union1d(task.source_candidates, hidden[:, 0]), np.union1d(task.target_candidates, hidden[:, 1]))

    def reveal(self, hidden: Ids) -> None:
        """Treat the hidden seeds as known from now on."""
        self.beliefs.fix(hidden)
        self._open(self.task.source_candidates, self.task.target_candidates)

    def resume(self, beliefs: Beliefs, scales: Floats) -> None:
        """Go on from the beliefs of other runs, as if they were those of a first round."""
        self.beliefs = beliefs
        self.beliefs.fix(self.task.seeds)
        self.scales = scales
        self.rounds = 1

    def settle(self, links: Ids) -> None:
        """Leave the beliefs about these links as they are, and their entities out of all further rounds."""
        self._open(np.setdiff1d(self.pool[0], links[:, 0]), np.setdiff1d(self.pool[1], links[:, 1]))

    def _open(self, sources: Ids, targets: Ids) -> None:
        self.pool = sources, targets
        self.sources = sources = np.concatenate([sources, np.flatnonzero(self.is_outside[0])])
        self.targets = targets = np.concatenate([targets, np.flatnonzero(self.is_outside[1])])
        self.arriving = self.graphs[1].arriving(targets)
        self._is_open = np.zeros(self.task.target.size + 1, dtype=bool)  # the last place is target −1
        self._is_open[targets] = True
        clues = sum(self.task.clues.direct.values(), csr_array((self.task.source.size, self.task.target.size)))
        self._clued = best_in_rows(clues[sources], np.diff(clues.indptr).max(initial=0))[0]

    @property
    def matched(self) -> float:
        """The sum of the firm beliefs: about how many candidates are matched."""
        return float(self.beliefs.firm(FIRM)[1][self.pool[0]].sum())

    def spread(self, least: int, growth: float, after_round: Callable[[], None]) -> None:
        """Run `least` rounds without caution, and more while the matches still grow by this factor in each."""
        while self.rounds < max(least - 1, self.settings.most_rounds):
            before = self.matched
            self.advance(cautious=False)
            after_round()
            if self.rounds >= least and self.matched <= growth * before:
                break

    def advance(self, cautious: bool, search: bool = True) -> None:
        """One round. A cautious one is sharper, and allows for entities that have no counterpart."""
        settings = self.settings
        # Clues propose better and far more cheaply than the search, which then waits for the few sources left.
        targets, scores = self.scored_candidates(search and (cautious or not self.task.clues.direct))
        self.threshold = self._threshold() if cautious else 0.0
        temperature = settings.temperature if cautious else settings.early_temperature
        temperature *= max(1, np.log(FULL_SIZE) / np.log(len(self.targets) + len(self.task.seeds) + 2)) ** 0.5
        scores -= self.threshold
        scores[len(self.pool[0]) :] -= OUTSIDERS_COST
        scores /= temperature
        fresh, self.scales = compete(targets, scores, self.scales, settings.competition)
        self.believe(targets, fresh, settings.damping if cautious else settings.damping / 2)

    def believe(self, targets: ShortIds, fresh: Floats, damping: float) -> None:
        """End a round: mix `fresh` beliefs in its `targets` (n, k) with the last ones, whose targets come first."""
        if self.rounds:
            fresh *= 1 - damping
            fresh[:, : self.settings.beliefs] += damping * self.beliefs.probabilities[self.sources]
        self.beliefs = self.beliefs.with_best(self.sources, targets, fresh)
        self.rounds += 1

    def read(self, beliefs: Beliefs) -> Round:
        """Match the relations under these beliefs, and make all else that the terms of the score need."""
        settings = self.settings
        top, mass = beliefs.firm(FIRM)
        relations = match_relations(*self.graphs, top, mass)
        if not settings.relation_matching:
            relations = replace(relations, weights=csr_array(relations.weights.shape))
        strengths = (
            settings.relation_profile,
            settings.one_hop_profile,
            settings.two_hop_profile,
            settings.three_hop_profile,
        )
        return Round(
            beliefs,
            relations,
            gathering.Weights.of(relations.weights, settings.gain, settings.floor),
            profiles(self.graphs, relations.weights, top, mass, strengths, settings.profile_width, self.rng),
            missing_edge_costs(self.graphs, relations.mirrored, top, mass, settings.missing_edge_cost),
            self.task.clues.direct,
        )

    def scored_candidates(self, search: bool) -> tuple[ShortIds, Floats]:
        """Begin a round: each source's candidates, with those that it believes in first, and their scores (n, k)."""
        if hasattr(self, "last"):
            del self.last  # or two rounds' profiles would be held at once
        self.last = self.read(self.beliefs)
        searched = [self._searched(self.last.profiles)] if search else []
        proposed = np.concatenate([self.beliefs.targets[self.sources], self._clued, *searched], axis=1)
        proposed[~self._is_open.take(proposed)] = -1
        targets, scores = gathering.gather(
            self.sources,
            proposed,
            self.graphs[0].leaving,
            self.arriving,
            self.beliefs,
            self.last.weights,
            appeal=np.sqrt(self.scales),
            keep=self.settings.gathered,
            hub_edges=self.settings.hub_edges,
        )
        if len(self.targets) > len(self.pool[1]):
            targets[self.is_outside[1].take(targets) != self.is_outside[0][self.sources, None]] = -1
        for add_term in self.last.other_terms.values():
            add_term(self.sources, targets, scores)
        if not self.task.clues.allow_all:
            targets[self.task.is_ruled_out(self.sources[:, None], targets.astype(np.int64))] = -1
        return targets, scores

    @property
    def dangling_shares(self) -> tuple[float, float]:
        """The share of the source candidates, and of the target candidates, that seem to have no counterpart.

        It is read off the half that has most matched neighbours, since the rest may merely lack evidence.
        """
        sources, candidates = self.pool
        targets, beliefs = self.beliefs.rows(sources)
        by_source = beliefs.sum(axis=1)
        by_target = np.bincount(targets.ravel() + 1, beliefs.ravel(), len(self.scales) + 1)[candidates + 1]
        source_costs, target_costs = self.last.costs
        return _unmatched(by_source, source_costs[sources]), _unmatched(by_target, target_costs[candidates])

    def _threshold(self) -> float:
        """The evidence that a match needs. It follows the prior odds against a pair of dangling entities."""
        if not self.settings.caution:
            return 0.0
        source, target = self.dangling_shares
        log_odds = np.log(source * target / (1 - source))
        return float(np.clip(1.5 * log_odds + self.settings.caution, 0, HIGHEST_THRESHOLD))

    def _searched(self, found: Profiles) -> ShortIds:
        """Proposals for the doubtful sources, among the targets that are not settled."""
        count = self.settings.beliefs
        every = self.settings.search_every
        top, mass = self.beliefs.firm(SETTLED)
        doubtful = np.flatnonzero(mass[self.pool[0]] == 0)
        free = self.pool[1][~np.isin(self.pool[1], top[mass > 0], kind="table")]
        if not every or self.rounds % every or not 0 < len(doubtful) * len(free) <= SEARCH_CELLS:
            return np.empty((len(self.sources), 0), dtype=np.int32)
        penalties = np.minimum(-np.log(self.scales) / 2, 6)
        proposed = np.full((len(self.sources), min(count, len(free))), -1, dtype=np.int32)
        proposed[doubtful] = found.search(self.sources[doubtful], free, penalties, count)
        return proposed


def _unmatched(mass: np.ndarray, costs: Floats) -> float:
    """One less the mean belief, among the entities whose expected edges cost most; never quite 0."""
    telling = mass[costs >= np.median(costs)] if len(mass) else mass
    return max(len(telling) - telling.sum(), 0.5) / (len(telling) + 1)
