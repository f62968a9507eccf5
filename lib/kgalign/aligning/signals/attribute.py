"""Comparing one attribute of the source with its counterpart in the target."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from kgalign.aligning.entities import is_name
from kgalign.aligning.signals import Features, Signal
from kgalign.aligning.texts import Attribute, row_pairs
from kgalign.data.graph import Ids, no_links
from kgalign.io.graphs import local_name

DISAGREEMENT = -2.0
ALWAYS = {
    "both present": DISAGREEMENT,
    "equal": -DISAGREEMENT,
    "equal × S": 1.0,
    "unlike": -1.5,
    "by a synonym × S": -0.12,
}
NUMBERS = {"one edit": 0.0, "two edits": 0.0, "near in size": 0.0, "rounded × S": 1.0, "one edit × S": 0.3}
TEXTS = {
    "one edit": 0.0,
    "two edits": 0.0,
    "letters": 0.0,
    "alike × S": 0.4,
    "nearly equal × S": 0.65,
    "one edit × S": 0.6,
}
WORDS = {
    "words": 0.0,
    "words contained": 0.0,
    "codes": 0.0,
    "codes differ": -1.0,
    "same words × S": 0.7,
    "reworded × S": 0.7,
    "all words contained × S": 0.2,
    "same last word × S": 0.35,
}
"""The prior weights of the features, in nats, or as shares of S."""

UNLIKE = 0.3  # the cosine below which two values plainly differ
RARE = 5  # holders on each side; a commoner value singles nobody out
SEARCHED = 50_000  # values; among more, the trigrams that a search can afford find little


class AttributeSignal(Signal):
    """Agreement is worth more the less likely it is by chance, as in Fellegi and Sunter (1969).

    Two equal values give their surprisal S = −log P(an unrelated entity has that value). Values that are only
    alike give a part of S. Of several values, the most alike pair counts.

    Args:
        source: An attribute of the source.
        target: Its counterpart.
        is_exact: Whether only equal values agree, as with serial numbers.
        source_repeats: Whether the source has duplicates, and so says nothing of how rare a value is.
    """

    def __init__(self, source: Attribute, target: Attribute, is_exact: bool = False, source_repeats: bool = False):
        self.source = source
        self.target = target
        self.texts = source.texts
        self.is_exact = is_exact
        self.source_repeats = source_repeats
        self.name = " ↔ ".join(
            dict.fromkeys(local_name(side.name) if "://" in side.name else side.name for side in (source, target))
        )
        self.family = "names" if is_name(source.name) or is_name(target.name) else "values"
        self.priors = dict(ALWAYS)
        if self.family == "names":
            self.priors["unlike"] = 0.0  # one thing may well have two names
        if not is_exact:
            self.priors |= NUMBERS if self.is_numeric else TEXTS | (WORDS if self.is_wordy else {})

    @cached_property
    def _values(self) -> Ids:
        return np.concatenate([self.source.values, self.target.values])

    @cached_property
    def is_numeric(self) -> bool:
        """Whether most values are numbers or dates."""
        return bool(np.isfinite(self.texts.numbers[self._values]).mean() > 0.7)

    @cached_property
    def is_wordy(self) -> bool:
        """Whether many values have several words."""
        return not self.is_numeric and np.mean(np.diff(self.texts.words.tokens.indptr)[self._values] > 1) > 0.2

    def propose(self, count: int) -> Ids:
        """The holders of equal rare values and, where values are mostly distinct texts, of the nearest ones."""
        source = self.source
        target = self.target
        found = [no_links()]
        for reading in (0, 1):
            rows = [
                pd.DataFrame({"key": self.texts.keys[side.values, reading], role: side.entities})[side.holders <= most]
                for side, role, most in (
                    (source, "source", RARE if not self.source_repeats else source.size),
                    (target, "target", RARE),
                )
            ]
            found.append(rows[0].merge(rows[1])[["source", "target"]].to_numpy())
        is_distinctive = np.median(target.holders) == 1
        if (
            is_distinctive
            and not self.is_exact
            and not self.is_numeric
            and (self.family == "names" or len(self._values) < SEARCHED)
        ):
            first, second = self.texts.letters.nearest(source.values, target.values, count).T
            found.append(np.stack([source.entities[first], target.entities[second]], axis=1))
        return np.concatenate(found)

    def features(self, pairs: Ids) -> Features:
        owners, first, second = row_pairs(self.source, self.target, pairs)
        found = self._compared(first, second)
        best = np.arange(len(owners))
        if (np.diff(owners) == 0).any():
            scores = np.sum([weight * found[name] for name, weight in self.priors.items()], axis=0)
            order = np.lexsort((-scores, owners))
            best = order[np.diff(owners[order], prepend=-1) > 0]
        features = {name: np.zeros(len(pairs), np.float32) for name in self.priors}
        for name, column in features.items():
            column[owners[best]] = found[name][best]
        return features

    def expected_weights(self, of_links: Mapping[str, np.ndarray]) -> Mapping[str, float]:
        """Plain disagreement costs log(1 − m), where m is the share of the links that show none."""
        share = (of_links["unlike"].sum() + 0.5) / (of_links["both present"].sum() + 1)
        return {**self.priors, "unlike": min(0, np.log(share) - DISAGREEMENT)}

    def surprisal(self, first: Ids, second: Ids) -> np.ndarray:
        """S for rows of the two attributes, with both graphs' coincidences pooled."""
        if self.source_repeats:
            return np.log(len(self.target.values) / self.target.coincidences[second])
        return np.log(len(self._values) / (self.source.coincidences[first] + self.target.coincidences[second]))

    @cached_property
    def _word_sums(self) -> Ids:
        """For each text, the sum of a random number for each word. Two differences in wording differ in that sum."""
        words = self.texts.words.tokens
        return words.astype(np.int64) @ np.random.default_rng(0).integers(2**50, size=words.shape[1])

    @cached_property
    def _rewordings(self) -> Ids:
        """The differences between two values of one entity, as `_word_sums` give them."""
        found = []
        for side in (self.source, self.target):
            entities = np.unique(side.entities[side.is_synonym])
            _, first, second = row_pairs(side, side, np.stack([entities, entities], axis=1))
            found.append(self._word_sums[side.values[first]] - self._word_sums[side.values[second]])
        return np.setdiff1d(np.concatenate(found), [0])

    def _are_reworded(self, one: Ids, other: Ids) -> np.ndarray:
        """Whether two texts differ in just the words in which two synonyms do, such as `kidney` for `renal`."""
        return np.isin(self._word_sums[one] - self._word_sums[other], self._rewordings)

    def _compared(self, first: Ids, second: Ids) -> Features:
        """The features of pairs of rows."""
        one = self.source.values[first]
        other = self.target.values[second]
        is_equal = self.texts.are_equal(one, other)
        plain: Features = {"equal": is_equal, "unlike": ~is_equal}
        likenesses: Features = {}
        if not self.is_exact:
            plain, likenesses = (self._as_numbers if self.is_numeric else self._as_texts)(one, other, is_equal)

        # Each likeness takes its prior's share of what the ones before it left of S, so none outdoes equality.
        surprisal = self.surprisal(first, second)
        found = plain | {"both present": np.ones(len(first)), "equal × S": is_equal * surprisal}
        left = ~is_equal * surprisal
        for name, likeness in likenesses.items():
            found[name] = likeness * left
            left = left - self.priors[name] * found[name]
        synonyms = self.source.is_synonym[first].astype(float) + self.target.is_synonym[second]
        found["by a synonym × S"] = synonyms * (surprisal - left)
        return found

    def _as_numbers(self, one: Ids, other: Ids, is_equal: np.ndarray) -> tuple[Features, Features]:
        """The plain features of numbers and dates, and the likenesses that earn a part of S."""
        texts = self.texts
        edits = np.where(is_equal, 3, texts.edits(one, other))
        is_rounded = texts.are_equal_roughly(one, other)
        numbers = texts.numbers[one], texts.numbers[other]
        gaps = np.abs(numbers[0] - numbers[1]) / (np.maximum(*np.abs(numbers)) + 1e-12)
        plain = {
            "equal": is_equal | is_rounded,
            "unlike": ~is_equal & ~is_rounded & (edits > 2),
            "one edit": edits <= 1,
            "two edits": edits == 2,
            "near in size": np.nan_to_num(np.exp(-8 * gaps)),
        }
        return plain, {"rounded × S": is_rounded, "one edit × S": edits <= 1}

    def _as_texts(self, one: Ids, other: Ids, is_equal: np.ndarray) -> tuple[Features, Features]:
        """The same for names, codes and longer texts."""
        texts = self.texts
        edits = np.where(is_equal, 3, texts.edits(one, other))
        cosines = np.where(is_equal, 1, texts.letter_cosines(one, other))
        plain = {"equal": is_equal, "one edit": edits <= 1, "two edits": edits == 2, "letters": cosines}
        by_words: Features = {}
        if self.is_wordy:
            is_latin = ~(texts.is_foreign[one] & texts.is_foreign[other])
            words, contained = (share * is_latin for share in texts.words.compare(one, other))
            codes, codes_contained = texts.codes.compare(one, other)
            have_codes = (texts.codes.squares[one] > 0) & (texts.codes.squares[other] > 0)
            plain |= {"words": words, "words contained": contained, "codes": codes}
            plain["codes differ"] = have_codes * (1 - codes_contained) * ~is_equal
            cosines = np.maximum(cosines, 0.3 * cosines + 0.7 * words)
            is_within = contained > 0.999
            by_words = {
                "same words × S": words > 0.999,
                "reworded × S": self._are_reworded(one, other) & (words > 0),
                "all words contained × S": is_within,
                "same last word × S": is_within & (texts.last_words[one] == texts.last_words[other]),
            }
        plain["unlike"] = (cosines < UNLIKE) & (edits > 2)
        faint = np.log1p(30_000 * cosines**5) / np.log1p(30_000)  # which rises early, and is 1 at 1
        return plain, {"alike × S": faint, "nearly equal × S": cosines**4, "one edit × S": edits <= 1} | by_words
