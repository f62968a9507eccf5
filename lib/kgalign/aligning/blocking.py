"""Candidates by rare shared keys, found by sorting. A key is a value, two values, or a value and half of another."""

from collections.abc import Sequence
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from kgalign.aligning.attributes import Attribute, crossed
from kgalign.data.graph import Ids, no_links
from kgalign.host import in_parallel

ODD = 0x61C8864680B583EB  # multiplying by it stirs a number's low bits into its high ones
MOST_FIELDS = 8  # the most telling ones make keys
FEWEST_HOLDERS = 2
MOST_HOLDERS = 5  # of a key on each side; a commoner one singles nobody out
BASE_WORK = 2 * 10**7  # rows that may be sorted by keys with half a value

Keyed = tuple[Ids, Ids]
"""Keys, and the entity that has each."""


class Field(NamedTuple):
    """For each entity of the source and of the target, a number that equal values share, or −1."""

    source: Ids
    target: Ids


def sharing(source: Keyed, target: Keyed, most: tuple[int, int] | None = None) -> Ids:
    """The pairs (n, 2) that share a key, which at `most` so many sources and so many targets have.

    Keys are compared by a hash of 38 bits or more, so a few pairs in a million share none.

    >>> sharing((np.array([7, 8]), np.array([0, 1])), (np.array([8, 9, 8]), np.array([0, 1, 2]))).tolist()
    [[1, 0], [1, 2]]
    """
    # A row is one number: the key's hash, the side, and the entity. Sorted, a key's sources stand before its targets.
    bits = int(max(source[1].max(initial=0), target[1].max(initial=0))).bit_length()
    sides = enumerate((source, target))
    rows = np.concatenate([keys * ODD & -(2 << bits) | side << bits | entities for side, (keys, entities) in sides])
    rows.sort()
    tags = rows >> bits
    turns = np.flatnonzero(tags[:-1] ^ tags[1:] == 1) + 1
    starts = np.searchsorted(tags, tags[turns - 1])
    source_counts = turns - starts
    target_counts = np.searchsorted(tags, tags[turns], side="right") - turns
    if most:
        source_counts *= (source_counts <= most[0]) & (target_counts <= most[1])
    _, first, second = crossed(starts, source_counts, turns, target_counts)
    return np.stack([rows[first], rows[second]], axis=1) & (1 << bits) - 1


def by_keys(pairs: Sequence[tuple[Attribute, Attribute]], source_repeats: bool) -> Ids:
    """The candidates among records of short fields: those that share a rare value, or a rare pair of values.

    Half of a value outlives a typing error. Such keys are many, and are taken only as far as `BASE_WORK` allows.

    Args:
        pairs: The attributes that correspond, the most telling first. An entity's first value counts.
        source_repeats: Whether the source has duplicates, so that any number of sources may have a key.
    """
    pairs = pairs[:MOST_FIELDS]
    sizes = [side.size for side in pairs[0]]
    holders = int(np.clip(BASE_WORK // 10 // max(sizes), FEWEST_HOLDERS, MOST_HOLDERS))
    most = sizes[0] if source_repeats else holders, holders
    wholes = in_parallel(lambda pair: _field(pair, [side.keys for side in pair]), pairs)
    common = in_parallel(lambda field: _common(field, most), wholes)

    keys = [[field] for field in wholes] + [list(two) for two in combinations(common, 2)]
    affordable = BASE_WORK // sum(sizes) - len(keys)
    if affordable > 0:
        halves = in_parallel(_halves, pairs)
        rough = [[common[one], half] for one, other in permutations(range(len(pairs)), 2) for half in halves[other]]
        keys += rough[:affordable]
    found = in_parallel(lambda key: sharing(_keyed(key, side=0), _keyed(key, side=1), most), keys)
    return np.concatenate([no_links(), *found])


def _field(pair: Sequence[Attribute], keys: Sequence[Ids]) -> Field:
    """From a key for each row of the two attributes."""
    # An entity without a value gets the next one's at first.
    firsts = (own.take(side.starts[:-1], mode="clip") for side, own in zip(pair, keys, strict=True))
    return Field(*(np.where(side.is_held, first, -1) for side, first in zip(pair, firsts, strict=True)))


def _common(field: Field, most: tuple[int, int]) -> Field:
    """Without the values that propose their holders by themselves, or that only one side has."""
    size = max(field.source.max(), field.target.max()) + 2
    sources, targets = (np.bincount(keys + 1, minlength=size) for keys in field)
    is_common = (sources > 0) & (targets > 0) & ((sources > most[0]) | (targets > most[1]))
    return Field(*(np.where(is_common[keys + 1], keys, -1) for keys in field))


def _halves(pair: Sequence[Attribute]) -> list[Field]:
    """The start and the end of each value, each half as long as most values are."""
    texts = pair[0].texts
    values = np.concatenate([side.values for side in pair])
    length = max(1, int(np.median(texts.lengths[values])) // 2)
    compact = texts.compact.take(values)
    halves = pc.utf8_slice_codeunits(compact, 0, length), pc.utf8_slice_codeunits(compact, -length)
    numbers = (half.dictionary_encode().indices.to_numpy().astype(np.int64) for half in halves)
    return [_field(pair, np.split(keys, [len(pair[0].values)])) for keys in numbers]


def _keyed(fields: Sequence[Field], side: int) -> Keyed:
    """One key of all the fields, for the entities of one side that have them all."""
    parts = [field[side] for field in fields]
    entities = np.flatnonzero(np.logical_and.reduce([part >= 0 for part in parts]))
    keys = parts[0][entities]
    for part in parts[1:]:
        keys = keys * (2**31 - 1) + part[entities]
    return keys, entities
