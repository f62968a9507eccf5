"""From two users' graphs to the problem that is solved: who takes part, what is known, and which signals count."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from kgalign.aligning import identifiers
from kgalign.aligning.attributes import Attribute, row_pairs
from kgalign.aligning.choosing import choose_signals, spelt_attributes
from kgalign.aligning.entities import NAME, Entities, is_name, leaves_are_values
from kgalign.aligning.ontology import Ontology
from kgalign.aligning.options import Options
from kgalign.aligning.signals import Signal
from kgalign.aligning.signals.attribute import AttributeSignal
from kgalign.aligning.spelling import are_serial, own_parts
from kgalign.data.graph import Clues, Ids, Task, no_links
from kgalign.errors import unknown
from kgalign.host import in_parallel
from kgalign.io.export import SCHEME
from kgalign.io.graphs import UserGraph, bare_name
from kgalign.io.rdf import BASE


@dataclass(frozen=True, eq=False)
class Problem:
    """All that is settled before any pair is scored."""

    sides: tuple[Entities, Entities]
    task: Task
    """Its seeds are the user's, and the `shared` IRIs."""
    seeds: Ids
    shared: Ids
    """The entities that both graphs call by the same IRI."""
    signals: list[Signal]
    """Those of names and values."""
    candidates: Ids
    """The pairs that they propose."""
    distrusted: list[str]
    """The counters and identifiers that nothing bore out."""
    must_agree: list[tuple[Attribute, Attribute]]
    options: Options

    @property
    def has_structure(self) -> bool:
        """Whether edges can be compared."""
        return self.options.uses("structure") and all(len(side.graph.triples) for side in self.sides)

    @property
    def joins_schemas(self) -> bool:
        """Whether both graphs are ontologies."""
        return all(side.is_schema for side in self.sides)

    def allowed(self, pairs: Ids) -> np.ndarray:
        """Which pairs may become new links."""
        is_open = np.isin(pairs[:, 0], self.sides[0].pool) & np.isin(pairs[:, 1], self.sides[1].pool)
        is_open &= ~self.task.is_ruled_out(*pairs.T)
        for source, target in self.must_agree:
            owners, first, second = row_pairs(source, target, pairs)
            agreeing = owners[source.texts.are_equal(source.values[first], target.values[second])]
            is_open[np.setdiff1d(owners, agreeing)] = False
        return is_open

    @cached_property
    def equal_values(self) -> Ids:
        """The leaves that both tables write alike under paired attributes, where leaves take no part as entities."""
        if not all(side.user.leaves.any() for side in self.sides):
            return no_links()
        names = []
        for side, role in zip(self.sides, ("source", "target"), strict=True):
            paired = [getattr(signal, role) for signal in self.signals if isinstance(signal, AttributeSignal)]
            written = {
                text for attribute in paired for text in attribute.texts.written.take(attribute.values).to_pylist()
            }
            leaves = np.setdiff1d(np.flatnonzero(side.user.leaves), side.pool)
            table = pd.DataFrame({"name": side.graph.names[leaves], role: leaves})
            names.append(table[table["name"].isin(written)])
        pairs = names[0].merge(names[1])[["source", "target"]].to_numpy(dtype=np.int64)
        return _without_conflicts(pairs, self.task)


def problem_of(graphs: tuple[UserGraph, UserGraph], seeds: Ids, rejected: Ids, options: Options) -> Problem:
    """Find the entities, choose the signals, and propose candidates."""
    reads_text = options.uses("names") or options.uses("values")
    ontologies = in_parallel(Ontology, graphs)
    without_leaves = reads_text and leaves_are_values(ontologies, has_seeds=len(seeds) > 0)
    source, target = in_parallel(lambda ontology: Entities.of(ontology, without_leaves), ontologies)
    sides = source, target
    task = _task(sides, seeds, rejected)
    attributes = spelt_attributes(sides, options)
    choice = choose_signals(sides, attributes, task, options)
    shared = _shared_iris(sides, task, choice.anchors) if options.uses("names") else no_links()
    must_agree = [_must_agree(name, attributes, choice.signals) for name in options.must_agree]
    task = _task(sides, np.concatenate([seeds, shared]), rejected)
    return Problem(
        sides, task, seeds, shared, choice.signals, choice.candidates, choice.distrusted, must_agree, options
    )


def _task(sides: Sequence[Entities], seeds: Ids, rejected: Ids) -> Task:
    sources, targets = (side.pool[~np.isin(side.pool, ends)] for side, ends in zip(sides, seeds.T, strict=True))
    kinds = sides[0].kinds, sides[1].kinds
    clues = Clues(rejected=rejected, kinds=kinds if np.ptp(np.concatenate(kinds)) else None)
    return Task(sides[0].graph, sides[1].graph, seeds, no_links(), sources, targets, clues)


def _shared_iris(sides: Sequence[Entities], task: Task, anchors: Ids) -> Ids:
    """An IRI names one thing wherever it stands, unless both files merely number their entities in one namespace."""
    iris = []
    for side in sides:
        names = side.user.identifiers
        is_iri = (names.str.match(f"(?:{SCHEME.pattern})") & ~names.str.startswith(BASE)).to_numpy()
        entities = side.pool[is_iri[side.pool]]
        iris.append(pd.DataFrame({"name": names.iloc[entities], "entity": entities}))
    equal = iris[0].merge(iris[1], on="name")
    pairs = equal[["entity_x", "entity_y"]].to_numpy(dtype=np.int64)
    is_serial = np.array(are_serial(own_parts(equal["name"].tolist())), dtype=bool)
    if is_serial.any() and identifiers.borne_out(pairs[is_serial], task, anchors) is False:
        pairs = pairs[~is_serial]
    return _without_conflicts(pairs, task)


def _without_conflicts(pairs: Ids, task: Task) -> Ids:
    is_taken = np.isin(pairs[:, 0], task.seeds[:, 0]) | np.isin(pairs[:, 1], task.seeds[:, 1])
    return pairs[~is_taken & ~task.is_ruled_out(*pairs.T)]


def _must_agree(
    given: str, attributes: Sequence[dict[str, Attribute]], signals: Sequence[Signal]
) -> tuple[Attribute, Attribute]:
    """The two attributes that `A=B` names. A single name stands for both, or for one and the one paired with it."""
    names = [given] if any(given in side for side in attributes) else given.split("=", 1)
    found = []
    for side, name in zip(attributes, (names[0], names[-1]), strict=True):
        alike = (
            each for key, each in side.items() if bare_name(key) == bare_name(name) or (key == NAME and is_name(name))
        )
        found.append(side.get(name) or next(alike, None))
    if found[0] and found[1]:
        return found[0], found[1]
    for signal in signals if len(names) == 1 else ():
        if isinstance(signal, AttributeSignal) and (signal.source is found[0] or signal.target is found[1]):
            return signal.source, signal.target
    lacking = 1 if found[0] else 0
    kind = f"column of the {('source', 'target')[lacking]} (write A=B if the two names differ)"
    raise unknown(kind, names[-lacking], list(attributes[lacking])[:50])
