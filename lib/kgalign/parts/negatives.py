"""Entities that stand in for another of the same graph in a false triple or link. All ids are joint."""

import math

import torch
from torch import Tensor

from kgalign.data.graph import Task

SHARING_A_SAMPLE = 512  # entities


def uniform_negatives(ids: Tensor, count: int, sizes: tuple[int, int]) -> Tensor:
    """`count` for each entity or relation, from its own graph. `sizes` says how many each graph has."""
    drawn = torch.randint(2**31, (len(ids), count), device=ids.device)
    return torch.where(ids[:, None] < sizes[0], drawn % sizes[0], sizes[0] + drawn % sizes[1])


@torch.no_grad()
def near_lists(rows: Tensor, share: float, length: int, task: Task) -> Tensor:
    """For each entity, `length` draws from the `share` of its graph that is nearest by inner product.

    They are the nearest of a random sample, which spares the search among all entities and lists as long as the share.
    """
    lists = []
    for start, size in (0, task.source.size), (task.source.size, task.target.size):
        for block in rows[start : start + size].split(SHARING_A_SAMPLE):
            sample = start + torch.randint(size, (math.ceil(length / share),), device=rows.device)
            lists.append(sample[(block @ rows[sample].T).topk(length, sorted=False).indices])
    return torch.cat(lists)


def drawn_from(lists: Tensor, entities: Tensor, count: int) -> Tensor:
    return lists[entities[:, None], torch.randint(lists.shape[1], (len(entities), count), device=lists.device)]
