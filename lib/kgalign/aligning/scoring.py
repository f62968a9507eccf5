"""A pair's score is a sum of named terms, one for each signal. Their weights are learned from the surest links."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kgalign.aligning.logistic import regression
from kgalign.aligning.signals import Features, Signal
from kgalign.data.graph import Ids

PRIOR_SPREAD = 3.0  # nats by which a feature's typical part in the score is expected to miss its prior
SHOWN = 0.85  # the chance that an example keeps a signal
ENOUGH_ROWS = 40_000  # fewer examples are repeated, with other signals hidden


@dataclass(frozen=True, eq=False)
class Term:
    """One signal's part in the score: Σ weight·feature."""

    signal: Signal
    weights: np.ndarray
    """In the order of the signal's `priors`."""
    is_known: np.ndarray
    """For each candidate pair, whether the signal knows anything of it."""
    features: Features
    """Of the known pairs alone."""
    values: np.ndarray
    """For each candidate pair, in nats."""

    @classmethod
    def of(cls, signal: Signal, pairs: Ids, weights: np.ndarray | None = None) -> Self:
        """The term for these pairs, with the signal's prior weights unless others are given."""
        is_known = signal.knows(pairs)
        found = signal.features(pairs.T.compress(is_known, axis=1).T)
        features = {name: _small(found[name]) for name in signal.priors}
        return cls(signal, np.zeros(0), is_known, features, np.zeros(0)).weighted(weights)

    def weighted(self, weights: np.ndarray | None = None) -> Self:
        """The same features under other weights, or under the signal's priors."""
        weights = np.array(list(self.signal.priors.values())) if weights is None else weights
        total = np.zeros(self.is_known.sum(), np.float32)
        for weight, feature in zip(weights.astype(np.float32), self.features.values(), strict=True):
            total += weight * feature
        return replace(self, weights=weights, values=self._spread(total))

    @property
    def named_weights(self) -> Mapping[str, float]:
        """Each feature's weight."""
        return dict(zip(self.signal.priors, self.weights, strict=True))

    def feature(self, name: str) -> np.ndarray:
        """One feature of each pair."""
        return self._spread(self.features[name])

    def table(self, positions: Ids) -> np.ndarray:
        """All features of some pairs, of shape (positions, features)."""
        rows = (np.cumsum(self.is_known) - 1)[positions[self.is_known[positions]]]
        table = np.zeros((len(positions), len(self.features)), np.float32)
        table[self.is_known[positions]] = np.stack([feature[rows] for feature in self.features.values()]).T
        return table

    def parts(self, pair: Ids) -> list[tuple]:
        """What the term gives any one pair, as rows of an explanation."""
        values = self.on(pair[None]).table(np.array([0]))[0] * self.weights
        return self.signal.parts(pair, dict(zip(self.signal.priors, values, strict=True)))

    def on(self, pairs: Ids) -> "Term":
        """The same signal and weights, for other pairs."""
        return Term.of(self.signal, pairs, self.weights)

    def _spread(self, of_known: np.ndarray) -> np.ndarray:
        found = np.zeros(len(self.is_known), of_known.dtype)
        found[np.flatnonzero(self.is_known)] = of_known
        return found


def _small(feature: np.ndarray) -> np.ndarray:
    return feature if feature.dtype == bool else feature.astype(np.float32, copy=False)


def total(terms: Sequence[Term], count: int) -> np.ndarray:
    """The score of each of the `count` pairs."""
    scores = np.zeros(count)
    for term in terms:
        scores += term.values
    return scores


def learned(terms: Sequence[Term], examples: Ids, is_link: np.ndarray) -> list[Term]:
    """The terms with the weights of a logistic regression that tells links from their rivals.

    It minimises the cross-entropy plus ½·Σ_k ((w_k − prior_k)·size_k/σ)², where size_k is the typical size of
    feature k and σ is `PRIOR_SPREAD`. So few examples leave the priors as they are, and many overrule them.

    The links were chosen by their scores, so the weights that chose them would separate them perfectly and never
    move. Hence each example has some of its signals hidden at random, and each signal must earn its weight alone.

    Args:
        terms: With the features of all candidates.
        examples: Positions among the candidates.
        is_link: For each example, whether it is a link or a rival of one.
    """
    tables = [term.table(examples) for term in terms]
    expected: list[float] = []
    for term, table in zip(terms, tables, strict=True):
        expected += term.signal.expected_weights(dict(zip(term.features, table[is_link].T, strict=True))).values()
    intercepts = len(terms) + 1  # one for each signal that is shown, and one for all
    priors = np.array(expected + [0.0] * intercepts)

    copies = max(1, min(8, ENOUGH_ROWS // len(examples)))
    chances = np.random.default_rng(0).random((len(terms), copies, len(examples), 1))
    is_shown = chances < (SHOWN if len(terms) > 1 else 1)
    columns = [table * shown for table, shown in zip(tables, is_shown, strict=True)]
    features = np.concatenate([*columns, *is_shown, np.ones_like(is_shown[0])], axis=-1).reshape(-1, len(priors))

    squares = np.einsum("ik,ik->k", features, features)
    sizes = np.sqrt(squares / np.count_nonzero(features, axis=0).clip(min=1)).clip(min=1)
    stiffness = copies * (sizes / PRIOR_SPREAD) ** 2
    stiffness[-intercepts:] = 1e-2  # they are free
    start = np.zeros(len(priors))
    if copies > 1:  # one copy leads most of the way, at a fraction of the cost
        start = regression(features[: len(examples)], is_link, priors, stiffness / copies, start)
    weights = regression(features, np.tile(is_link, copies), priors, stiffness, start)
    parts = np.split(weights, np.cumsum([len(term.weights) for term in terms]))
    return [term.weighted(part) for term, part in zip(terms, parts, strict=False)]
