"""Training a triple score: which triples are drawn, and one step on a batch of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kgalign.data.graph import Ids
from kgalign.nn.embeddings import Embedding
from kgalign.nn.interactions import Interaction
from kgalign.nn.negative_sampling import TripleFilter

DRAWN_AT_ONCE = 2**20  # triples; bounds the memory of a long iteration


def subsampling_weights(triples: Ids) -> np.ndarray:
    """RotatE's weight of each triple, which mutes those of hubs (Sun et al., 2019).

        w(h, r, t) = 1/√(n_hr + n_rt + 6)

    n_hr counts the triples with this head and relation, and n_rt those with this relation and tail.
    """
    counts = np.full(len(triples), 6)
    for end in (0, 2):
        keys = triples[:, end] * (triples[:, 1].max() + 1) + triples[:, 1]
        _, inverse, sharing = np.unique(keys, return_inverse=True, return_counts=True)
        counts += sharing[inverse]
    return counts**-0.5


def draw_batches(
    triples: Ids, weights: np.ndarray, steps: int, batch: int, rng: np.random.Generator, device: str
) -> Iterator[Tensor]:
    """`steps` batches of shape (batch, 3), with each triple drawn in proportion to its weight.

    The expected gradient is that of a weighted loss, and no time is spent on triples that it would mute.
    """
    ends = np.cumsum(weights)
    steps_at_once = max(1, DRAWN_AT_ONCE // batch)
    for first in range(0, steps, steps_at_once):
        count = min(steps_at_once, steps - first) * batch
        # Evenly spaced draws give each triple its due share, as an epoch does.
        drawn = np.searchsorted(ends, (np.arange(count) + rng.random()) * (ends[-1] / count))
        shuffled = rng.permutation(drawn.clip(max=len(triples) - 1))
        yield from torch.as_tensor(triples[shuffled], device=device).split(batch)


@dataclass(frozen=True, eq=False)
class TripleModel:
    """Embeddings of entities and relations, the score that joins them, and the loss that trains them."""

    interaction: Interaction
    entities: Embedding
    relations: Embedding
    modulus: Embedding | None
    """pRotatE's learned scale C, as a table of one number."""
    loss: Callable[[Tensor, Tensor, Tensor], Tensor]
    """From the true scores, the negatives' scores and the mask of excluded negatives, to each triple's loss."""

    @property
    def tables(self) -> list[Embedding]:
        """All that is trained."""
        return [table for table in (self.entities, self.relations, self.modulus) if table]

    def step(
        self, triples: Tensor, negatives: Tensor, backward: bool, rate: float, known: TripleFilter | None = None
    ) -> Tensor:
        """One update. Returns the mean loss.

        The triples of a chunk share their negatives, so that scoring them is a matrix product. These are the
        chunk's other answers and its sampled entities.

        Args:
            triples: Of shape (chunks, c, 3).
            negatives: Sampled entities, of shape (chunks, m).
            backward: Whether the heads are predicted, and not the tails.
            rate: The learning rate.
            known: If given, a negative that makes a training triple is left out.
        """
        heads, relations, tails = triples.unbind(-1)
        given, answers = (tails, heads) if backward else (heads, tails)
        candidates = torch.cat([answers, negatives], dim=1)
        queries = self.interaction.query(self.entities.read(given), self.relations.read(relations), backward)
        modulus = self.modulus.read(given.new_zeros(1)) if self.modulus else None
        scores = self.interaction.compare(queries, self.entities.read(candidates), modulus)
        if known and backward:
            excluded = known.contain(candidates[:, None], relations[:, :, None], tails[:, :, None])
        elif known:
            excluded = known.contain(heads[:, :, None], relations[:, :, None], candidates[:, None])
        else:
            excluded = answers[:, :, None] == candidates[:, None]
        true_scores = scores.diagonal(dim1=1, dim2=2)
        loss = self.loss(true_scores, scores, excluded).mean() / 2  # RotatE averages the loss's two terms
        loss.backward()
        for table in self.tables:
            table.update(rate)
        return loss.detach()
