"""Counting typing errors, and ruling out most pairs of texts without looking at them.

Each letter has a random number, and a text has their sum. An edit takes one number away and adds one, so the sums of
two texts within two edits differ by one of some thousands of amounts, among a million that are possible.
"""

import numpy as np
import pyarrow as pa
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

AMOUNTS = 2**20
KINDS = 16  # of letters; those of one kind share a number
_OF_KINDS = np.random.default_rng(0).integers(AMOUNTS, size=KINDS, dtype=np.uint32)
_OF_BYTES = np.tile(_OF_KINDS, 256 // KINDS)
_ONE_EDIT = np.subtract.outer(*[np.append(_OF_KINDS, np.uint32(0))] * 2).ravel()  # 0 is for no letter
_IS_NEAR = np.zeros(AMOUNTS, dtype=bool)
_IS_NEAR[np.add.outer(_ONE_EDIT, _ONE_EDIT) % AMOUNTS] = True


def letter_sums(texts: pa.LargeStringArray) -> np.ndarray:
    """The sum of each text's letters."""
    _, offsets, content = texts.buffers()
    ends = np.frombuffer(offsets, np.int64)[texts.offset :][: len(texts) + 1]
    running = np.zeros(ends[-1] + 1, np.uint32)
    np.cumsum(_OF_BYTES.take(np.frombuffer(content, np.uint8, ends[-1])), dtype=np.uint32, out=running[1:])
    return np.diff(running[ends])


def may_be_near(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """From two arrays of `letter_sums`, False for most pairs that are more than two edits apart, and for no others."""
    return _IS_NEAR.take((one - other) & AMOUNTS - 1)


def counted(one: pa.Array, other: pa.Array) -> np.ndarray:
    """The insertions, deletions, substitutions and swaps between two texts: 0, 1, 2, or 3 for more."""
    if not len(one):
        return np.zeros(0, np.int8)
    texts = (side.to_numpy(zero_copy_only=False) for side in (one, other))
    return cpdist(*texts, scorer=OSA.distance, score_cutoff=2, dtype=np.int8)
