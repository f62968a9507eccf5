"""GAEA's settings, and the steps that a new idea can replace."""

from typing import ClassVar

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from kgalign.data.graph import Ids, Task
from kgalign.methods.full_batch import FAITHFUL, PAPER, SMOKE, FullBatchMethod
from kgalign.methods.gaea.augmentation import drop_edges
from kgalign.methods.gaea.encoder import GaeaEncoder
from kgalign.methods.runtime import Runtime
from kgalign.nn.edges import Edges
from kgalign.nn.layers import attend, normalise
from kgalign.settings import Share

AUTHORS = {"redraw_every": 10, "contrastive_weight": 100.0}


class Gaea(FullBatchMethod):
    """GAEA: L = L_a + λ·L_c, a margin loss on an augmented view and a contrastive loss between two views.

    A subclass can override `layer`, `augment`, `negative_sampler` or `alignment_loss`.
    """

    name: ClassVar = "gaea"
    profiles: ClassVar = {
        "paper": PAPER | AUTHORS,
        "faithful": FAITHFUL | AUTHORS,
        "smoke": SMOKE | {"relation_width": 16},
    }

    relation_width: PositiveInt = 128
    """The dimension of the relation embeddings."""
    relations: bool = True
    """Whether the encoder has its relation aggregator. False is the slides' "w/o rel."."""
    augmented_alignment: bool = True
    """Whether the alignment loss is taken on the augmented view. False is the slides' "−gaal."."""
    contrastive_weight: NonNegativeFloat = 1000.0
    """λ, the weight of the contrastive loss. 0 is the slides' "−L_c"."""
    drop_rate: Share = 0.1
    """The slides' pr: each view drops a random share of the triples up to this. At 0 there is one view and no L_c."""
    redraw_every: PositiveInt = 2
    """Epochs between new augmented views."""

    def encoder(self, task: Task, runtime: Runtime) -> GaeaEncoder:
        return GaeaEncoder(self, task, runtime)

    def layer(self, edges: Edges, rows: Tensor, attention: Tensor) -> Tensor:
        """One layer of the neighbourhood aggregator: h′_i = unit(Σ_j α_ij·h_j).

        Args:
            edges: The neighbours of the m entities to compute. `edges.mean(rows)` would average them.
            rows: h of all n entities, of shape (n, d).
            attention: The layer's learned vectors, of shape (2, d).

        Returns:
            h′, of shape (m, d).
        """
        return normalise(attend(edges, rows, attention))

    def augment(self, triples: Ids, rng: np.random.Generator) -> Ids:
        """The triples (n, 3) of a new view of one graph."""
        return drop_edges(triples, self.drop_rate, rng)
