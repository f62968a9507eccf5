"""What two ontologies' hierarchies, domains and ranges say, given the links that are trusted so far."""

from collections.abc import Mapping

import numpy as np

from kgalign.aligning.entities import ABOVE, Entities
from kgalign.aligning.ontology import CLASS
from kgalign.aligning.signals import Features, Signal
from kgalign.aligning.signals.neighbours import trust_between, trusted_links
from kgalign.data.graph import Ids


class HierarchySignal(Signal):
    """Whether two terms hang below linked terms, and have linked terms below them.

    Two ontologies seldom arrange their terms alike, so this supports the names and never stands in for them. A
    property's name says less than a class's: `has name` is the same property only if it is of the same things.
    """

    name = "hierarchy"
    family = "structure"

    def __init__(self, sides: tuple[Entities, Entities], pairs: Ids, confidence: np.ndarray) -> None:
        self.sides = sides
        self.trusted = trusted_links(sides, pairs, confidence)
        self.priors = {
            "parents": 1.8,
            "ancestors": 1.0,
            "children": 2.5,
            "domains": 3,
            "ranges": 2,
            "is no class": -6.0,
        }

    def features(self, pairs: Ids) -> Features:
        parents = [side.edges(ABOVE) for side in self.sides]
        steps = {
            "parents": parents,
            "ancestors": [side.ancestors for side in self.sides],
            "children": [up.T.tocsr() for up in parents],
            "domains": [side.edges({"domain"}) for side in self.sides],
            "ranges": [side.edges({"range"}) for side in self.sides],
        }
        found = {name: trust_between(pairs, one, self.trusted, other) for name, (one, other) in steps.items()}
        shared_kinds = self.sides[0].kinds[pairs[:, 0]] & self.sides[1].kinds[pairs[:, 1]]
        return found | {"is no class": (shared_kinds & CLASS == 0).astype(float)}

    def parts(self, pair: Ids, values: Mapping[str, float]) -> list[tuple]:
        return [(value, name if value < 0 else f"linked {name}") for name, value in values.items()]
