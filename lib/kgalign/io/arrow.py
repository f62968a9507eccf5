"""Whole columns of text at once, in Arrow's arrays, where a loop in Python would take a microsecond a cell."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.data.graph import Ids

TEXT = pa.large_string()
GLANCE = 10_000  # values by which a column is seen to hold hardly any twice


def texts(*columns: pd.Series) -> pa.ChunkedArray:
    """Columns of text, one after the other. Nothing is copied where pandas keeps them in Arrow's form."""
    parts = (pa.table({"text": pa.array(column, TEXT)})["text"] for column in columns)
    return pa.chunked_array([chunk for part in parts for chunk in part.chunks], TEXT)


def flags(found: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Arrow's booleans as numpy's."""
    return found.to_numpy(zero_copy_only=False)


def encoded(column: pa.ChunkedArray) -> tuple[Ids, pa.Array]:
    """A number for each text, and the texts that those stand for. Where few repeat, each keeps a number of its own."""
    if not len(column) or len(pc.unique(column[:GLANCE])) > 0.9 * GLANCE:
        return np.arange(len(column)), column.combine_chunks()
    found = column.dictionary_encode().combine_chunks()
    return found.indices.to_numpy().astype(np.int64), found.dictionary


def ranked(column: pa.Array) -> tuple[Ids, pa.Array]:
    """Each text's place among the distinct texts in their order, and those.

    >>> places, distinct = ranked(pa.array(["b", "a", "b"]))
    >>> places.tolist(), distinct.to_pylist()
    ([1, 0, 1], ['a', 'b'])
    """
    order = pc.sort_indices(column).to_numpy()
    ordered = column.take(order)
    is_new = np.ones(len(column), dtype=bool)
    is_new[1:] = flags(pc.not_equal(ordered[1:], ordered[:-1]))
    places = np.empty(len(column), dtype=np.int64)
    places[order] = np.cumsum(is_new) - 1
    return places, ordered.filter(is_new)
