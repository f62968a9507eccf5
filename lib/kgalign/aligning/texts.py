"""Both graphs' values in one numbering, and how alike two of them are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from rapidfuzz.distance import OSA, Indel
from rapidfuzz.process import cpdist

from kgalign.aligning import spelling, vectors
from kgalign.aligning.entities import Entities
from kgalign.data.graph import Ids
from kgalign.host import thread_count

SHORTEST_MISSPELT = 4  # letters; among shorter words one edit gives another word
JOINING = r"^(?:the|has|is) (?:an? )?| (?:(?:of|the|and|or|in|on|for|to|de|du|des|la|le|von|der) )+| of$"
ENDINGS = r"\b([a-z]{4,}?)(?:i?(?:al|c|um|us|a|ae|es|s)|ous|ar|ary|ing|ed|e|y|i)\b"
NOT_LATIN = "[\u0370-\u1dff\u2e80-\U0003ffff]"


class Texts:
    """Distinct texts, each with its readings as a name, a code, a number and a date."""

    def __init__(self, written: Sequence[str]) -> None:
        self.written = np.array(written, dtype=object)
        readings = [spelling.readings(text) or [""] for text in written]
        self.folded = pd.Series([found[0] for found in readings], dtype=str)
        """Lower-case ASCII words."""
        both = pd.concat([self.folded, pd.Series([found[-1] for found in readings], dtype=str)])
        # `Data base` is `database`, but `1 12` is not `11 2`.
        joined = both.str.replace(r"(\d) (\d)", r"\1_\2", regex=True).str.replace(" ", "")
        self.keys = pd.factorize(joined)[0].reshape(2, -1).T
        """Numbers (n, 2) for the first and the last reading. Texts that share one are equal."""
        self.compact = self.folded.str.replace(" ", "").to_numpy(dtype=object)
        self.lengths = self.folded.str.len().to_numpy()
        is_number = self.folded.str.fullmatch(r"-?\d{1,30}(?:\.\d+)?")
        self.numbers = self.folded.where(is_number).astype(float).to_numpy()
        """NaN for a text that is no number. A date is the number YYYYMMDD."""
        self.decimals = self.folded.where(is_number, "").str.replace(r"^[^.]*\.?", "", regex=True).str.len().to_numpy()
        self.is_date = self.folded.str.fullmatch(r"[12]\d{3}(?:0[1-9]|1[0-2])[0-3]\d").to_numpy()
        self.is_foreign = pd.Series(written, dtype=str).str.contains(NOT_LATIN).to_numpy()

    @cached_property
    def letters(self) -> vectors.Vectors:
        """By trigrams, without spaces."""
        return vectors.Vectors(vectors.trigrams(self.compact.tolist()))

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
        for place in np.flatnonzero(has_digit):
            tokens = re.sub(r"[^\w\s,;]|_", "", spelling.as_written(self.written[place]))
            codes[place] = " ".join(re.findall(r"\b[a-z]*\d[a-z\d]*", tokens, re.ASCII))
        return vectors.Vectors(vectors.words(codes))

    @cached_property
    def last_words(self) -> Ids:
        """A number for each text's last word, which in an English name says what the thing is."""
        return pd.factorize(self.folded.str.replace(r"^.* |s$", "", regex=True))[0]

    def are_equal(self, first: Ids, second: Ids) -> np.ndarray:
        """Whether two texts share a reading. 山西 and 陕西 sound alike, but one script tells them apart."""
        is_equal = (self.keys[first][:, :, None] == self.keys[second][:, None, :]).any(axis=(1, 2))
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
        pairs = self.compact[first], self.compact[second]
        found = cpdist(*pairs, scorer=OSA.distance, score_cutoff=2, workers=thread_count()) if len(first) else first
        longer = np.maximum(self.lengths[first], self.lengths[second])
        is_foreign = self.is_foreign[first] & self.is_foreign[second]
        return np.where((longer < SHORTEST_MISSPELT * found) | is_foreign, 3, found)

    def letter_cosines(self, first: Ids, second: Ids) -> np.ndarray:
        """The cosine of the trigrams. Two texts in other scripts are no more alike than their own characters."""
        cosines = self.letters.compare(first, second)[0]
        foreign = np.flatnonzero(self.is_foreign[first] & self.is_foreign[second])
        cosines[foreign] = np.minimum(cosines[foreign], self._written_alike(first[foreign], second[foreign]))
        return cosines

    def _written_alike(self, first: Ids, second: Ids) -> np.ndarray:
        def characters(text: str) -> str:
            return re.sub(r"[\W_]", "", spelling.as_written(text))

        pairs = zip(self.written[first], self.written[second], strict=True)
        return np.array([Indel.normalized_similarity(one, other, processor=characters) for one, other in pairs])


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

    def where(self, kept: np.ndarray) -> Self:
        """With only some rows."""
        rows = (column[kept] for column in (self.entities, self.values, self.is_synonym, self.is_identifier))
        return type(self)(self.name, self.texts, *rows, self.size)  # type: ignore[call-arg, arg-type]

    @cached_property
    def starts(self) -> Ids:
        """Where each entity's rows start, and where the last one's end."""
        return np.searchsorted(self.entities, np.arange(self.size + 1))

    @cached_property
    def keys(self) -> Ids:
        """For each row, a number that equal values share."""
        return self.texts.keys[self.values, 0]

    @cached_property
    def holders(self) -> Ids:
        """For each row, how many entities have that value."""
        texts = self.texts
        keys = np.where(texts.is_foreign[self.values], -1 - self.values, self.keys)
        rows = pd.DataFrame({"key": keys, "entity": self.entities})
        return rows["key"].map(rows.drop_duplicates()["key"].value_counts()).to_numpy()

    @cached_property
    def coincidences(self) -> np.ndarray:
        """For each row, how many other entities are expected to have its value by chance.

        That is c − 1 for a value that c entities have. For one seen once it is Good and Turing's 2·N₂/N₁, where
        N_c counts the values seen c times: next to nothing in a column of keys, and near 1 among surnames.
        """
        singles, doubles = (np.sum(self.holders == count) for count in (1, 2))
        return np.where(self.holders > 1, self.holders - 1, min(1, (doubles + 0.1) / max(1, singles)))


def attributes_of(sides: Sequence[Entities]) -> list[dict[str, Attribute]]:
    """Each graph's attributes by name, over one `Texts`."""
    numbers, written = pd.factorize(pd.concat([side.values["text"] for side in sides]), sort=True)
    texts = Texts(written.tolist())
    found = []
    for side, values in zip(sides, np.split(numbers, [len(sides[0].values)]), strict=True):
        rows = side.values.assign(text=values)[texts.lengths[values] > 0].sort_values(["entity", "text"])
        columns = ["entity", "text", "is_synonym", "is_identifier"]
        groups = (
            (str(name), [group[column].to_numpy() for column in columns]) for name, group in rows.groupby("attribute")
        )
        found.append({name: Attribute(name, texts, *parts, side.graph.size) for name, parts in groups})  # type: ignore[call-arg, arg-type]
    return found


def row_pairs(source: Attribute, target: Attribute, pairs: Ids) -> tuple[Ids, Ids, Ids]:
    """Every value of each pair's source with every value of its target: the pair's position, and the two rows."""
    source_counts = np.diff(source.starts)[pairs[:, 0]]
    target_counts = np.diff(target.starts)[pairs[:, 1]]
    counts = source_counts * target_counts
    owners = np.repeat(np.arange(len(pairs)), counts)
    places = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    first, second = np.divmod(places, target_counts[owners])
    return owners, source.starts[pairs[owners, 0]] + first, target.starts[pairs[owners, 1]] + second
