"""A pair's score is a sum of named terms, in nats. Ranking adds them up, and an explanation lists them.

S(i, j) = neighbours + four profiles + the task's clues − the cost of the edges expected
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from kgalign.data.graph import Ids
from kgalign.methods.evidence import gathering
from kgalign.methods.evidence.kernels import compiled, in_threads
from kgalign.methods.evidence.proposing import PROFILE_NAMES, Profiles
from kgalign.methods.evidence.relations import RelationMatch
from kgalign.methods.evidence.structure import Beliefs, EdgeLists, Floats, ShortIds

NEIGHBOURS = "neighbour"
EXPECTED_EDGES = "cost of the edges expected"

Term = Callable[[Ids, ShortIds, Floats], None]
"""Given sources (n,) and their targets (n, k), a term adds its value to the scores (n, k). Target −1 is no pair."""


@dataclass(frozen=True, eq=False)
class Round:
    """All that a round reads from the beliefs before it, and so all that its scores depend on."""

    beliefs: Beliefs
    relations: RelationMatch
    weights: gathering.Weights
    profiles: Profiles
    costs: tuple[Floats, Floats]
    """For each source and each target, the cost of the edges that a match of it should have."""
    clues: Mapping[str, csr_array]

    def neighbour_term(self, leaving: EdgeLists, arriving: EdgeLists, sources: Ids, targets: ShortIds) -> Floats:
        """The first term, for given targets (n, k). A round gets it from the same kernel, as it gathers targets."""
        appeal = np.ones(len(arriving.starts) - 1)
        return gathering.gather(sources, targets, leaving, arriving, self.beliefs, self.weights, appeal, 0, 1)[1]

    @property
    def other_terms(self) -> dict[str, Term]:
        """All terms but the neighbours', by name."""
        terms: dict[str, Term] = {name: partial(self.profiles.add_scores, name) for name in PROFILE_NAMES}
        terms |= {name: partial(_add_clue, clue) for name, clue in self.clues.items()}
        return terms | {EXPECTED_EDGES: self._subtract_costs}

    def _subtract_costs(self, sources: Ids, targets: ShortIds, scores: Floats) -> None:
        scores -= self.costs[1].take(targets)
        scores -= self.costs[0][sources, None]


def values_of(term: Term, sources: Ids, targets: ShortIds) -> Floats:
    """One term alone, of the shape of `targets`."""
    scores = np.zeros(targets.shape)
    term(sources, targets, scores)
    return scores


def _add_clue(clue: csr_array, sources: Ids, targets: ShortIds, scores: Floats) -> None:
    in_threads(_add_entries, len(sources), clue.indptr, clue.indices, clue.data, sources, targets, scores)


@compiled
def _add_entries(
    first_row: int,
    last_row: int,
    starts: Ids,
    columns: Ids,
    values: Floats,
    sources: Ids,
    targets: ShortIds,
    scores: Floats,
) -> None:
    for row in range(first_row, last_row):
        for entry in range(starts[sources[row]], starts[sources[row] + 1]):
            for place in range(targets.shape[1]):
                if targets[row, place] == columns[entry]:
                    scores[row, place] += values[entry]
                    break
