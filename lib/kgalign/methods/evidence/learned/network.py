"""A small learner that scores pairs: a linear model plus one hidden layer, trained to pick a pair among its rivals."""

from typing import NamedTuple

import numpy as np

from kgalign.data.graph import Ids
from kgalign.methods.evidence.structure import Floats

STEPS = 800
BATCH = 128  # choices
MOST_EPOCHS = 16  # few examples would be learned by heart in more
RATE = 0.008
DECAY = 0.6  # of the hidden layer's weights, as a share of the rate
BLOCK = 4096  # pairs scored at once, so that their hidden layer stays in the cache


class Choices(NamedTuple):
    """Examples to learn from. In each choice one pair is right, and the others are its rivals."""

    features: Floats
    """Of shape (pairs, features). The pairs of a choice stand together, the right one first."""
    sizes: Ids
    """The number of pairs in each choice."""


class Network(NamedTuple):
    """s(x) = x·linear + relu(x·inner + offsets)·outer + constant."""

    linear: Floats
    inner: Floats
    offsets: Floats
    outer: Floats
    constant: Floats

    @classmethod
    def trained(cls, choices: Choices, heeded: np.ndarray, units: int, rng: np.random.Generator) -> "Network":
        """Minimise the cross-entropy of the choices by Adam, with decoupled weight decay.

        Args:
            choices: The examples.
            heeded: For each feature, whether it may count.
            units: The width of the hidden layer.
            rng: Draws the first weights, and the batches.
        """
        mean = choices.features.mean(axis=0)
        scale = heeded / (choices.features.std(axis=0) + np.float32(1e-3))
        features = (choices.features - mean) * scale
        count = len(mean)
        inner = rng.normal(0, count**-0.5, (count, units))
        outer = rng.normal(0, 0.04, units)
        network = cls(*(part.astype(np.float32) for part in (0 * mean, inner, 0 * outer, outer, np.zeros(1))))

        firsts = choices.sizes.cumsum() - choices.sizes
        batch = int(np.clip(MOST_EPOCHS * len(firsts) // STEPS, 1, BATCH))
        order = np.concatenate([rng.permutation(len(firsts)) for _ in range(MOST_EPOCHS)])[: STEPS * batch]
        batches = np.array_split(order, len(order) // batch)
        moments = [np.zeros((2, *part.shape), dtype=np.float32) for part in network]
        for step, chosen in enumerate(batches, 1):
            sizes = choices.sizes[chosen]
            rows = np.arange(sizes.sum()) + (firsts[chosen] - (sizes.cumsum() - sizes)).repeat(sizes)
            gradients = network.gradients(Choices(features[rows], sizes))
            rate = RATE * min(1, 2 * (1 - step / (len(batches) + 1)))
            for part, gradient, (first, second) in zip(network, gradients, moments, strict=True):
                first += 0.1 * (gradient - first)
                second += 0.01 * (gradient**2 - second)
                part -= rate * first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.99**step)) + 1e-8)
            for part in network.inner, network.outer:
                part *= 1 - rate * DECAY

        # The same function, of the features as they come.
        linear = network.linear * scale
        inner = network.inner * scale[:, None]
        return cls(linear, inner, network.offsets - mean @ inner, network.outer, network.constant - mean @ linear)

    def scores(self, features: Floats) -> Floats:
        """s(x) for each row of `features`."""
        blocks = np.split(features, range(BLOCK, len(features), BLOCK))
        return np.concatenate([self._forward(block)[1] for block in blocks])

    def gradients(self, choices: Choices) -> "Network":
        """Of the mean over the choices of −log(exp(s_right) / (1 + Σ exp(s))). The 1 is the option of no match."""
        features, sizes = choices
        firsts = sizes.cumsum() - sizes
        hidden, scores = self._forward(features)
        highest = np.maximum.reduceat(scores, firsts).clip(0)
        odds = np.exp(scores - highest.repeat(sizes))
        errors = odds / (np.add.reduceat(odds, firsts) + np.exp(-highest)).repeat(sizes)
        errors[firsts] -= 1
        errors /= len(sizes)
        hidden_errors = (hidden > 0) * errors[:, None] * self.outer
        inner = features.T @ hidden_errors
        return Network(errors @ features, inner, hidden_errors.sum(axis=0), errors @ hidden, errors.sum(keepdims=True))

    def parts(self, features: Floats) -> tuple[Floats, float]:
        """Each feature's part in the score of one pair, and s(0). Together they add up to the score.

        The parts are the integrated gradients from 0 (Sundararajan, Taly and Yan, 2017), which one hidden layer
        gives exactly: what a unit gains is shared among the features as its input is.
        """
        inputs = features.astype(np.float64) @ self.inner
        gains = np.maximum(inputs + self.offsets, 0) - np.maximum(self.offsets, 0)
        slopes = np.divide(gains, inputs, out=np.zeros_like(gains), where=inputs != 0)
        return features * (self.linear + self.inner @ (slopes * self.outer)), self._forward(0 * features)[1].item()

    def _forward(self, features: Floats) -> tuple[Floats, Floats]:
        hidden = np.maximum(features @ self.inner + self.offsets, 0)
        return hidden, features @ self.linear + hidden @ self.outer + self.constant
