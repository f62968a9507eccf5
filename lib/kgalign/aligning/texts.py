"""Both graphs' values in one numbering, and how alike two of them are."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import Indel

from kgalign.aligning import edits, spelling, vectors
from kgalign.data.graph import Ids
from kgalign.host import in_parallel

PART = 2**17  # texts that a thread spells at once
HASHED_PARTS = 8
SHORTEST_MISSPELT = 4  # letters; among shorter words one edit gives another word
JOINING = r"^(?:the|has|is) (?:an? )?| (?:(?:of|the|and|or|in|on|for|to|de|du|des|la|le|von|der) )+| of$"
ENDINGS = r"\b([a-z]{4,}?)(?:i?(?:al|c|um|us|a|ae|es|s)|ous|ar|ary|ing|ed|e|y|i)\b"
NOT_LATIN = re.compile("[\u0370-\u1dff\u2e80-\U0003ffff]")
DIGIT_GAP = re.compile(r"(\d) (\d)")


class Texts:
    """Texts, each with its readings as a name, a code, a number and a date."""

    def __init__(self, written: Sequence[str] | pa.Array) -> None:
        self.written = written = pa.array(written, pa.large_string()) if isinstance(written, Sequence) else written
        parts = in_parallel(_spelt, (written[first : first + PART] for first in range(0, len(written) or 1, PART)))
        self._folded = pa.chunked_array([part.folded for part in parts])
        self.compact = pa.concat_arrays([part.compact for part in parts])
        """Lower-case ASCII, without spaces."""
        self.lengths = pc.binary_length(self._folded).to_numpy().astype(np.int16)
        self._letter_sums = np.concatenate([part.letter_sums for part in parts])
        self.is_foreign = np.concatenate([part.is_foreign for part in parts])
        self.any_foreign = bool(self.is_foreign.any())

        joined = [part.joined.chunk(reading) for reading in (0, 1) for part in parts]
        numbers = _numbered(pa.chunked_array(joined))
        self.key_count = int(numbers.max(initial=0)) + 1
        self.keys = self.last_keys = numbers[: len(written)]
        """Numbers for the first and for the last reading. Texts that share one are equal."""
        if len(numbers) > len(written):
            self.last_keys = self.keys.copy()
            self.last_keys[np.concatenate([part.has_two for part in parts])] = numbers[len(written) :]

    def sample(self, numbers: Ids) -> "Texts":
        """Some of the texts by themselves, to look at them without working on all."""
        return Texts(self.written.take(numbers))

    @cached_property
    def identities(self) -> Ids:
        """As `keys`, but texts in other scripts share a number only if they are written alike."""
        found = self.keys.copy()
        found[self.is_foreign] = self.key_count + _numbered(pa.chunked_array([self.written.filter(self.is_foreign)]))
        return found

    @cached_property
    def folded(self) -> pd.Series:
        """Lower-case ASCII words."""
        return self._folded.combine_chunks().to_pandas()

    @cached_property
    def numbers(self) -> np.ndarray:
        """NaN for a text that is no number. A date is the number YYYYMMDD."""
        return self.folded.where(self.folded.str.fullmatch(r"-?\d{1,30}(?:\.\d+)?")).astype(float).to_numpy()

    @cached_property
    def decimals(self) -> Ids:
        """The digits after a number's point."""
        points = pc.find_substring(self._folded, ".").to_numpy()
        return np.where((points >= 0) & np.isfinite(self.numbers), self.lengths - points - 1, 0)

    @cached_property
    def is_date(self) -> np.ndarray:
        """Whether each text reads as a day of the years 1000 to 2999."""
        return self.folded.str.fullmatch(r"[12]\d{3}(?:0[1-9]|1[0-2])[0-3]\d").to_numpy(dtype=bool)

    @cached_property
    def letters(self) -> vectors.Vectors:
        """By trigrams, without spaces."""
        return vectors.Vectors(vectors.trigrams(self.compact.to_pylist()))

    @cached_property
    def words(self) -> vectors.Vectors:
        """By the stems of the words, less those that only join others."""
        telling = self.folded.str.replace(JOINING, " ", regex=True)
        return vectors.Vectors(vectors.words(telling.str.replace(ENDINGS, r"\1", regex=True)))

    @cached_property
    def codes(self) -> vectors.Vectors:
        """By the words that hold a digit, each without its punctuation: `KX-TG9392` is `kxtg9392`."""
        has_digit = self.folded.str.contains(r"\d") & np.isnan(self.numbers)
        codes = self.folded.where(~np.isnan(self.numbers), "").tolist()
        for place, text in zip(
            np.flatnonzero(has_digit), self.written.filter(pa.array(has_digit)).to_pylist(), strict=True
        ):
            tokens = re.sub(r"[^\w\s,;]|_", "", spelling.as_written(text))
            codes[place] = " ".join(re.findall(r"\b[a-z]*\d[a-z\d]*", tokens, re.ASCII))
        return vectors.Vectors(vectors.words(codes))

    @cached_property
    def last_words(self) -> Ids:
        """A number for each text's last word, which in an English name says what the thing is."""
        return pd.factorize(self.folded.str.replace(r"^.* |s$", "", regex=True))[0]

    def are_equal(self, first: Ids, second: Ids) -> np.ndarray:
        """Whether two texts share a reading. 山西 and 陕西 sound alike, but one script tells them apart."""
        one = self.keys[first]
        other = self.keys[second]
        is_equal = one == other
        if self.last_keys is not self.keys:
            last = self.last_keys[first]
            other_last = self.last_keys[second]
            is_equal |= (one == other_last) | (last == other) | (last == other_last)
        if self.any_foreign:
            doubtful = np.flatnonzero(is_equal & self.is_foreign[first] & self.is_foreign[second])
            is_equal[doubtful] = self._written_alike(first[doubtful], second[doubtful]) == 1
        return is_equal

    def are_equal_roughly(self, first: Ids, second: Ids) -> np.ndarray:
        """Whether one is the other at a lower precision: a date's year, or a number with fewer decimals."""
        one = self.numbers[first]
        other = self.numbers[second]
        years = [np.where(self.is_date[ids], self.numbers[ids] // 10_000, self.numbers[ids]) for ids in (first, second)]
        same_year = (years[0] == years[1]) & (self.is_date[first] != self.is_date[second])
        decimals = np.minimum(self.decimals[first], self.decimals[second])
        is_rounded = (self.decimals[first] != self.decimals[second]) & (decimals > 0)
        return same_year | (is_rounded & (np.abs(one - other) < 10.0**-decimals))

    def edits(self, first: Ids, second: Ids) -> np.ndarray:
        """How many typing errors lie between two texts: 0, 1, 2, or 3 for more and for very short texts."""
        near = np.flatnonzero(edits.may_be_near(self._letter_sums[first], self._letter_sums[second]))
        one = first[near]
        other = second[near]
        counts = edits.counted(self.compact.take(one), self.compact.take(other))
        is_short = np.maximum(self.lengths[one], self.lengths[other]) < SHORTEST_MISSPELT * counts
        found = np.full(len(first), 3, np.int8)
        found[near] = np.where(is_short | (self.is_foreign[one] & self.is_foreign[other]), 3, counts)
        return found

    def letter_cosines(self, first: Ids, second: Ids) -> np.ndarray:
        """The cosine of the trigrams. Two texts in other scripts are no more alike than their own characters."""
        cosines = self.letters.compare(first, second)[0]
        foreign = np.flatnonzero(self.is_foreign[first] & self.is_foreign[second])
        cosines[foreign] = np.minimum(cosines[foreign], self._written_alike(first[foreign], second[foreign]))
        return cosines

    def _written_alike(self, first: Ids, second: Ids) -> np.ndarray:
        def characters(text: str) -> str:
            return re.sub(r"[\W_]", "", spelling.as_written(text))

        pairs = zip(self.written.take(first).to_pylist(), self.written.take(second).to_pylist(), strict=True)
        return np.array([Indel.normalized_similarity(one, other, processor=characters) for one, other in pairs])


class _Spelt(NamedTuple):
    """A part of the texts, spelt. `joined` has the first reading of each, and then the last of those with two."""

    folded: pa.Array
    compact: pa.Array
    joined: pa.ChunkedArray
    letter_sums: np.ndarray
    has_two: np.ndarray
    is_foreign: np.ndarray


def _spelt(written: pa.Array) -> _Spelt:
    folded, is_plain = spelling.plain_readings(written)
    odd = written.filter(~is_plain).to_pylist()
    readings = [spelling.readings(text) or [""] for text in odd]
    folded = _replaced(folded, ~is_plain, [found[0] for found in readings])
    compact = pc.replace_substring(folded, " ", "")

    # `Data base` is `database`, but `1 12` is not `11 2`.
    joined = _replaced(compact, ~is_plain, [DIGIT_GAP.sub(r"\1_\2", found[0]).replace(" ", "") for found in readings])
    lasts = pa.array([found[-1] for found in readings if len(found) > 1], pa.large_string())
    has_two, is_foreign = np.zeros((2, len(written)), dtype=bool)
    has_two[~is_plain] = [len(found) > 1 for found in readings]
    is_foreign[~is_plain] = [NOT_LATIN.search(text) is not None for text in odd]
    return _Spelt(folded, compact, pa.chunked_array([joined, lasts]), edits.letter_sums(compact), has_two, is_foreign)


def _replaced(texts: pa.Array, where: np.ndarray, others: list[str]) -> pa.Array:
    return pc.replace_with_mask(texts, pa.array(where), pa.array(others, texts.type)) if others else texts


def _numbered(texts: pa.ChunkedArray) -> Ids:
    """A number for each text, which equal ones share. Texts are hashed in parts by their length, a part a thread."""
    lengths = pc.binary_length(texts).to_numpy()
    parts = (lengths % HASHED_PARTS).astype(np.int8)
    rows = [parts == part for part in range(HASHED_PARTS)]
    encoded = in_parallel(lambda is_own: texts.filter(is_own).combine_chunks().dictionary_encode(), rows)
    numbers = np.empty(len(texts), dtype=np.int64)
    count = 0
    for is_own, part in zip(rows, encoded, strict=True):
        numbers[np.flatnonzero(is_own)] = part.indices.to_numpy() + count
        count += len(part.dictionary)
    return numbers
