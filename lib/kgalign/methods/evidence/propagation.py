"""One round of evidence propagation: match relations, gather, propose, compete."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from kgalign.data.graph import Ids, Task
from kgalign.methods.evidence import gathering
from kgalign.methods.evidence.competition import compete, missing_edge_costs
from kgalign.methods.evidence.kernels import compiled, in_threads
from kgalign.methods.evidence.proposing import Profiles, profiles
from kgalign.methods.evidence.relations import RelationMatch, match_relations
from kgalign.methods.evidence.settings import EvidenceSettings
from kgalign.methods.evidence.structure import Beliefs, Floats, ShortIds, Structure, best_in_rows

FIRM = 0.4  # a top belief from here on counts towards relations and profiles
SETTLED = 0.9  # and from here on needs no search
HIGHEST_THRESHOLD = 10.0  # or a rising threshold and falling beliefs would feed each other
FULL_SIZE = 10_000  # entities; among fewer, a shared neighbour or profile is less of a coincidence
SEARCH_CELLS = 2**29  # the search is quadratic, so beyond this many pairs it is left out


@dataclass(frozen=True, eq=False)
class Round:
    """What a round read, which is all that explains the scores that it gave."""

    beliefs: Beliefs
    relations: RelationMatch
    weights: gathering.Weights
    profiles: Profiles
    costs: tuple[Floats, Floats]


class Propagation:
    """Beliefs about the entities of a task that are not yet linked. `hidden` seeds count as unlinked until revealed."""

    def __init__(self, settings: EvidenceSettings, task: Task, hidden: Ids, rng: np.random.Generator) -> None:
        self.settings, self.task, self.rng = settings, task, rng
        self.graphs = Structure.of(task.source), Structure.of(task.target)
        self.beliefs = Beliefs.of(task.clues.fixed, task.source.size, settings.beliefs)
        self.beliefs.fix(task.seeds[~np.isin(task.seeds[:, 0], hidden[:, 0])])
        self.scales: Floats = np.ones(task.target.size)
        self.rounds, self.threshold = 0, 0.0
        self.last: Round
        self._open(np.union1d(task.source_candidates, hidden[:, 0]), np.union1d(task.target_candidates, hidden[:, 1]))

    def reveal(self, hidden: Ids) -> None:
        self.beliefs.fix(hidden)
        self._open(self.task.source_candidates, self.task.target_candidates)

    def _open(self, sources: Ids, targets: Ids) -> None:
        self.sources, self.targets, self.arriving = sources, targets, self.graphs[1].arriving(targets)
        self._is_open = np.zeros(self.task.target.size + 1, dtype=bool)  # the last place is target −1
        self._is_open[targets] = True
        direct = sum(self.task.clues.direct.values(), csr_array((self.task.source.size, self.task.target.size)))
        self._direct, self._direct_scores = best_in_rows(direct[sources], np.diff(direct.indptr).max(initial=0))

    @property
    def matched(self) -> float:
        return float(self.beliefs.firm(FIRM)[1][self.sources].sum())

    def advance(self, cautious: bool) -> None:
        settings, sources = self.settings, self.sources
        if self.rounds:
            del self.last  # or two rounds' profiles would be held at once
        self.last = read = self._read()
        held = self.beliefs.rows(sources)
        # Names propose better and far more cheaply than the search, which then waits for the few sources left.
        searched = [self._searched(read.profiles)] if cautious or not self.task.clues.direct else []
        proposed = np.concatenate([held.targets, self._direct, *searched], axis=1)
        proposed[~self._is_open.take(proposed)] = -1
        targets, scores = gathering.gather(
            sources, proposed, self.graphs[0].leaving, self.arriving, self.beliefs, read.weights,
            np.sqrt(self.scales), settings.gathered, settings.hub_edges,
        )  # fmt: skip
        read.profiles.add_scores(sources, targets, scores)
        scores -= read.costs[1].take(targets)
        if self._direct.size:
            in_threads(_add_direct, len(sources), self._direct, self._direct_scores, targets, scores)
        if len(self.task.clues.rejected):
            targets[self.task.is_rejected(sources[:, None], targets.astype(np.int64))] = -1
        self.threshold = self._threshold() if cautious else 0.0
        temperature = settings.temperature if cautious else settings.early_temperature
        temperature *= max(1, np.log(FULL_SIZE) / np.log(len(self.targets) + len(self.task.seeds) + 2)) ** 0.5
        scores -= (read.costs[0][sources] + self.threshold)[:, None]
        scores /= temperature
        fresh, self.scales = compete(targets, scores, self.scales, settings.competition)
        if self.rounds:
            damping = settings.damping if cautious else settings.damping / 2
            fresh *= 1 - damping
            fresh[:, : settings.beliefs] += damping * held.probabilities
        self.beliefs = self.beliefs.with_best(sources, targets, fresh)
        self.rounds += 1

    @property
    def unmatched_shares(self) -> tuple[float, float]:
        """The share of open sources, and of open targets, that seem to have no counterpart; never quite 0.

        It is read off the half that has most matched neighbours, since the rest may merely lack evidence.
        """
        targets, beliefs = self.beliefs.rows(self.sources)
        matched = (
            beliefs.sum(axis=1),
            np.bincount(targets.ravel() + 1, beliefs.ravel(), len(self.scales) + 1)[self.targets + 1],
        )
        shares = []
        for mass, informed in zip(
            matched, (self.last.costs[0][self.sources], self.last.costs[1][self.targets]), strict=True
        ):
            telling = mass[informed >= np.median(informed)] if len(mass) else mass
            shares.append(max(len(telling) - telling.sum(), 0.5) / (len(telling) + 1))
        return shares[0], shares[1]

    def _threshold(self) -> float:
        """The evidence that a match needs. It follows the prior odds against a pair of unmatched entities."""
        if not self.settings.caution:
            return 0.0
        source, target = self.unmatched_shares
        return float(
            np.clip(1.5 * np.log(source * target / (1 - source)) + self.settings.caution, 0, HIGHEST_THRESHOLD)
        )

    def _read(self) -> Round:
        settings, (top, mass) = self.settings, self.beliefs.firm(FIRM)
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
            self.beliefs,
            relations,
            gathering.Weights.of(relations.weights, settings.gain, settings.floor),
            profiles(self.graphs, relations.weights, top, mass, strengths, settings.profile_width, self.rng),
            missing_edge_costs(self.graphs, relations.mirrored, top, mass, settings.missing_edge_cost),
        )

    def _searched(self, found: Profiles) -> ShortIds:
        """Proposals for the doubtful sources, among the targets that are not settled."""
        count, every = self.settings.beliefs, self.settings.search_every
        top, mass = self.beliefs.firm(SETTLED)
        doubtful = np.flatnonzero(mass[self.sources] == 0)
        free = self.targets[~np.isin(self.targets, top[mass > 0], kind="table")]
        if not every or self.rounds % every or not 0 < len(doubtful) * len(free) <= SEARCH_CELLS:
            return np.empty((len(self.sources), 0), dtype=np.int32)
        proposed = np.full((len(self.sources), min(count, len(free))), -1, dtype=np.int32)
        proposed[doubtful] = found.search(self.sources[doubtful], free, np.minimum(-np.log(self.scales) / 2, 6), count)
        return proposed


@compiled
def _add_direct(
    first_row: int, last_row: int, direct: ShortIds, direct_scores: Floats, targets: ShortIds, scores: Floats
) -> None:
    """A target with direct evidence stands in its own place or, as a repeat, among those held."""
    for row in range(first_row, last_row):
        for column in range(direct.shape[1]):
            if direct[row, column] >= 0:
                for place in range(targets.shape[1]):
                    if targets[row, place] == direct[row, column]:
                        scores[row, place] += direct_scores[row, column]
                        break
