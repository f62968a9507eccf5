"""The entities that one step of a graph encoder reads, and the negative samplers for its seed links."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kgalign.data.graph import Ids, Task
from kgalign.matching.products import largest
from kgalign.matching.search import BLOCK_CELLS
from kgalign.nn.losses import squared_distances
from kgalign.nn.precision import as_product_precision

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

    entities: Tensor
    """Joint ids, of shape (m,)."""
    seed_count: int
    """n, the number of seed links."""
    sides: list[slice]
    """For each graph, its positions in `entities`. Its seed ends come first."""
    samples: list[slice]
    """For each graph, the positions of its sample."""
    given: list[Tensor]
    """For each graph, the positions (n, k) of its given negatives, if there are any."""

    @classmethod
    def draw(cls, seeds: Tensor, task: Task, sample: int | None, negatives: Ids | None = None) -> "SeedBatch":
        """A fresh batch.

        Args:
            seeds: The seed links in joint ids, of shape (n, 2).
            task: Gives the sizes of the graphs.
            sample: How many entities of each graph to add, or None for all.
            negatives: Entities to use as negatives, as `authors_negatives` returns them.
        """
        entities = []
        sides = []
        samples = []
        given = []
        first_row = 0
        for side, (start, size) in enumerate([(0, task.source.size), (task.source.size, task.target.size)]):
            sampled = start + torch.randperm(size, device=seeds.device)[:sample]
            entities += [seeds[:, side], sampled]
            end = first_row + len(seeds) + len(sampled)
            samples.append(slice(first_row + len(seeds), end))
            if negatives is not None:
                distinct, places = np.unique(negatives[side], return_inverse=True)
                entities.append(torch.as_tensor(distinct, device=seeds.device))
                given.append(torch.as_tensor(end + places.reshape(len(seeds), -1), device=seeds.device))
                end += len(distinct)
            sides.append(slice(first_row, end))
            first_row = end
        return cls(torch.cat(entities), len(seeds), sides, samples, given)

    def negatives(self, rows: Tensor, count: int, nearest: int | None) -> Tensor:
        """For each seed end, negatives from its partner's graph, as positions in the batch, of shape (2n, count).

        They are the given ones if there are any. Otherwise they are drawn from the `nearest` rows of the batch or,
        for None, uniformly from its sample. `rows` are the embeddings of `entities`.
        """
        drawn = []
        for own, other in (0, 1), (1, 0):
            if self.given:
                drawn.append(self.given[other])
            elif nearest is None:
                sample = self.samples[other]
                drawn.append(torch.randint(sample.start, sample.stop, (self.seed_count, count), device=rows.device))
            else:
                places = self._near(rows.detach(), self.sides[own], self.sides[other], count, nearest)
                drawn.append(self.sides[other].start + places)
        return torch.cat(drawn)

    def distances(self, rows: Tensor, negatives: Tensor) -> tuple[Tensor, Tensor]:
        """Squared distances from each seed end to its partner, (2n, 1), and to its `negatives`, (2n, k).

        The n source ends come first, and then the n target ends.
        """
        seeds = torch.arange(self.seed_count, device=rows.device)
        ends = torch.cat([side.start + seeds for side in self.sides])
        partners = ends.roll(self.seed_count)
        others = torch.cat([partners[:, None], negatives], dim=1)
        found = squared_distances(rows.index_select(0, ends), rows, others)
        return found[:, :1], found[:, 1:]

    def _near(self, rows: Tensor, own: slice, other: slice, count: int, nearest: int) -> Tensor:
        """For each seed end in `own`, `count` of its `nearest` rows in `other`, as positions in `other`."""
        pool = torch.arange(other.stop - other.start, device=rows.device)
        if self.seed_count > MOST_SEED_KEYS:
            some_seeds = torch.randperm(self.seed_count, device=rows.device)[:MOST_SEED_KEYS]
            pool = torch.cat([some_seeds, pool[self.seed_count :]])
        keys = rows[other][pool]
        key_ids = self.entities[other][pool]
        half_norms = torch.linalg.vector_norm(keys, dim=1).square_().div_(-2)
        queries = rows[own][: self.seed_count]
        queries, keys, half_norms = map(as_product_precision, (queries, keys, half_norms))
        listed = min(max(nearest, count), len(keys) - 2)
        lists = []
        for block in queries.split(max(1, BLOCK_CELLS // (2 * len(pool)))):
            closeness = (block @ keys.T).add_(half_norms)  # ranks as −‖q − k‖² does
            lists.append(largest(closeness, listed + 2)[1])  # the partner may come twice: as a seed, and in the sample
        near = torch.cat(lists)
        is_partner = key_ids[near] == self.entities[other][: self.seed_count, None]
        partner_last = is_partner.byte().argsort(dim=1, stable=True)
        near = pool[near.gather(1, partner_last[:, :listed])]
        shuffle = torch.rand(near.shape, device=near.device).argsort(dim=1)
        return near.gather(1, shuffle[:, :count])
