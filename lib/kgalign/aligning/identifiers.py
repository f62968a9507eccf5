"""Whether equal identifiers mean anything. Row numbers and serial ids are equal by accident, until borne out."""

from collections.abc import Sequence

import numpy as np

from kgalign.aligning.attributes import Attribute
from kgalign.aligning.blocking import sharing
from kgalign.aligning.entities import Entities
from kgalign.data.graph import Ids, Task, distinct_rows

DENSE = 0.005  # of their range; numbers that fill more would often be equal by chance
ENOUGH_LINKS = 10
ENOUGH_EDGES = 50
BORNE_OUT = 0.25  # of the edges


def is_counter(attribute: Attribute) -> bool:
    """Whether the values are nearly unique, and are whole numbers close together, with or without a prefix."""
    if np.mean(attribute.holders == 1) < 0.9:
        return False
    sample = attribute.texts.sample(attribute.values[:: 1 + len(attribute.values) // 2000])
    if np.mean(sample.is_date) > 0.9:
        return False
    parts = sample.folded.str.extract(r"^([a-z ]*)(\d{1,15})([a-z ]*)$").dropna()
    if len(parts) < 0.9 * len(sample.written) or len(parts[[0, 2]].drop_duplicates()) > 1 + len(parts) / 10:
        return False
    low, high = np.quantile(parts[1].astype(float), [0.25, 0.75])
    return bool(len(attribute.values) > DENSE * 2 * (high - low))


def nominations(source: Attribute, target: Attribute) -> Ids:
    """The pairs (n, 2) that have an equal value which no other entity has."""
    return distinct_rows(sharing(source.keyed(source.holders == 1), target.keyed(target.holders == 1)))


def are_keys(source: Attribute, target: Attribute, sides: Sequence[Entities], task: Task, anchors: Ids) -> bool:
    """Whether two attributes, of which one is a counter, number the same entities alike."""
    if np.isin(source.keys, target.keys).sum() < 3 or _count_rows(source, target, sides):
        return False
    return bool(borne_out(nominations(source, target), task, anchors))


def borne_out(nominated: Ids, task: Task, anchors: Ids) -> bool | None:
    """Whether nominated pairs are right, by evidence that owes nothing to them. None if nothing can tell.

    One test that passes is enough, since seeds may be a user's corrections of these very pairs.

    Args:
        nominated: The pairs that equal identifiers suggest.
        task: Its seeds are one test, and its edges another.
        anchors: Likely links that were found without these identifiers.
    """
    partner = np.full(task.source.size, -1)
    partner[nominated[:, 0]] = nominated[:, 1]
    verdicts = {_agree(partner, task.seeds), _agree(partner, anchors), _have_edges(partner, task)} - {None}
    return any(verdicts) if verdicts else None


def _agree(partner: Ids, links: Ids) -> bool | None:
    tested = links[partner[links[:, 0]] >= 0]
    return bool(np.mean(partner[tested[:, 0]] == tested[:, 1]) > 0.5) if len(tested) >= ENOUGH_LINKS else None


def _have_edges(partner: Ids, task: Task) -> bool | None:
    """Whether the edges between nominated sources have images far more often than by chance."""
    source, target = (graph.triples[:, [0, 2]] for graph in (task.source, task.target))
    images = partner[distinct_rows(np.sort(source[source[:, 0] != source[:, 1]], axis=1))]
    near, far = images[(images >= 0).all(axis=1)].T
    if not np.isin(target, partner).all(axis=1).any():  # the target says nothing of such entities
        return None
    size = task.target.size
    edges = np.concatenate([target @ [size, 1], target @ [1, size]])
    # Chance is the same test with the ends paired at random, which keeps the luck of hubs.
    shuffled = np.random.default_rng(0).permutation(far)
    hits, chance = (np.isin(near * size + ends, edges).sum() for ends in (far, shuffled))
    if hits - chance > 3 * chance**0.5 + 0.5:
        # Entities are often numbered as they were added, parents before children, which alone gives some hits.
        return True if hits - chance > BORNE_OUT * len(near) else None
    return False if len(near) >= ENOUGH_EDGES else None


def _count_rows(source: Attribute, target: Attribute, sides: Sequence[Entities]) -> bool:
    """Whether both are columns of records that rise by one from row to row.

    Such columns are never evidence. Two exports in the same order bear them out, up to the first row that one lacks.
    """
    for attribute, side in zip((source, target), sides, strict=True):
        if side.user.shape != "records":
            return False
        column = side.values.loc[side.values["attribute"] == attribute.name, "text"].head(1000)
        numbers = column.str.replace(r"\D", "", regex=True).replace("", "0").astype(float)
        if np.mean(numbers.diff() == 1) < 0.9 * (1 - 1 / len(numbers)):
            return False
    return True
