"""Comparing all that is written of two entities, whatever the attributes."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from kgalign.aligning.attributes import Attribute
from kgalign.aligning.signals import Features, Signal
from kgalign.aligning.vectors import Vectors, incidence
from kgalign.data.graph import Ids

RARE = 2  # entities of both graphs; a code that no more hold singles out a pair
SEARCHED = 100_000  # entities; among more, the trigrams that a search can afford find little


class DescriptionSignal(Signal):
    """The cosines of two entities' words, trigrams and codes, with all their values taken as one text.

    It needs no pairs of attributes, so it finds the first links. Later it catches what stands in the wrong column,
    as a model number in a description does. It has no weight until that is learned.
    """

    name = "whole description"
    family = "values"

    def __init__(self, source: Sequence[Attribute], target: Sequence[Attribute]) -> None:
        self.texts = source[0].texts
        self.offset = source[0].size
        rows = [side.entities for side in source] + [side.entities + self.offset for side in target]
        values = np.concatenate([side.values for side in (*source, *target)])
        size = self.offset + target[0].size
        self.holding = incidence(np.concatenate(rows), values, (size, len(self.texts.written)))
        self.priors = {"words": 0.0, "words contained": 0.0}
        if size <= SEARCHED:
            self.priors |= {
                "letters": 0.0,
                "letters contained": 0.0,
                "codes": 0.0,
                "codes contained": 0.0,
                "a rare code": 0.0,
            }

    @cached_property
    def vectors(self) -> dict[str, Vectors]:
        """The source's entities and then the target's, by each kind of token."""
        kinds = (kind for kind in ("words", "letters", "codes") if kind in self.priors)
        tokens = {kind: self.holding @ getattr(self.texts, kind).tokens for kind in kinds}
        return {kind: Vectors(counts.sorted_indices().sign()) for kind, counts in tokens.items()}

    @cached_property
    def _rare_codes(self) -> Vectors:
        codes = self.vectors["codes"].tokens
        return Vectors(codes[:, np.flatnonzero(codes.sum(axis=0) <= RARE)])

    def propose(self, count: int) -> Ids:
        sources, targets = np.split(np.arange(self.holding.shape[0]), [self.offset])
        return np.concatenate(
            [vectors.nearest(sources, targets, count) for kind, vectors in self.vectors.items() if kind != "codes"]
        )

    def features(self, pairs: Ids) -> Features:
        found = {}
        for kind, vectors in self.vectors.items():
            found[kind], found[f"{kind} contained"] = vectors.compare(pairs[:, 0], pairs[:, 1] + self.offset)
        if "codes" in self.vectors:
            found["a rare code"] = self._rare_codes.compare(pairs[:, 0], pairs[:, 1] + self.offset)[0] > 0
        return found
