"""Sparse matrices as the compiled loops of the features read them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgalign.data.graph import Ids

Places = NDArray[np.uint32]  # unsigned, which spares a kernel a test for negative places


class Lists(NamedTuple):
    """A list for each row: row i has the entries from `starts[i]` up to `starts[i + 1]`."""

    starts: Places
    columns: Places
    numbers: Places
    """Each entry's place among those that the lists were made of."""

    @classmethod
    def of(cls, rows: np.ndarray, columns: np.ndarray, size: int, numbers: Ids | None = None) -> "Lists":
        """The entries (`rows`, `columns`) grouped into `size` rows: all of them, or those with these `numbers`."""
        numbers = np.arange(len(rows)) if numbers is None else numbers
        # A counting sort, by way of a matrix with a column for each entry.
        grouped = csr_array((np.ones(len(numbers), dtype=bool), (rows[numbers], numbers)), shape=(size, len(rows) + 1))
        return cls(*(part.astype(np.uint32) for part in (grouped.indptr, columns[grouped.indices], grouped.indices)))


def rarest(rows: np.ndarray, frequencies: np.ndarray, most: int) -> Ids:
    """The numbers of the entries that remain if each row keeps the `most` with the lowest `frequencies`."""
    order = np.argsort(rows.astype(np.int64) << 32 | frequencies, kind="stable")
    counts = np.bincount(rows)
    firsts = counts.cumsum() - counts
    return order[np.arange(len(order)) - firsts[rows[order]] < most]


def numbered(keys: np.ndarray) -> Ids:
    """The keys renumbered from 0, so that equal ones stay equal.

    >>> numbered(np.array([70, 5, 70])).tolist()
    [1, 0, 1]
    """
    return np.unique(keys, return_inverse=True)[1]


def entries(matrix: csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`matrix[rows, columns]` as an array, also where there are none."""
    return matrix[rows, columns] if len(rows) else np.zeros(0, matrix.dtype)
