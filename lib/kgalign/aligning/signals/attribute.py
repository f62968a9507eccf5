"""Comparing one attribute of the source with its counterpart in the target."""

from collections.abc import Mapping

import numpy as np

from kgalign.aligning import comparisons
from kgalign.aligning.attributes import Attribute, row_pairs
from kgalign.aligning.blocking import MOST_HOLDERS, sharing
from kgalign.aligning.entities import is_name
from kgalign.aligning.signals import Features, Signal
from kgalign.data.graph import Ids
from kgalign.io.graphs import local_name

DISAGREEMENT = -2.0
PRIORS = {"both present": DISAGREEMENT, "equal": -DISAGREEMENT, "equal × S": 1.0, "unlike": -1.5}
"""The weights of the features that any comparison has, in nats, or as shares of S."""
HINT = 6.0  # nats for a cosine of 1 between two names' trigrams; chosen on JA-EN's training links
SEARCHED = 50_000  # values; among more, the trigrams that a search can afford find little


class AttributeSignal(Signal):
    """Agreement is worth more the less likely it is by chance, as in Fellegi and Sunter (1969).

    Two equal values give their surprisal S = −log P(an unrelated entity has that value). Values that are only
    alike give a part of S. Of several values, the most alike pair counts.

    Args:
        source: An attribute of the source.
        target: Its counterpart.
        comparison: How two values are compared.
        source_repeats: Whether the source has duplicates, and so says nothing of how rare a value is.
    """

    def __init__(
        self, source: Attribute, target: Attribute, comparison: type[comparisons.Comparison], source_repeats: bool
    ):
        self.source = source
        self.target = target
        self.texts = source.texts
        self.comparison = comparison(source, target)
        self.source_repeats = source_repeats
        self.name = " ↔ ".join(
            dict.fromkeys(local_name(side.name) if "://" in side.name else side.name for side in (source, target))
        )
        self.family = "names" if is_name(source.name) or is_name(target.name) else "values"
        self.priors = {**PRIORS, **comparison.priors}
        if source.is_synonym.any() or target.is_synonym.any():
            self.priors["by a synonym × S"] = -0.12
        if self.family == "names":
            self.priors["unlike"] = 0.0  # one thing may well have two names

    def propose(self, count: int) -> Ids:
        """The holders of equal rare values and, where values are mostly distinct texts, of the nearest ones."""
        source = self.source
        target = self.target
        rare_sources = (source.holders <= MOST_HOLDERS) | self.source_repeats
        rare_targets = target.holders <= MOST_HOLDERS
        found = [sharing(source.keyed(rare_sources, last), target.keyed(rare_targets, last)) for last in (False, True)]

        is_text = isinstance(self.comparison, comparisons.AsTexts)
        is_affordable = self.family == "names" or len(source.values) + len(target.values) < SEARCHED
        if is_text and is_affordable and np.median(target.holders) == 1:
            first, second = self.texts.letters.nearest(source.values, target.values, count).T
            found.append(np.stack([source.entities[first], target.entities[second]], axis=1))
        return np.concatenate(found)

    def knows(self, pairs: Ids) -> np.ndarray:
        return self.source.is_held[pairs[:, 0]] & self.target.is_held[pairs[:, 1]]

    def features(self, pairs: Ids) -> Features:
        owners, first, second = row_pairs(self.source, self.target, pairs)
        found = self._compared(first, second)
        if len(owners) == len(pairs):
            return found
        scores = np.sum([weight * found[name] for name, weight in self.priors.items()], axis=0)
        order = np.lexsort((-scores, owners))
        best = order[np.diff(owners[order], prepend=-1) > 0]
        return {name: feature[best] for name, feature in found.items()}

    def hints(self, pairs: Ids) -> np.ndarray:
        cosines = np.zeros(len(pairs))
        if self.family == "names":
            owners, first, second = row_pairs(self.source, self.target, pairs)
            found = self.texts.letter_cosines(self.source.values[first], self.target.values[second])
            np.maximum.at(cosines, owners, found)
        return HINT * cosines

    def expected_weights(self, of_links: Mapping[str, np.ndarray]) -> Mapping[str, float]:
        """Plain disagreement costs log(1 − m), where m is the share of the links that show none."""
        share = (of_links["unlike"].sum() + 0.5) / (of_links["both present"].sum() + 1)
        return {**self.priors, "unlike": min(0, np.log(share) - DISAGREEMENT)}

    def surprisal(self, first: Ids, second: Ids) -> np.ndarray:
        """S for rows of the two attributes, with both graphs' coincidences pooled."""
        if self.source_repeats:
            return np.log(len(self.target.values) / self.target.coincidences[second])
        rows = len(self.source.values) + len(self.target.values)
        return np.log(rows / (self.source.coincidences[first] + self.target.coincidences[second]))

    def _compared(self, first: Ids, second: Ids) -> Features:
        """The features of pairs of rows."""
        one = self.source.values[first]
        other = self.target.values[second]
        is_equal = self.texts.are_equal(one, other)
        found, likenesses = self.comparison.compare(one, other, is_equal)
        surprisal = self.surprisal(first, second)
        found["both present"] = np.ones(len(first), dtype=bool)
        found["equal × S"] = is_equal * surprisal

        # Each likeness takes its prior's share of what the ones before it left of S, so none outdoes equality.
        left = ~is_equal * surprisal
        for name, likeness in likenesses.items():
            found[name] = likeness * left
            left = left - self.priors[name] * found[name]
        if "by a synonym × S" in self.priors:
            synonyms = self.source.is_synonym[first].astype(np.float32) + self.target.is_synonym[second]
            found["by a synonym × S"] = synonyms * (surprisal - left)
        return found
