"""The values of each attribute, as numbers of one `Texts`. All later work is on those integers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from kgalign.aligning.texts import Texts
from kgalign.data.graph import Ids
from kgalign.host import in_parallel
from kgalign.io import arrow

MOST_MERGED = 300_000  # texts; among more, one that several columns hold is spelt once for each


class Column(NamedTuple):
    """One attribute of one graph, as it is written."""

    name: str
    entities: Ids
    written: pa.ChunkedArray
    is_synonym: np.ndarray
    is_identifier: np.ndarray
    size: int


@dataclass(frozen=True, eq=False)
class Attribute:
    """The values that one attribute has in one graph, as rows in the order of the entities."""

    name: str
    texts: Texts
    entities: Ids
    values: Ids
    """Numbers of `texts`."""
    is_synonym: np.ndarray
    is_identifier: np.ndarray
    size: int
    """The number of entities in the graph."""

    @classmethod
    def of(cls, column: Column, values: Ids, texts: Texts) -> Self:
        """From a column and the number of each of its texts. Those that spell nothing are left out."""
        # Sorting one packed number is far faster than sorting rows.
        rows = column.entities << 33 | values << 2 | column.is_synonym * np.int8(2) | column.is_identifier
        rows = np.sort(rows.compress(texts.lengths[values] > 0))
        return cls(column.name, texts, rows >> 33, rows >> 2 & 2**31 - 1, rows & 2 > 0, rows & 1 > 0, column.size)

    def where(self, kept: np.ndarray) -> Self:
        """With only some rows."""
        rows = (column[kept] for column in (self.entities, self.values, self.is_synonym, self.is_identifier))
        return type(self)(self.name, self.texts, *rows, self.size)  # type: ignore[call-arg, arg-type]

    def rows_of(self, entities: Ids) -> tuple[Ids, Ids]:
        """The rows of some entities: for each, its entity's position among those, and its own number."""
        owners, places = spread(self.starts[entities + 1] - self.starts[entities])
        return owners, self.starts[entities][owners] + places

    def keyed(self, rows: np.ndarray, last: bool = False) -> tuple[Ids, Ids]:
        """For some rows, the key of the value's first or `last` reading, and the entity."""
        keys = self.texts.last_keys if last else self.texts.keys
        return keys[self.values[rows]], self.entities[rows]

    def column_of(self, entities: Ids) -> Column:
        """The values of some entities, which are numbered afresh from 0."""
        owners, rows = self.rows_of(entities)
        written = pa.chunked_array([self.texts.written.take(self.values[rows])])
        return Column(self.name, owners, written, self.is_synonym[rows], self.is_identifier[rows], len(entities))

    @cached_property
    def starts(self) -> Ids:
        """Where each entity's rows start, and where the last one's end."""
        return np.concatenate([[0], np.bincount(self.entities, minlength=self.size).cumsum()])

    @cached_property
    def is_held(self) -> np.ndarray:
        """For each entity, whether it has a value."""
        return np.diff(self.starts) > 0

    @cached_property
    def is_single(self) -> bool:
        """Whether no entity has several values."""
        return bool(self.is_held.sum() == len(self.entities))

    @cached_property
    def keys(self) -> Ids:
        """For each row, a number that equal values share."""
        return self.texts.keys[self.values]

    @cached_property
    def holders(self) -> np.ndarray:
        """For each row, how many entities have that value."""
        keys = self.texts.identities[self.values] if self.texts.any_foreign else self.keys
        held = keys if self.is_single else np.unique(self.entities << 32 | keys) & 2**32 - 1
        return np.bincount(held).astype(np.int32)[keys]

    @cached_property
    def coincidences(self) -> np.ndarray:
        """For each row, how many other entities are expected to have its value by chance.

        That is c − 1 for a value that c entities have. For one seen once it is Good and Turing's 2·N₂/N₁, where
        N_c counts the values seen c times: next to nothing in a column of keys, and near 1 among surnames.
        """
        singles, doubles = (int(np.sum(self.holders == count)) for count in (1, 2))
        return np.maximum(self.holders - 1, min(1, (doubles + 0.1) / max(1, singles)), dtype=np.float32)


def columns_of(values: pd.DataFrame, size: int) -> list[Column]:
    """`Entities.values` by attribute, for a graph of `size` entities."""
    attributes = values["attribute"].astype("category")
    codes = attributes.cat.codes.to_numpy()
    if (np.diff(codes) < 0).any():
        order = np.argsort(codes, kind="stable")
        values = values.iloc[order]
    written = arrow.texts(values["text"])
    entities, is_synonym, is_identifier = (
        values[name].to_numpy() for name in ("entity", "is_synonym", "is_identifier")
    )
    names = attributes.cat.categories
    bounds = np.concatenate([[0], np.bincount(codes, minlength=len(names)).cumsum()]).tolist()
    return [
        Column(name, entities[rows], written[rows], is_synonym[rows], is_identifier[rows], size)
        for name, rows in sorted(zip(names, (slice(*ends) for ends in pairwise(bounds)), strict=True))
    ]


def attributes_of(sides: Sequence[Sequence[Column]]) -> list[dict[str, Attribute]]:
    """Each graph's attributes by name, over one `Texts`."""
    columns = list(chain(*sides))
    encoded = in_parallel(arrow.encoded, (column.written for column in columns))
    offsets = np.cumsum([0, *(len(distinct) for _, distinct in encoded)])
    numbers = [codes + offset for (codes, _), offset in zip(encoded, offsets, strict=False)]
    written = pa.chunked_array([distinct for _, distinct in encoded], pa.large_string()).combine_chunks()
    if len(written) <= MOST_MERGED:
        merged, written = arrow.ranked(written)
        numbers = [merged[values] for values in numbers]
    texts = Texts(written)
    found = iter(in_parallel(lambda column, values: Attribute.of(column, values, texts), columns, numbers))
    by_name = [{column.name: next(found) for column in side} for side in sides]
    return [{name: attribute for name, attribute in side.items() if len(attribute.values)} for side in by_name]


def spread(counts: Ids) -> tuple[Ids, Ids]:
    """For groups of these sizes, each member's group and its place in that.

    >>> [each.tolist() for each in spread(np.array([2, 0, 1]))]
    [[0, 0, 2], [0, 1, 0]]
    """
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


def crossed(source_starts: Ids, source_counts: Ids, target_starts: Ids, target_counts: Ids) -> tuple[Ids, Ids, Ids]:
    """For pairs of ranges, every row of one with every row of the other: the pair's position, and the two rows."""
    owners, places = spread(source_counts * target_counts)
    first, second = np.divmod(places, target_counts[owners])
    return owners, source_starts[owners] + first, target_starts[owners] + second


def row_pairs(source: Attribute, target: Attribute, pairs: Ids) -> tuple[Ids, Ids, Ids]:
    """Every value of each pair's source with every value of its target: the pair's position, and the two rows."""
    sources, targets = pairs.T
    first = source.starts[sources]
    second = target.starts[targets]
    if source.is_single and target.is_single and source.is_held[sources].all() and target.is_held[targets].all():
        return np.arange(len(pairs)), first, second
    return crossed(first, source.starts[sources + 1] - first, second, target.starts[targets + 1] - second)
