"""Sparse TF-IDF vectors: making them, comparing given pairs, and finding the nearest without comparing all."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, csr_matrix
from sparse_dot_topn import sp_matmul_topn

from kgalign.data.graph import Ids, no_links
from kgalign.host import thread_count

BLOCK_ENTRIES = 2**23
BASE_WORK = 3 * 10**7  # products that a search may take in any case
WORK_A_ROW = 100  # and those that each row adds, so that the time grows no faster than the input


def incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    """A matrix with 1 at each (row, column), however often that is given."""
    ends = rows.astype(np.int32), columns.astype(np.int32)
    matrix = csr_array((np.ones(len(rows), np.float32), ends), shape=shape)
    matrix.data[:] = 1
    return matrix


def trigrams(texts: Sequence[str]) -> csr_array:
    """ASCII texts by their runs of three characters. A text's start and end count as characters."""
    padded = [f"^{text}$\0" for text in texts]
    letters = np.frombuffer("".join(padded).encode("ascii") + bytes(2), dtype=np.uint8).astype(np.int32)
    owners = np.repeat(np.arange(len(texts), dtype=np.int32), [len(text) for text in padded])
    first = letters[:-2]
    second = letters[1:-1]
    third = letters[2:]
    is_whole = (first > 0) & (second > 0) & (third > 0)
    columns, distinct = pd.factorize(((first * 128 + second) * 128 + third)[is_whole])
    return incidence(owners[is_whole], columns, (len(texts), len(distinct)))


def words(texts: Sequence[str] | pd.Series) -> csr_array:
    """Texts by the words that spaces separate in them."""
    lists = pc.ascii_split_whitespace(pa.array(list(texts), pa.large_string()))
    flat = lists.flatten()
    is_word = pc.not_equal(flat, "")
    encoded = flat.filter(is_word).dictionary_encode()
    owners = pc.list_parent_indices(lists).filter(is_word).to_numpy()
    return incidence(owners, encoded.indices.to_numpy(), (len(texts), len(encoded.dictionary)))


class Vectors:
    """Rows of tokens, each token weighted by its rarity, idf = 1 + log(rows / rows that hold it)."""

    def __init__(self, tokens: csr_array) -> None:
        holders = np.bincount(tokens.indices, minlength=tokens.shape[1])
        rarity = 1 + np.log((1 + tokens.shape[0]) / (1 + holders))
        self.tokens = tokens
        self.weighted = csr_array(
            (rarity[tokens.indices].astype(np.float32), tokens.indices, tokens.indptr), tokens.shape
        )

    @cached_property
    def squares(self) -> np.ndarray:
        """Each row's squared length."""
        return self.weighted.power(2).sum(axis=1)

    def compare(self, first: Ids, second: Ids) -> tuple[np.ndarray, np.ndarray]:
        """For each pair of rows: their cosine, and how much of the shorter one the other holds."""
        shared = np.zeros(len(first), np.float32)
        sizes = np.diff(self.tokens.indptr)
        blocks = 1 + int(sizes[first].sum() + sizes[second].sum()) // BLOCK_ENTRIES
        for block in np.array_split(np.flatnonzero((sizes[first] > 0) & (sizes[second] > 0)), blocks):
            shared[block] = self.weighted[first[block]].multiply(self.weighted[second[block]]).sum(axis=1)
        one = self.squares[first].clip(min=1e-9)
        other = self.squares[second].clip(min=1e-9)
        return shared / np.sqrt(one * other), shared / np.minimum(one, other)

    def nearest(self, first: Ids, second: Ids, count: int) -> Ids:
        """Pairs of positions in two lists of rows: each first row's `count` nearest, and half as many the other way.

        A token costs the product of its holders on the two sides. The dearest, which say least, are left out.
        """
        sides = [self.weighted[rows] for rows in (first, second)]
        costs = np.prod([np.bincount(side.indices, minlength=side.shape[1]) for side in sides], axis=0)
        order = np.argsort(costs, kind="stable")
        affordable = order[np.cumsum(costs[order]) <= BASE_WORK + WORK_A_ROW * (len(first) + len(second))]
        affordable = np.sort(affordable[costs[affordable] > 0])
        if not len(affordable):
            return no_links()
        for side, rows in zip(sides, (first, second), strict=True):
            side.data /= np.sqrt(self.squares[rows]).repeat(np.diff(side.indptr))
        one, other = (csr_matrix(side[:, affordable]) for side in sides)
        forward = sp_matmul_topn(one, other.T.tocsr(), count, n_threads=thread_count()).tocoo()
        backward = sp_matmul_topn(other, one.T.tocsr(), (count + 1) // 2, n_threads=thread_count()).tocoo()
        return np.stack([np.append(forward.row, backward.col), np.append(forward.col, backward.row)], 1).astype(
            np.int64
        )
