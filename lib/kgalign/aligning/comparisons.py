"""The ways to compare two values: by equality alone, by typing errors, as numbers, as texts, or word by word.

Each gives *plain* features, and *likenesses* from 0 to 1 that earn a part of the value's surprisal S. Its `priors` are
their weights, in nats or as shares of S.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar

import numpy as np

from kgalign.aligning.attributes import Attribute, row_pairs
from kgalign.aligning.signals import Features
from kgalign.data.graph import Ids

UNLIKE = 0.3  # the cosine below which two values plainly differ


class Comparison:
    """Only equal values agree, as with serial numbers."""

    priors: ClassVar[Mapping[str, float]] = {}

    def __init__(self, source: Attribute, target: Attribute) -> None:
        self.sides = source, target
        self.texts = source.texts

    def compare(self, one: Ids, other: Ids, is_equal: np.ndarray) -> tuple[Features, Features]:
        """The plain features and the likenesses of pairs of texts."""
        return {"equal": is_equal, "unlike": ~is_equal}, {}


class ByEdits(Comparison):
    """Values that are either the same, up to a typing error or two, or else have nothing to do with each other."""

    priors: ClassVar = {"one edit": 0.0, "two edits": 0.0, "one edit × S": 0.6, "two edits × S": 0.3}

    def compare(self, one: Ids, other: Ids, is_equal: np.ndarray) -> tuple[Features, Features]:
        plain = self._by_edits(one, other, is_equal)
        return plain, {"one edit × S": plain["one edit"], "two edits × S": plain["two edits"]}

    def _by_edits(self, one: Ids, other: Ids, is_equal: np.ndarray) -> Features:
        unequal = np.flatnonzero(~is_equal)
        edits = np.full(len(one), 3, np.int8)
        edits[unequal] = self.texts.edits(one[unequal], other[unequal])
        return {"equal": is_equal, "unlike": ~is_equal & (edits > 2), "one edit": edits <= 1, "two edits": edits == 2}


class AsNumbers(ByEdits):
    """Numbers and dates, which may also be rounded or near in size."""

    priors: ClassVar = {"one edit": 0.0, "two edits": 0.0, "near in size": 0.0, "rounded × S": 1.0, "one edit × S": 0.3}

    def compare(self, one: Ids, other: Ids, is_equal: np.ndarray) -> tuple[Features, Features]:
        plain = self._by_edits(one, other, is_equal)
        is_rounded = self.texts.are_equal_roughly(one, other)
        plain["equal"] = is_equal | is_rounded
        plain["unlike"] &= ~is_rounded

        first = self.texts.numbers[one]
        second = self.texts.numbers[other]
        gaps = np.abs(first - second) / (np.maximum(np.abs(first), np.abs(second)) + 1e-12)
        plain["near in size"] = np.nan_to_num(np.exp(-8 * gaps))
        return plain, {"rounded × S": is_rounded, "one edit × S": plain["one edit"]}


class AsTexts(ByEdits):
    """Names and codes, which may also share trigrams."""

    priors: ClassVar = {
        "one edit": 0.0,
        "two edits": 0.0,
        "letters": 0.0,
        "alike × S": 0.4,
        "nearly equal × S": 0.65,
        "one edit × S": 0.6,
    }

    def compare(self, one: Ids, other: Ids, is_equal: np.ndarray) -> tuple[Features, Features]:
        plain = self._by_letters(one, other, is_equal)
        return plain, self._likenesses(plain, plain["letters"])

    def _by_letters(self, one: Ids, other: Ids, is_equal: np.ndarray) -> Features:
        cosines = np.ones(len(one), np.float32)
        cosines[~is_equal] = self.texts.letter_cosines(one[~is_equal], other[~is_equal])
        return self._by_edits(one, other, is_equal) | {"letters": cosines}

    def _likenesses(self, plain: Features, cosines: np.ndarray) -> Features:
        """The likenesses that a cosine gives. Values with a high one cease to be `unlike`."""
        plain["unlike"] &= cosines < UNLIKE
        return {"alike × S": faintly(cosines), "nearly equal × S": cosines**4, "one edit × S": plain["one edit"]}


class AsWords(AsTexts):
    """Texts of several words, which may also share words and codes."""

    priors: ClassVar = AsTexts.priors | {
        "words": 0.0,
        "words contained": 0.0,
        "codes": 0.0,
        "codes differ": -1.0,
        "same words × S": 0.7,
        "reworded × S": 0.7,
        "all words contained × S": 0.2,
        "same last word × S": 0.35,
    }

    def compare(self, one: Ids, other: Ids, is_equal: np.ndarray) -> tuple[Features, Features]:
        texts = self.texts
        plain = self._by_letters(one, other, is_equal)
        is_latin = ~(texts.is_foreign[one] & texts.is_foreign[other])
        words, contained = (share * is_latin for share in texts.words.compare(one, other))
        plain["words"] = words
        plain["words contained"] = contained

        plain["codes"], codes_contained = texts.codes.compare(one, other)
        have_codes = (texts.codes.squares[one] > 0) & (texts.codes.squares[other] > 0)
        plain["codes differ"] = have_codes * (1 - codes_contained) * ~is_equal

        cosines = np.maximum(plain["letters"], 0.3 * plain["letters"] + 0.7 * words)
        is_within = contained > 0.999
        return plain, self._likenesses(plain, cosines) | {
            "same words × S": words > 0.999,
            "reworded × S": self._are_reworded(one, other) & (words > 0),
            "all words contained × S": is_within,
            "same last word × S": is_within & (texts.last_words[one] == texts.last_words[other]),
        }

    @cached_property
    def _word_sums(self) -> Ids:
        """For each text, the sum of a random number for each word. Two differences in wording differ in that sum."""
        words = self.texts.words.tokens
        return words.astype(np.int64) @ np.random.default_rng(0).integers(2**50, size=words.shape[1])

    @cached_property
    def _rewordings(self) -> Ids:
        """The differences between two values of one entity, as `_word_sums` give them."""
        found = []
        for side in self.sides:
            entities = np.unique(side.entities[side.is_synonym])
            _, first, second = row_pairs(side, side, np.stack([entities, entities], axis=1))
            found.append(self._word_sums[side.values[first]] - self._word_sums[side.values[second]])
        return np.setdiff1d(np.concatenate(found), [0])

    def _are_reworded(self, one: Ids, other: Ids) -> np.ndarray:
        """Whether two texts differ in just the words in which two synonyms do, such as `kidney` for `renal`."""
        return np.isin(self._word_sums[one] - self._word_sums[other], self._rewordings)


def faintly(cosines: np.ndarray) -> np.ndarray:
    """A likeness that rises early with the cosine, and is 1 at 1."""
    return np.log1p(30_000 * cosines**5) / np.log1p(30_000)


def suited_to(source: Attribute, target: Attribute) -> type[Comparison]:
    """Numbers if most values are numbers or dates, words if many have several, and else texts."""
    texts = source.texts
    values = np.concatenate([source.values, target.values])
    if np.isfinite(texts.numbers[values]).mean() > 0.7:
        return AsNumbers
    return AsWords if np.mean(np.diff(texts.words.tokens.indptr)[values] > 1) > 0.2 else AsTexts
