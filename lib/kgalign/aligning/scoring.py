"""A pair's score is a sum of named terms, one for each signal. Their weights are learned from the surest links."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csc_array, hstack
from scipy.special import expit

from kgalign.aligning.signals import Signal
from kgalign.data.graph import Ids

PRIOR_SPREAD = 3.0  # nats by which a feature's typical part in the score is expected to miss its prior
NEWTON_STEPS = 25
SHOWN = 0.85  # the chance that an example keeps a signal
ENOUGH_ROWS = 40_000  # fewer examples are repeated, with other signals hidden


@dataclass(frozen=True, eq=False)
class Term:
    """One signal's part in the score: Σ weight·feature."""

    signal: Signal
    weights: np.ndarray
    """In the order of the signal's `priors`."""
    features: csc_array
    """Of the candidate pairs, of shape (pairs, features)."""

    @classmethod
    def of(cls, signal: Signal, pairs: Ids, weights: np.ndarray | None = None) -> Self:
        """The term for these pairs, with the signal's prior weights unless others are given."""
        found = signal.features(pairs)
        features = hstack([csc_array(found[name].astype(np.float32)[:, None]) for name in signal.priors], "csc")
        return cls(signal, np.array(list(signal.priors.values())) if weights is None else weights, features)

    @property
    def values(self) -> np.ndarray:
        """For each pair, in nats."""
        return self.features @ self.weights

    @property
    def named_weights(self) -> Mapping[str, float]:
        """Each feature's weight."""
        return dict(zip(self.signal.priors, self.weights, strict=True))

    def feature(self, name: str) -> np.ndarray:
        """One feature of each pair."""
        return self.features[:, [list(self.signal.priors).index(name)]].toarray()[:, 0]

    def parts(self, pair: Ids) -> list[tuple]:
        """What the term gives any one pair, as rows of an explanation."""
        values = self.on(pair[None]).features.toarray()[0] * self.weights
        return self.signal.parts(pair, dict(zip(self.signal.priors, values, strict=True)))

    def with_priors(self) -> "Term":
        """The same features under the signal's prior weights."""
        return Term(self.signal, np.array(list(self.signal.priors.values())), self.features)

    def on(self, pairs: Ids) -> "Term":
        """The same signal and weights, for other pairs."""
        return Term.of(self.signal, pairs, self.weights)


def total(terms: Sequence[Term], count: int) -> np.ndarray:
    """The score of each of the `count` pairs."""
    return sum((term.values for term in terms), np.zeros(count))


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
    expected: list[float] = []
    for term in terms:
        of_links = dict(zip(term.signal.priors, term.features[examples[is_link]].toarray().T, strict=True))
        expected += term.signal.expected_weights(of_links).values()
    copies = max(1, min(8, ENOUGH_ROWS // len(examples)))
    is_link = np.tile(is_link, copies)
    is_shown = np.random.default_rng(0).random((len(terms), len(is_link), 1)) < (SHOWN if len(terms) > 1 else 1)
    columns = [
        np.tile(term.features[examples].toarray(), (copies, 1)) * shown
        for term, shown in zip(terms, is_shown, strict=True)
    ]
    features = np.hstack([*columns, *is_shown, np.ones((len(is_link), 1))])
    priors = np.array(expected + [0.0] * (len(terms) + 1))
    sizes = np.sqrt((features**2).sum(axis=0) / (features != 0).sum(axis=0).clip(min=1)).clip(min=1)
    stiffness = copies * (sizes / PRIOR_SPREAD) ** 2
    stiffness[-len(terms) - 1 :] = 1e-2  # the intercepts are free

    def loss(weights: np.ndarray) -> float:
        logits = features @ weights
        return np.sum(np.logaddexp(0, logits) - is_link * logits) + stiffness @ (weights - priors) ** 2 / 2

    weights = np.zeros(len(priors))
    for _ in range(NEWTON_STEPS):
        chances = expit(features @ weights)
        gradient = features.T @ (chances - is_link) + stiffness * (weights - priors)
        curvature = (features.T * (chances * (1 - chances))) @ features + np.diag(stiffness)
        step = np.linalg.solve(curvature, gradient)
        if gradient @ step < 1e-3:
            break
        before = loss(weights)
        while loss(weights - step) > before:
            step /= 2
        weights = weights - step
    parts = np.split(weights, np.cumsum([len(term.weights) for term in terms]))
    return [Term(term.signal, part, term.features) for term, part in zip(terms, parts, strict=False)]
