"""Which attributes of the two graphs correspond, learned from links that are likely right."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import vstack

from kgalign.aligning.attributes import Attribute, row_pairs
from kgalign.aligning.competition import best_others
from kgalign.aligning.signals.description import DescriptionSignal
from kgalign.aligning.vectors import incidence
from kgalign.data.graph import Ids, distinct_rows
from kgalign.io.graphs import bare_name

MOST_ANCHORS = 1000
MOST_PAIRS = 30
LEAST_LIFT = 0.15
SAME_MAKE = 0.7  # the cosine of two attributes' trigram counts, from which they hold the same sort of value


def anchors_of(description: DescriptionSignal, pairs: Ids) -> Ids:
    """Those of `pairs` whose descriptions are each other's nearest, by more than the median lead."""
    pairs = distinct_rows(pairs)
    features = description.features(pairs)
    scores = features["words"] + features.get("letters", 0)
    leads = scores - np.maximum(*(best_others(ends, scores) for ends in pairs.T)).clip(min=0)
    return pairs[leads >= np.median(leads[leads > 0])] if (leads > 0).any() else pairs[:0]


def paired(source: Sequence[Attribute], target: Sequence[Attribute], anchors: Ids) -> list[tuple[Attribute, Attribute]]:
    """The pairs of attributes to compare, the most telling first.

    An attribute is paired with the one that it resembles most on the anchors, beyond what shuffled anchors give. One
    that finds none is paired with its namesake, or with one that holds the same sort of value. Where nothing is
    shared, their disagreement is what keeps strangers apart.
    """
    if not source or not target:
        return []
    rng = np.random.default_rng(0)
    anchors = rng.permutation(anchors)[:MOST_ANCHORS]
    totals, counts = _resemblance(source, target, anchors)
    chance_totals, chance_counts = _resemblance(source, target, shuffled(anchors))
    lifts = totals / (counts + 1) - chance_totals / (chance_counts + 1)
    lifts[lifts < np.maximum(LEAST_LIFT, 0.7 / np.sqrt(counts + 1))] = 0
    gains = lifts * counts
    chosen = (lifts > 0) & (_is_best(gains, 0) | _is_best(gains, 1))

    namesakes = np.equal.outer(*([bare_name(attribute.name) for attribute in side] for side in (source, target)))
    makes = _makes(source, target)
    for guess in (namesakes, (makes > SAME_MAKE) & _is_best(makes, 0) & _is_best(makes, 1)):
        chosen |= guess & ~chosen.any(axis=0) & ~chosen.any(axis=1, keepdims=True)
    places = sorted(zip(*np.nonzero(chosen), strict=True), key=lambda place: -gains[place])
    return [(source[row], target[column]) for row, column in places[:MOST_PAIRS]]


def shuffled(links: Ids) -> Ids:
    """Each link's source with the target of the link before it: pairs of strangers."""
    return np.stack([links[:, 0], np.roll(links[:, 1], 1)], axis=1)


def _is_best(matrix: np.ndarray, axis: int) -> np.ndarray:
    return matrix == matrix.max(axis=axis, keepdims=True)


def _resemblance(source: Sequence[Attribute], target: Sequence[Attribute], links: Ids) -> tuple[np.ndarray, np.ndarray]:
    """For each two attributes: the sum of their likeness over the links that have both, and the number of those."""
    texts = source[0].texts
    rows = []
    for row, column in np.ndindex(len(source), len(target)):
        owners, first, second = row_pairs(source[row], target[column], links)
        cells = np.full(len(owners), row * len(target) + column)
        rows.append((cells * len(links) + owners, source[row].values[first], target[column].values[second]))
    groups, one, other = map(np.concatenate, zip(*rows, strict=True))
    is_equal = texts.are_equal(one, other) | texts.are_equal_roughly(one, other)
    likeness = np.where(
        is_equal, 1, texts.letter_cosines(one, other) * np.isnan(texts.numbers[one] + texts.numbers[other])
    )
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    best = np.maximum.reduceat(likeness, starts) if len(starts) else likeness
    cells = groups[starts] // max(1, len(links))
    shape = len(source), len(target)
    return tuple(np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape) for weights in (best, None))  # type: ignore[return-value]


def _makes(source: Sequence[Attribute], target: Sequence[Attribute]) -> np.ndarray:
    """The cosine of each two attributes' trigram counts."""
    tokens = source[0].texts.letters.tokens
    holding = [incidence(side.values * 0, side.values, (1, tokens.shape[0])) for side in (*source, *target)]
    counts = vstack(holding) @ tokens
    products = (counts @ counts.T).toarray()
    lengths = np.sqrt(products.diagonal()) + 1e-9
    return (products / np.outer(lengths, lengths))[: len(source), len(source) :]
