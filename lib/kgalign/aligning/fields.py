"""Whether large tables hold short fields, such as names, dates and telephone numbers, as judged on a sample.

Such records are found by keys and compared by typing errors. That spares the search and the comparison of whole texts,
which take many times as long.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kgalign.aligning import comparisons, pairing
from kgalign.aligning.attributes import Attribute, attributes_of, row_pairs
from kgalign.aligning.blocking import sharing
from kgalign.aligning.comparisons import ByEdits, Comparison
from kgalign.data.graph import Ids, Task

LARGE = 40_000  # entities of both graphs
SAMPLED = 20_000  # sources, whose rare values lead to the anchors
FEWEST_ANCHORS = 30
FEWEST_FIELDS = 3
LONGEST_FIELD = 30  # characters on average
WELL_KEYED = 0.8  # of the anchors, that agree in a third field besides the two that chose them
NEGLIGIBLE = 0.01  # of the anchors, that resemble each other in a field otherwise than by typing errors


@dataclass(frozen=True, eq=False)
class Fields:
    """The attributes that correspond, the most telling first, with the way to compare each pair of them."""

    pairs: list[tuple[Attribute, Attribute]]
    comparisons: list[type[Comparison]]
    anchors: Ids


def short_fields(source: Sequence[Attribute], target: Sequence[Attribute], task: Task) -> Fields | None:
    """The fields of two large graphs, or None if keys would miss too many of their links."""
    if task.entity_count < LARGE or min(len(source), len(target)) < FEWEST_FIELDS:
        return None
    anchors = _anchors(source, target, task)[: pairing.MOST_ANCHORS]
    if len(anchors) < FEWEST_ANCHORS:
        return None

    # The sample is two small graphs, in which entity i of one is entity i of the other.
    sides = zip((source, target), anchors.T, strict=True)
    sample = attributes_of([[each.column_of(ends) for each in side] for side, ends in sides])
    links = np.arange(len(anchors)).repeat(2).reshape(-1, 2)
    pairs = pairing.paired(*(list(side.values()) for side in sample), links)  # type: ignore[call-arg, arg-type]
    if any(side.texts.lengths[side.values].mean() > LONGEST_FIELD for pair in pairs for side in pair):
        return None
    agreements = np.zeros(len(links))
    for one, other in pairs:
        owners, first, second = row_pairs(one, other, links)
        agreements[owners[one.keys[first] == other.keys[second]]] += 1
    if np.mean(agreements >= FEWEST_FIELDS) < WELL_KEYED:
        return None
    whole = [{each.name: each for each in side} for side in (source, target)]
    found = [(whole[0][one.name], whole[1][other.name]) for one, other in pairs]
    return Fields(found, [_comparison(*pair, links) for pair in pairs], anchors)


def _anchors(source: Sequence[Attribute], target: Sequence[Attribute], task: Task) -> Ids:
    """Pairs that share a value which no other entity has, and a second value, whichever attributes hold them."""
    rows = [np.flatnonzero(each.holders[: each.starts[min(SAMPLED, each.size)]] == 1) for each in source]
    rare = _keyed(source, rows)
    is_wanted = np.zeros(source[0].texts.key_count, dtype=bool)
    is_wanted[rare[0]] = True
    rows = [np.flatnonzero(is_wanted[each.keys] & (each.holders == 1)) for each in target]
    pairs = np.unique(sharing(rare, _keyed(target, rows), most=(1, 1)), axis=0)
    pairs = pairs[~task.is_ruled_out(*pairs.T)]

    held = []
    for side, ends in zip((source, target), pairs.T, strict=True):
        owned = [(each, *each.rows_of(ends)) for each in side]
        held.append(np.concatenate([owners << 32 | each.keys[rows] for each, owners, rows in owned]))
    return pairs[np.bincount(np.intersect1d(held[0], held[1]) >> 32, minlength=len(pairs)) >= 2]


def _keyed(attributes: Sequence[Attribute], rows: Sequence[Ids]) -> tuple[Ids, Ids]:
    keys, entities = zip(*map(Attribute.keyed, attributes, rows), strict=True)
    return np.concatenate(keys), np.concatenate(entities)


def _comparison(source: Attribute, target: Attribute, links: Ids) -> type[Comparison]:
    """By edits, unless the links' values that are more than two edits apart are more alike than strangers' are."""
    suited = comparisons.suited_to(source, target)
    likenesses = []
    for pairs in (links, pairing.shuffled(links)):
        _, first, second = row_pairs(source, target, pairs)
        one = source.values[first]
        other = target.values[second]
        is_equal = source.texts.are_equal(one, other)
        plain = suited(source, target).compare(one, other, is_equal)[0]
        likeness = np.max([plain[name] for name in ("equal", "letters", "near in size") if name in plain], axis=0)
        likenesses.append(likeness[~is_equal & ~plain["one edit"] & ~plain["two edits"]])
    of_links, of_strangers = likenesses
    excess = of_links.sum() - len(of_links) * of_strangers.sum() / max(1, len(of_strangers))
    return ByEdits if excess < NEGLIGIBLE * len(links) else suited
