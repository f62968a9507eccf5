"""The rows that one full-batch step reads, and each seed's negatives among them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from kgalign.data.graph import Task
from kgalign.matching.scorers import BLOCK_CELLS
from kgalign.parts.losses import squared_distances

MOST_SEED_KEYS = 8192  # seeds among which near negatives are sought; all would be quadratic


@dataclass(frozen=True, eq=False)
class SeedBatch:
    """For each graph in turn, its ends of the seed links and then a sample of its entities."""

    entities: Tensor  # joint ids
    seed_count: int
    source_rows: int

    @classmethod
    def draw(cls, seeds: Tensor, task: Task, sample: int | None) -> "SeedBatch":
        """`sample` entities of each graph, or all of them for None."""
        sides = []
        for side, (start, size) in enumerate([(0, task.source.size), (task.source.size, task.target.size)]):
            sides.append(torch.cat([seeds[:, side], start + torch.randperm(size, device=seeds.device)[:sample]]))
        return cls(torch.cat(sides), len(seeds), len(sides[0]))

    @property
    def sides(self) -> tuple[slice, slice]:
        return slice(0, self.source_rows), slice(self.source_rows, len(self.entities))

    @property
    def samples(self) -> list[slice]:
        return [slice(side.start + self.seed_count, side.stop) for side in self.sides]

    def distances(self, rows: Tensor, negatives: int, nearest: int | None) -> tuple[Tensor, Tensor]:
        """Squared distances from each seed end to its partner, (2n, 1), and to its negatives, (2n, k).

        Negatives come from the partner's graph: from the `nearest` of the batch, or uniformly for None.
        """
        anchors, others = [], []
        seeds = torch.arange(self.seed_count, device=rows.device)
        for own, other, sample in zip(self.sides, self.sides[::-1], self.samples[::-1], strict=True):
            if nearest is None:
                drawn = torch.randint(sample.start, sample.stop, (len(seeds), negatives), device=rows.device)
            else:
                drawn = other.start + self._near(rows.detach(), own, other, negatives, nearest)
            anchors.append(own.start + seeds)
            others.append(torch.cat([other.start + seeds[:, None], drawn], dim=1))
        found = squared_distances(rows.index_select(0, torch.cat(anchors)), rows, torch.cat(others))
        return found[:, :1], found[:, 1:]

    def _near(self, rows: Tensor, own: slice, other: slice, count: int, nearest: int) -> Tensor:
        pool = torch.arange(other.stop - other.start, device=rows.device)
        if self.seed_count > MOST_SEED_KEYS:
            pool = torch.cat(
                [torch.randperm(self.seed_count, device=rows.device)[:MOST_SEED_KEYS], pool[self.seed_count :]]
            )
        keys, ids, block = rows[other][pool], self.entities[other][pool], max(1, BLOCK_CELLS // (2 * len(pool)))
        penalties, lists = torch.linalg.vector_norm(keys, dim=1).square_().div_(-2), []
        seeds = rows[own][: self.seed_count].split(block), self.entities[other][: self.seed_count].split(block)
        for queries, partners in zip(*seeds, strict=True):
            closeness = torch.addmm(penalties, queries, keys.T).masked_fill_(partners[:, None] == ids, -torch.inf)
            lists.append(closeness.topk(min(max(nearest, count), len(keys) - 2), sorted=False).indices)
        near = pool[torch.cat(lists)]
        return near.gather(1, torch.rand(near.shape, device=near.device).argsort(dim=1)[:, :count])
