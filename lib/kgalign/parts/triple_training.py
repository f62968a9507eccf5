"""Training a triple score with the self-adversarial loss."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kgalign.data.graph import Ids
from kgalign.parts.interactions import Interaction
from kgalign.parts.losses import self_adversarial_loss
from kgalign.parts.runtime import Runtime
from kgalign.parts.tables import Table

DRAWN_AT_ONCE = 2**20  # triples; bounds the memory of a long iteration


def subsampling_weights(triples: Ids) -> np.ndarray:
    """1/√(n_hr + n_rt + 6), from the counts of triples that share head and relation, or relation and tail."""
    counts = np.full(len(triples), 6)
    for end in (0, 2):
        keys = triples[:, end] * (triples[:, 1].max() + 1) + triples[:, 1]
        _, inverse, sharing = np.unique(keys, return_inverse=True, return_counts=True)
        counts += sharing[inverse]
    return counts**-0.5


def draw_batches(triples: Ids, weights: np.ndarray, steps: int, batch: int, runtime: Runtime) -> Iterator[Tensor]:
    """Triples in proportion to their weights, which spends no time on those that a weighted loss would mute."""
    ends, at_once = np.cumsum(weights), max(1, DRAWN_AT_ONCE // batch)
    for first in range(0, steps, at_once):
        count = min(at_once, steps - first) * batch
        # Evenly spaced draws give each triple its due share, as an epoch does.
        drawn = np.searchsorted(ends, (np.arange(count) + runtime.rng.random()) * (ends[-1] / count))
        yield from runtime.tensor(triples[runtime.rng.permutation(drawn.clip(max=len(triples) - 1))]).split(batch)


@dataclass(frozen=True, eq=False)
class KnownTriples:
    """Tells which negatives are training triples after all."""

    keys: Tensor
    entity_count: int

    @classmethod
    def of(cls, triples: Ids, entity_count: int, runtime: Runtime) -> "KnownTriples":
        heads, relations, tails = runtime.tensor(triples).T
        return cls(((relations * entity_count + heads) * entity_count + tails).sort().values, entity_count)

    def contain(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        keys = (relations * self.entity_count + heads) * self.entity_count + tails
        return self.keys[torch.searchsorted(self.keys, keys).clamp_(max=len(self.keys) - 1)] == keys


@dataclass(frozen=True, eq=False)
class TripleModel:
    interaction: Interaction
    entities: Table
    relations: Table
    modulus: Table | None
    temperature: float  # α
    negative_weight: float

    @property
    def tables(self) -> list[Table]:
        return [table for table in (self.entities, self.relations, self.modulus) if table]

    def step(
        self, triples: Tensor, extra: Tensor, backward: bool, rate: float, known: KnownTriples | None = None
    ) -> Tensor:
        """One update on `triples` (chunks, c, 3); returns the mean loss.

        The tail is predicted, or the head if `backward`. A triple's negatives are the other answers in its chunk
        and the chunk's `extra` entities (chunks, m), so that scoring them is a matrix product.
        """
        heads, relations, tails = triples.unbind(-1)
        given, answers = (tails, heads) if backward else (heads, tails)
        candidates = torch.cat([answers, extra], dim=1)
        queries = self.interaction.query(self.entities.read(given), self.relations.read(relations), backward)
        modulus = self.modulus.read(given.new_zeros(1)) if self.modulus else None
        scores = self.interaction.compare(queries, self.entities.read(candidates), modulus)
        if known:
            ends = (given[:, :, None], candidates[:, None])[:: -1 if backward else 1]
            excluded = known.contain(ends[0], relations[:, :, None], ends[1])
        else:
            excluded = answers[:, :, None] == candidates[:, None]
        true = scores.diagonal(dim1=1, dim2=2)
        loss = self_adversarial_loss(true, scores, excluded, self.temperature, self.negative_weight).mean() / 2
        loss.backward()
        for table in self.tables:
            table.update(rate)
        return loss.detach()
