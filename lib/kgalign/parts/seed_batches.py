"""The rows that one full-batch step reads, and each seed's negatives among them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kgalign.data.graph import Ids, Task
from kgalign.matching.scorers import BLOCK_CELLS
from kgalign.parts.losses import squared_distances

MOST_SEED_KEYS = 8192  # seeds among which near negatives are sought; all would be quadratic
HELD_EPOCHS = 10  # for which GAEA's authors keep one draw of negatives


def authors_negatives(task: Task, count: int, first_draw: bool, rng: np.random.Generator) -> Ids:
    """Negatives as GAEA's released program draws them: (2, seeds, count) joint ids, the source graph's first.

    The first draw is uniform. Later ones mean to take near seeds, but the program uses their positions in the seed
    list as entity numbers. So they fall at random on the first entities of the triple file, as many as there are seeds.
    """
    drawn = []
    for graph, start in (task.source, 0), (task.target, task.source.size):
        pool = np.arange(graph.size) if first_draw else graph.first_listed(len(task.seeds))
        drawn.append(start + rng.choice(pool, (len(task.seeds), count)))
    return np.stack(drawn)


@dataclass(frozen=True, eq=False)
class SeedBatch:
    """For each graph in turn: its ends of the seed links, a sample of its entities, and any given negatives."""

    entities: Tensor  # joint ids
    seed_count: int
    sides: list[slice]  # each graph's rows
    samples: list[slice]  # each graph's sampled rows
    given: list[Tensor]  # for each graph, the rows (seeds, k) of its given negatives

    @classmethod
    def draw(cls, seeds: Tensor, task: Task, sample: int | None, negatives: Ids | None = None) -> "SeedBatch":
        """`sample` entities of each graph, or all of them for None."""
        entities, sides, samples, given = [], [], [], []
        first_row = 0
        for side, (start, size) in enumerate([(0, task.source.size), (task.source.size, task.target.size)]):
            sampled = start + torch.randperm(size, device=seeds.device)[:sample]
            entities += [seeds[:, side], sampled]
            end = first_row + len(seeds) + len(sampled)
            samples.append(slice(first_row + len(seeds), end))
            if negatives is not None:
                distinct, places = np.unique(negatives[side], return_inverse=True)
                entities.append(torch.as_tensor(distinct, device=seeds.device))
                given.append(torch.as_tensor(end + places, device=seeds.device))
                end += len(distinct)
            sides.append(slice(first_row, end))
            first_row = end
        return cls(torch.cat(entities), len(seeds), sides, samples, given)

    def distances(self, rows: Tensor, negatives: int, nearest: int | None) -> tuple[Tensor, Tensor]:
        """Squared distances from each seed end to its partner, (2n, 1), and to its negatives, (2n, k).

        Negatives come from the partner's graph: the given ones, or else from the `nearest` of the batch, or
        uniformly for None.
        """
        anchors, others = [], []
        seeds = torch.arange(self.seed_count, device=rows.device)
        for side in (0, 1):
            own, other, sample = self.sides[side], self.sides[1 - side], self.samples[1 - side]
            if self.given:
                drawn = self.given[1 - side]
            elif nearest is None:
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
