"""Choosing the signals of names and values for two graphs, from their content."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pyarrow.compute as pc

from kgalign.aligning import identifiers, pairing
from kgalign.aligning.attributes import Attribute, Column, attributes_of, columns_of
from kgalign.aligning.blocking import by_keys
from kgalign.aligning.comparisons import Comparison, suited_to
from kgalign.aligning.entities import NAME, SERIAL, Entities, is_name
from kgalign.aligning.fields import LARGE, short_fields
from kgalign.aligning.options import Options
from kgalign.aligning.signals import Signal
from kgalign.aligning.signals.attribute import AttributeSignal
from kgalign.aligning.signals.description import DescriptionSignal
from kgalign.aligning.signals.meaning import MeaningSignal
from kgalign.aligning.spelling import are_serial
from kgalign.data.graph import Ids, Task, no_links
from kgalign.host import in_parallel
from kgalign.io.arrow import flags

MOST_ATTRIBUTES = 60  # of each graph are paired; the rarer ones count in the whole description alone
ENDING = 2  # characters
PROPOSALS = 300_000  # from each search, at 2 to 10 for an entity


@dataclass(frozen=True, eq=False)
class Choice:
    """The signals for two graphs, and what was found on the way."""

    signals: list[Signal]
    candidates: Ids
    """The pairs that they propose, some of them several times."""
    anchors: Ids
    """Likely links, which owe nothing to serial numbers."""
    distrusted: list[str]
    """The counters and identifiers that nothing bore out."""


def spelt_attributes(sides: Sequence[Entities], options: Options) -> list[dict[str, Attribute]]:
    """Each graph's attributes by name. Large graphs do without identifiers that a sample shows to be private."""
    columns = in_parallel(lambda side: columns_of(side.values, side.graph.size), sides)
    ids = [each for side, own in zip(sides, columns, strict=True) for each in own if each.name == _id_name(side)]
    if sum(side.graph.size for side in sides) >= LARGE and not options.must_agree:
        # Values that end as some identifier does are a sample in which equal ones still meet.
        endings = {each.written[0].as_py()[-ENDING:] for each in ids if len(each.written)}
        sample = attributes_of([in_parallel(lambda each: _ending_in(each, endings), own) for own in columns])
        private = _private_ids(sample, sides)
        columns = [[each for each in own if each.name != name] for own, name in zip(columns, private, strict=True)]
    return attributes_of(columns)


def choose_signals(
    sides: Sequence[Entities], attributes: Sequence[dict[str, Attribute]], task: Task, options: Options
) -> Choice:
    """Find anchors, pair the attributes on those, and admit the counters that hold up."""
    wanted = []
    for side, private in zip(attributes, _private_ids(attributes, sides), strict=True):
        listed = [each for each in side.values() if each.name != private and options.uses(_family(each))]
        wanted.append(sorted(listed, key=lambda each: -len(each.values)))
    counters = {each for side in wanted for each in side if identifiers.is_counter(each)}
    source, target = ([each for each in side if each not in counters] for side in wanted)
    distrusted = []
    if not any(side.is_schema for side in sides) and _identifiers_mislead(source, target, task):
        source = _without_identifiers(source)
        target = _without_identifiers(target)
        distrusted.append("names: identifiers")

    count = int(np.clip(PROPOSALS // max(1, *(len(side.pool) for side in sides)), 2, 10))
    if fields := short_fields(source[:MOST_ATTRIBUTES], target[:MOST_ATTRIBUTES], task):
        description = None
        proposed = by_keys(fields.pairs, options.many_to_one)
        anchors, pairs, comparisons = fields.anchors, fields.pairs, fields.comparisons
    else:
        description = DescriptionSignal(source, target) if source and target else None
        proposed = description.propose(count) if description else no_links()
        anchors = (
            pairing.anchors_of(description, proposed[~task.is_ruled_out(*proposed.T)]) if description else no_links()
        )
        pairs = pairing.paired(
            source[:MOST_ATTRIBUTES], target[:MOST_ATTRIBUTES], np.concatenate([task.seeds, anchors])
        )
        comparisons = [suited_to(*pair) for pair in pairs]
    signals: list[Signal] = [
        AttributeSignal(one, other, Comparison if SERIAL in (one.name, other.name) else way, options.many_to_one)
        for (one, other), way in zip(pairs, comparisons, strict=True)
    ]
    keyed = len(signals) if fields else 0  # these have proposed already

    doubted = (
        pair for pair in product(wanted[0][:MOST_ATTRIBUTES], wanted[1][:MOST_ATTRIBUTES]) if counters & set(pair)
    )
    keys = [pair for pair in doubted if identifiers.are_keys(*pair, sides, task, anchors)]
    signals += [AttributeSignal(one, other, Comparison, options.many_to_one) for one, other in keys]
    if counters & set(wanted[1]):
        distrusted += [f"{_family(each)}: {each.name}" for each in wanted[0] if each in counters - set(dict(keys))]
    if options.encoder and (names := _names(source, target)):
        signals.append(MeaningSignal(*names, options.encoder, options.device))

    candidates = np.concatenate([proposed, *in_parallel(lambda signal: signal.propose(count), signals[keyed:])])
    if description and len(source) + len(target) > 2:  # or else it would repeat the one pair of attributes
        signals.insert(0, description)
    return Choice(signals, candidates, anchors, distrusted)


def _id_name(side: Entities) -> str:
    return side.user.id_column or SERIAL


def _private_ids(attributes: Sequence[dict[str, Attribute]], sides: Sequence[Entities]) -> list[str | None]:
    """For each graph, the attribute that holds its entities' own codes, if the other graph lacks those."""
    found: list[str | None] = []
    for own, other, side in zip(attributes, attributes[::-1], sides, strict=True):
        ids = own.get(_id_name(side))
        are_codes = ids and np.mean(are_serial(ids.texts.written.take(ids.values[:1000]).to_pylist())) > 0.5
        are_shared = ids and any(np.isin(ids.keys, each.keys).mean() > 0.001 for each in other.values())
        found.append(_id_name(side) if are_codes and not are_shared else None)
    return found


def _ending_in(column: Column, endings: set[str]) -> Column:
    is_kept = np.zeros(len(column.entities), dtype=bool)
    for ending in {spelt for each in endings for spelt in (each, each.lower(), each.upper())}:
        is_kept |= flags(pc.ends_with(column.written, ending))
    rows = np.flatnonzero(is_kept)
    kinds = column.is_synonym[rows], column.is_identifier[rows]
    return Column(column.name, column.entities[rows], column.written.filter(is_kept), *kinds, column.size)


def _without_identifiers(attributes: Sequence[Attribute]) -> list[Attribute]:
    return [each.where(~each.is_identifier) for each in attributes if not each.is_identifier.all()]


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
