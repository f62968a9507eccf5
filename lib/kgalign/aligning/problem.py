"""From two users' graphs to the problem that is solved: who takes part, what is known, and which signals count."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from kgalign.aligning import identifiers, pairing
from kgalign.aligning.entities import NAME, SERIAL, Entities, is_name, leaves_are_values
from kgalign.aligning.options import Options
from kgalign.aligning.signals import Signal
from kgalign.aligning.signals.attribute import AttributeSignal
from kgalign.aligning.signals.description import DescriptionSignal
from kgalign.aligning.signals.meaning import MeaningSignal
from kgalign.aligning.spelling import are_serial, own_parts
from kgalign.aligning.texts import Attribute, attributes_of, row_pairs
from kgalign.data.graph import Clues, Ids, Task, distinct_rows, no_links
from kgalign.errors import unknown
from kgalign.io.export import SCHEME
from kgalign.io.graphs import UserGraph, bare_name
from kgalign.io.rdf import BASE

MOST_ATTRIBUTES = 60  # of each graph are paired; the rarer ones count in the whole description alone
PROPOSALS = 300_000  # from each search, at 2 to 10 for an entity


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
        names = []
        for side, role in zip(self.sides, ("source", "target"), strict=True):
            paired = [getattr(signal, role) for signal in self.signals if isinstance(signal, AttributeSignal)]
            written = {text for attribute in paired for text in attribute.texts.written[attribute.values]}
            leaves = np.setdiff1d(np.flatnonzero(side.user.leaves), side.pool)
            table = pd.DataFrame({"name": side.graph.names[leaves], role: leaves})
            names.append(table[table["name"].isin(written)])
        pairs = names[0].merge(names[1])[["source", "target"]].to_numpy(dtype=np.int64)
        return _without_conflicts(pairs, self.task)


def problem_of(graphs: tuple[UserGraph, UserGraph], seeds: Ids, rejected: Ids, options: Options) -> Problem:
    """Find the entities, pair the attributes, and propose candidates."""
    reads_text = options.uses("names") or options.uses("values")
    without_leaves = reads_text and leaves_are_values(graphs, has_seeds=len(seeds) > 0)
    sides = Entities.of(graphs[0], without_leaves), Entities.of(graphs[1], without_leaves)
    task = _task(sides, seeds, rejected)
    everything = attributes_of(sides)
    _drop_private_ids(everything, sides)
    counters = [[each for each in side.values() if identifiers.is_counter(each)] for side in everything]
    source, target = (
        [each for each in side.values() if each not in own_counters and options.uses(_family(each))]
        for side, own_counters in zip(everything, counters, strict=True)
    )

    distrusted = []
    if not any(side.is_schema for side in sides) and _identifiers_mislead(source, target, task):
        source, target = (
            [kept for each in side if len((kept := each.where(~each.is_identifier)).values)]
            for side in (source, target)
        )
        distrusted.append("names: identifiers")
    source, target = (sorted(side, key=lambda each: -len(each.values)) for side in (source, target))

    count = int(np.clip(PROPOSALS // max(1, *(len(side.pool) for side in sides)), 2, 10))
    signals: list[Signal] = []
    proposed = anchors = no_links()
    if source and target:
        description = DescriptionSignal(source, target)
        proposed = description.propose(count)
        anchors = pairing.anchors_of(description, proposed[~task.is_ruled_out(*proposed.T)])
        if len(source) > 1 or len(target) > 1:
            signals.append(description)
    for one, other in pairing.paired(
        source[:MOST_ATTRIBUTES], target[:MOST_ATTRIBUTES], np.concatenate([seeds, anchors])
    ):
        signals.append(AttributeSignal(one, other, SERIAL in (one.name, other.name), options.many_to_one))
    for one, other in ((one, other) for one in counters[0] for other in counters[1] if options.uses(_family(one))):
        nominated = identifiers.nominations(one, other)
        if not identifiers.counts_rows(one, other, sides) and identifiers.borne_out(nominated, task, anchors):
            signals.append(AttributeSignal(one, other, True, options.many_to_one))
    trusted = {signal.source for signal in signals if isinstance(signal, AttributeSignal)}
    distrusted += [
        f"{_family(each)}: {each.name}"
        for each in counters[0]
        if each not in trusted and counters[1] and options.uses(_family(each))
    ]
    if options.encoder and (names := _names(source, target)):
        signals.append(MeaningSignal(*names, options.encoder, options.device))

    shared = _shared_iris(sides, task, anchors) if options.uses("names") else no_links()
    candidates = np.concatenate(
        [proposed, *(signal.propose(count) for signal in signals if not isinstance(signal, DescriptionSignal))]
    )
    must_agree = [_must_agree(name, everything, signals) for name in options.must_agree]
    task = _task(sides, np.concatenate([seeds, shared]), rejected)
    return Problem(sides, task, seeds, shared, signals, distinct_rows(candidates), distrusted, must_agree, options)


def _task(sides: Sequence[Entities], seeds: Ids, rejected: Ids) -> Task:
    sources, targets = (np.setdiff1d(side.pool, ends) for side, ends in zip(sides, seeds.T, strict=True))
    kinds = sides[0].kinds, sides[1].kinds
    clues = Clues(rejected=rejected, kinds=kinds if len(np.unique(np.concatenate(kinds))) > 1 else None)
    return Task(sides[0].graph, sides[1].graph, seeds, no_links(), sources, targets, clues)


def _drop_private_ids(attributes: Sequence[dict[str, Attribute]], sides: Sequence[Entities]) -> None:
    """The codes that identify a graph's entities say nothing, unless the other graph has those codes too."""
    for own, other, side in zip(attributes, attributes[::-1], sides, strict=True):
        ids = own.get(side.user.id_column or SERIAL)
        are_codes = ids and np.mean(are_serial(ids.texts.written[ids.values[:1000]].tolist())) > 0.5
        if ids and are_codes and not any(np.isin(ids.keys, each.keys).mean() > 0.001 for each in other.values()):
            del own[ids.name]


def _family(attribute: Attribute) -> str:
    return "names" if is_name(attribute.name) else "values"


def _names(source: Sequence[Attribute], target: Sequence[Attribute]) -> tuple[Attribute, Attribute] | None:
    """Each graph's commonest attribute of names."""
    found = [[each for each in side if is_name(each.name) and each.name != SERIAL] for side in (source, target)]
    return (found[0][0], found[1][0]) if all(found) else None


def _identifiers_mislead(source: Sequence[Attribute], target: Sequence[Attribute], task: Task) -> bool:
    """Labels are always trusted. Words in identifiers are, unless the seeds or the edges plainly contradict them."""
    names = [each.where(each.is_identifier) for side in (source, target) for each in side if each.name == NAME]
    if len(names) < 2:
        return False
    return identifiers.borne_out(identifiers.nominations(*names), task, no_links()) is False


def _shared_iris(sides: Sequence[Entities], task: Task, anchors: Ids) -> Ids:
    """An IRI names one thing wherever it stands, unless both files merely number their entities in one namespace."""
    source, target = (pd.DataFrame({"name": side.graph.names[side.pool], "entity": side.pool}) for side in sides)
    equal = source.merge(target, on="name")
    equal = equal.loc[
        np.array([bool(SCHEME.match(name)) and not name.startswith(BASE) for name in equal["name"]], bool)
    ]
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
