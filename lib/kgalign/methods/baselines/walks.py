"""RSN4EA's biased random walks, which cross between the graphs at the seeds."""

import numpy as np

from kgalign.data.graph import Ids, Task, counterparts
from kgalign.data.triples import linkable_triples, substituted, with_inverses

DISFAVOURED = 0.3 / 0.7  # the weight of a step to an entity that is no seed, and again of one that gains no depth


def biased_walks(task: Task, entities: int, per_triple: int, rng: np.random.Generator) -> Ids:
    """Rows of entity, relation, entity, …, in joint ids. Inverse relations follow the others."""
    partner = counterparts(task.joint_links(task.seeds), task.entity_count)
    triples = linkable_triples(task)
    for end in (0, 2):
        triples = np.concatenate([triples, substituted(triples, end, partner)])
    triples = with_inverses(triples, task.relation_count)
    shape = (task.entity_count, 2 * task.relation_count, task.entity_count)
    keys = np.ravel_multi_index(tuple(triples.T), shape)
    starts = np.searchsorted(triples[:, 0], np.arange(task.entity_count + 1))
    walks = triples.repeat(per_triple, axis=0)
    for extension in range(entities - 2):
        steps = np.empty((len(walks), 2), dtype=np.int64)
        waiting = np.arange(len(walks))
        while len(waiting):  # by rejection, so that a hub costs no more than any other entity
            here = walks[waiting, -1]
            steps[waiting] = tried = triples[rng.integers(starts[here], starts[here + 1]), 1:]
            weights = np.where(partner[tried[:, 1]] >= 0, 1, DISFAVOURED)
            if extension:
                shortcuts = np.ravel_multi_index((walks[waiting, 0], *tried.T), shape)
                weights[keys[np.searchsorted(keys, shortcuts) % len(keys)] == shortcuts] *= DISFAVOURED
            waiting = waiting[rng.random(len(waiting)) > weights]
        walks = np.concatenate([walks, steps], axis=1)
    return walks
