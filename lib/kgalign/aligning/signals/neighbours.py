"""What the edges say where names and values have already linked all that can be linked."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from kgalign.aligning.entities import Entities
from kgalign.aligning.signals import Features, Signal
from kgalign.data.graph import Ids, Task

LEAST_TRUST = 0.05


def trusted_links(sides: tuple[Entities, Entities], pairs: Ids, confidence: np.ndarray) -> csr_array:
    """Sources by targets: the confidence in each pair, where it is worth counting."""
    is_trusted = confidence > LEAST_TRUST
    shape = sides[0].graph.size, sides[1].graph.size
    return csr_array((confidence[is_trusted], tuple(pairs[is_trusted].T)), shape=shape)


def trust_between(pairs: Ids, source: csr_array, trusted: csr_array, target: csr_array) -> np.ndarray:
    """For each pair, the trust in links between what its two ends lead to, up to 1."""
    reached = (source @ trusted)[pairs[:, 0]]
    return reached.multiply(target[pairs[:, 1]]).sum(axis=1).clip(max=1)


class NeighbourSignal(Signal):
    """Whether a neighbour of the source is linked to a neighbour of the target. It decides between close rivals."""

    name = "linked neighbours"
    family = "structure"

    def __init__(self, sides: tuple[Entities, Entities], task: Task, pairs: Ids, confidence: np.ndarray) -> None:
        self.task = task
        self.pairs = pairs
        self.confidence = confidence
        self.trusted = trusted_links(sides, pairs, confidence)
        self.neighbours = [edges + edges.T for edges in (side.edges() for side in sides)]
        self.priors = {self.name: 5.0}

    def features(self, pairs: Ids) -> Features:
        return {self.name: trust_between(pairs, self.neighbours[0], self.trusted, self.neighbours[1])}

    def matched_relations(self) -> pd.DataFrame:
        """The pairs of relations that the trusted links bear out."""
        from kgalign.aligning.signals.structure import StructureSignal
        from kgalign.methods.evidence.method import Evidence
        from kgalign.methods.evidence.propagation import Propagation
        from kgalign.methods.evidence.structure import Structure

        graphs = Structure.both(self.task)
        propagation = Propagation(Evidence(), self.task, graphs, self.pairs[:0], np.random.default_rng(0))
        return StructureSignal(propagation, self.pairs, self.confidence).matched_relations()
