"""What the two entities' edges say, given the links that are trusted so far."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from kgalign.aligning.signals import Features, Signal
from kgalign.data.graph import Ids
from kgalign.host import reused_memory
from kgalign.methods.evidence.explanation import neighbour_rows, relation_table
from kgalign.methods.evidence.propagation import Propagation
from kgalign.methods.evidence.proposing import PROFILE_NAMES
from kgalign.methods.evidence.structure import Beliefs
from kgalign.methods.evidence.terms import EXPECTED_EDGES, NEIGHBOURS, values_of

LEVELLING = 10  # nats, past which a term grows only as its logarithm, or hubs would outweigh all else
ROW_WIDTH = 8  # targets that the kernels score at once for a source


class StructureSignal(Signal):
    """The terms of the method `evidence`, with each neighbour counted by the confidence in its own link.

    Propagation's own beliefs say which candidate is best, however poor all are. Read from those, wrong matches
    would vouch for each other.
    """

    name = "structure"
    family = "structure"

    def __init__(self, propagation: Propagation, pairs: Ids, confidence: np.ndarray) -> None:
        task = propagation.task
        self.propagation = propagation
        trusted = csr_array((confidence, tuple(pairs.T)), shape=(task.source.size, task.target.size))
        beliefs = Beliefs.of(trusted, task.source.size, 2)
        beliefs.fix(task.seeds)
        with reused_memory():
            self.round = propagation.read(beliefs)
        self.priors = {NEIGHBOURS: 0.4, **dict.fromkeys(PROFILE_NAMES, 0.2), EXPECTED_EDGES: 0.4}

    def features(self, pairs: Ids) -> Features:
        is_first = np.diff(pairs[:, 0], prepend=-1) != 0
        places = np.arange(len(pairs)) - np.flatnonzero(is_first)[np.cumsum(is_first) - 1]
        columns = places % ROW_WIDTH
        rows = np.cumsum(columns == 0) - 1
        sources = pairs[columns == 0, 0]
        targets = np.full((len(sources), ROW_WIDTH), -1, dtype=np.int32)
        targets[rows, columns] = pairs[:, 1]

        source, target = self.propagation.graphs
        terms = {
            name: values_of(term, sources, targets)
            for name, term in self.round.other_terms.items()
            if name in self.priors
        }
        terms[NEIGHBOURS] = self.round.neighbour_term(source.leaving, target.arriving(pairs[:, 1]), sources, targets)
        return {name: LEVELLING * np.arcsinh(terms[name][rows, columns] / LEVELLING) for name in self.priors}

    def parts(self, pair: Ids, values: Mapping[str, float]) -> list[tuple]:
        """The neighbours' part is shared out among the neighbours."""
        rows = neighbour_rows(self.propagation, self.round, *pair)
        scale = values[NEIGHBOURS] / (sum(row[0] for row in rows) or 1)
        others = [(value, name) for name, value in values.items() if name != NEIGHBOURS]
        return [(scale * value, *edges) for value, *edges in rows] + others

    def matched_relations(self) -> pd.DataFrame:
        """The pairs of relations that the trusted links bear out."""
        return relation_table(self.propagation.task, self.round)
