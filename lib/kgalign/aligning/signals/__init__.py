"""The kinds of evidence that two entities are one. Each is a `Signal` in a file of its own.

To add one, subclass `Signal`, and list it in `choosing.choose_signals`. Ranking, learning and explanations then use it.
"""

from collections.abc import Mapping

import numpy as np

from kgalign.data.graph import Ids, no_links

Features = dict[str, np.ndarray]


class Signal:
    """Proposes candidate pairs, and gives any pair named features. Its term in a score is Σ weight·feature."""

    name: str
    """What explanations call its term."""
    family: str
    """Which of `--signals` it belongs to: `structure`, `names` or `values`."""
    priors: Mapping[str, float]
    """The weight of each feature, in nats, until there are enough links to learn it from."""

    def propose(self, count: int) -> Ids:
        """Pairs (n, 2) worth scoring: about `count` for each entity."""
        return no_links()

    def knows(self, pairs: Ids) -> np.ndarray:
        """Which of `pairs` (n, 2) it can say anything of. The features of the others are 0."""
        return np.ones(len(pairs), dtype=bool)

    def features(self, pairs: Ids) -> Features:
        """For each name in `priors`, its value (n,) for each of `pairs` (n, 2), all of which it `knows`."""
        raise NotImplementedError

    def hints(self, pairs: Ids) -> np.ndarray:
        """Nats (n,) for a likeness that is too faint to find a pair, but tells apart those that the structure found."""
        return np.zeros(len(pairs))

    def expected_weights(self, of_links: Mapping[str, np.ndarray]) -> Mapping[str, float]:
        """The weights from which learning starts, given the features of the sure links."""
        return self.priors

    def parts(self, pair: Ids, values: Mapping[str, float]) -> list[tuple]:
        """One pair's term as rows of an explanation, given each feature's value times its weight."""
        return [(sum(values.values()), self.name)]
