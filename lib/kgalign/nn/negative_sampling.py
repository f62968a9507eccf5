"""Negative samplers: they draw entities to stand in for another of the same graph. All ids are joint."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from kgalign.data.graph import Ids, Task

SHARING_A_SAMPLE = 512  # entities


def uniform_negatives(ids: Tensor, count: int, sizes: tuple[int, int]) -> Tensor:
    """For each of `ids` (n,), `count` uniform draws from its own graph, of shape (n, count).

    `sizes` says how many entities, or relations, each graph has.
    """
    drawn = torch.randint(2**31, (len(ids), count), device=ids.device)
    return torch.where(ids[:, None] < sizes[0], drawn % sizes[0], sizes[0] + drawn % sizes[1])


@torch.no_grad()
def hard_negative_pools(rows: Tensor, share: float, length: int, task: Task) -> Tensor:
    """For each entity, `length` draws from the `share` of its graph that is nearest by inner product.

    This is BootEA's truncated sampling (Sun et al., 2018). The draws are the nearest of a random sample, which
    spares a search among all entities. `rows` has shape (entities, d), and the result (entities, length).
    """
    pools = []
    for start, size in (0, task.source.size), (task.source.size, task.target.size):
        for block in rows[start : start + size].split(SHARING_A_SAMPLE):
            sample = start + torch.randint(size, (math.ceil(length / share),), device=rows.device)
            nearest = (block @ rows[sample].T).topk(length, sorted=False).indices
            pools.append(sample[nearest])
    return torch.cat(pools)


def sample_from_pools(pools: Tensor, entities: Tensor, count: int) -> Tensor:
    """For each of `entities` (n,), `count` draws from its row of `pools`, of shape (n, count)."""
    places = torch.randint(pools.shape[1], (len(entities), count), device=pools.device)
    return pools[entities[:, None], places]


@dataclass(frozen=True, eq=False)
class TripleFilter:
    """Tells which negative triples are training triples after all."""

    keys: Tensor
    """Each training triple as one integer, sorted."""
    entity_count: int

    @classmethod
    def of(cls, triples: Ids, entity_count: int, device: str) -> "TripleFilter":
        """The filter of `triples` (n, 3)."""
        heads, relations, tails = torch.as_tensor(triples, device=device).T
        return cls(((relations * entity_count + heads) * entity_count + tails).sort().values, entity_count)

    def contain(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        """Whether each triple is a training triple. The three arguments broadcast."""
        keys = (relations * self.entity_count + heads) * self.entity_count + tails
        places = torch.searchsorted(self.keys, keys).clamp_(max=len(self.keys) - 1)
        return self.keys[places] == keys


def grouped_products(rows: Tensor, samples: Tensor) -> Tensor:
    """The inner products (n, k) of each of `rows` (n, d) with the sample of its group, among `samples` (groups, k, d).

    The groups are runs of equally many rows, and the last may be shorter.
    """
    missing = -len(rows) % len(samples)
    groups = pad(rows, (0, 0, 0, missing)).unflatten(0, (len(samples), -1))
    return (groups @ samples.mT).flatten(0, 1)[: len(rows)]
