"""From two users' graphs to a Task: values become entities with fixed beliefs, and names direct evidence."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd
from scipy.sparse import block_diag, csr_array

from kgalign.aligning import signals as found_in
from kgalign.aligning.graphs import UserGraph
from kgalign.aligning.spelling import are_serial, plain_text
from kgalign.aligning.weighing import Signal, weigh
from kgalign.data.graph import Clues, Graph, Ids, Task, distinct_rows, no_links

SIGNALS = ("structure", "names", "values")
NAME_POWER = 5  # of a name's similarity; times the weight of its kind, that is its strength
NAME_WEIGHT, NAME_GAIN = 1.4, 30_000  # a name gives weight·log(1 + gain·strength) nats
EQUAL_NAME = 6  # nats more, so that an equal name stands alone where nothing else speaks for the pair
TESTED_ATTRIBUTES = 60  # the commonest; the others are kept untested
RARE_VALUE = 3  # holders on each side; a commoner value singles nobody out


@dataclass(frozen=True, eq=False)
class Posed:
    task: Task
    weights: dict[str, float]  # of each kind of name and each tested attribute
    used: tuple[str, ...]


def pose(
    graphs: Sequence[UserGraph],
    seeds: Ids,
    rejected: Ids,
    signals: Collection[str],
    encoder: str | None = None,
    device: str = "cpu",
) -> Posed:
    source, target = (user.graph for user in graphs)
    sizes = source.size, target.size
    sources, targets = (np.setdiff1d(np.arange(size), ends) for size, ends in zip(sizes, seeds.T, strict=True))
    task = Task(source, target, seeds, no_links(), sources, targets)

    names = [found_in.names_of(user) for user in graphs] if "names" in signals else []
    by_kind = found_in.name_similarities(names, sizes, encoder, device) if names else {}
    name_signals = {
        f"names: {a} against {b}": Signal(s, found_in.SERIAL not in (a, b), of_identifiers=True)
        for (a, b), s in by_kind.items()
    }
    values = _Values(graphs, skip_labels=bool(names)) if "values" in signals else None
    weights = weigh(name_signals | (values.signals() if values else {}), task)

    used = ["structure"] if "structure" in signals and len(source.triples) and len(target.triples) else []
    if not used:
        source, target = (replace(graph, triples=graph.triples[:0]) for graph in (source, target))
    fixed, direct = None, {}
    if values and (joined := values.joined((source, target), weights)):
        source, target, fixed = joined
        used.append("values")
    strengths = [
        weights[name] * signal.similarity.power(NAME_POWER) for name, signal in name_signals.items() if weights[name]
    ]
    if strengths:
        strength = csr_array(reduce(lambda a, b: a.maximum(b), strengths))
        direct["name"] = NAME_WEIGHT * (NAME_GAIN * strength).log1p() + EQUAL_NAME * strength.power(2)
        direct["name"].resize((source.size, target.size))
        used.append("names")
    clues = Clues(direct, fixed, rejected)
    return Posed(
        replace(task, source=source, target=target, clues=clues),
        weights,
        tuple(sorted(used, key=SIGNALS.index)),
    )


class _Values:
    """Both graphs' literal values, numbered, and how alike they are."""

    def __init__(self, graphs: Sequence[UserGraph], skip_labels: bool) -> None:
        self.sizes = [user.graph.size for user in graphs]
        rows = [found_in.values_of(user) for user in graphs]
        if skip_labels:
            rows = self._without_labels(graphs, rows)
        self.rows, self.distinct = [], []
        for side in rows:
            codes, distinct = pd.factorize(side["value"], sort=True)
            self.rows.append(side.assign(value=codes).sort_values(["value", "text"]))
            self.distinct.append(list(distinct))
        self.similarity = found_in.value_similarities(*self.distinct) if all(self.distinct) else None

    @staticmethod
    def _without_labels(graphs: Sequence[UserGraph], rows: list[pd.DataFrame]) -> list[pd.DataFrame]:
        """Labels count as names already, unless the other graph holds them under an attribute that is no label."""
        is_label = [user.is_label(side["attribute"]) for user, side in zip(graphs, rows, strict=True)]
        kept = []
        for own, other in ((0, 1), (1, 0)):
            labels, elsewhere = (
                rows[own].loc[is_label[own], "value"],
                set(rows[other].loc[~is_label[other], "value"]),
            )
            needed = sum(label in elsewhere for label in labels) > 0.1 * len(labels)
            kept.append(rows[own] if needed else rows[own][~is_label[own]])
        return kept

    def _holders(self, side: int, rows: pd.DataFrame) -> csr_array:
        """Entities by values, for the values that few entities hold."""
        rows = rows.drop_duplicates(["entity", "value"])
        rows = rows[rows["value"].map(rows["value"].value_counts()) <= RARE_VALUE]
        shape = self.sizes[side], len(self.distinct[side])
        return csr_array((np.ones(len(rows)), (rows["entity"], rows["value"])), shape=shape)

    def signals(self) -> dict[str, Signal]:
        """One for each common attribute of the source."""
        if self.similarity is None:
            return {}
        to_targets, found = self.similarity @ self._holders(1, self.rows[1]).T, {}
        commonest = self.rows[0]["attribute"].value_counts().sort_index().nlargest(TESTED_ATTRIBUTES).index
        for attribute, rows in self.rows[0][self.rows[0]["attribute"].isin(commonest)].groupby("attribute"):
            serial = are_serial([plain_text(text) for text in rows["text"].drop_duplicates()])
            found[f"values: {attribute}"] = Signal(
                csr_array(self._holders(0, rows) @ to_targets), 2 * sum(serial) < len(serial)
            )
        return found

    def joined(self, graphs: tuple[Graph, Graph], weights: dict[str, float]) -> tuple[Graph, Graph, csr_array] | None:
        """The graphs with each value that the other graph also has as one more entity, and the beliefs in those."""
        if self.similarity is None:
            return None
        misleading = [name.removeprefix("values: ") for name, weight in weights.items() if not weight]
        rows = [self.rows[0][~self.rows[0]["attribute"].isin(misleading)], self.rows[1]]
        wanted = np.intersect1d(rows[0]["value"], self.similarity.nonzero()[0])
        shared = wanted, np.unique(self.similarity[wanted].indices)
        if not len(wanted):
            return None
        source, target = (
            _with_values(g, side[side["value"].isin(s)]) for g, side, s in zip(graphs, rows, shared, strict=True)
        )
        between = self.similarity[shared[0]][:, shared[1]]
        return source, target, csr_array(block_diag([csr_array(tuple(self.sizes)), between]))


def _with_values(graph: Graph, rows: pd.DataFrame) -> Graph:
    _, first, nodes = np.unique(rows["value"], return_index=True, return_inverse=True)
    attributes, attribute_names = pd.factorize(rows["attribute"].to_numpy(dtype=object), sort=True)
    triples = np.stack([rows["entity"], len(graph.relations) + attributes, graph.size + nodes], axis=1)
    names = np.concatenate([graph.names, np.array([f'"{text}"' for text in rows["text"].iloc[first]], dtype=object)])
    relations = np.concatenate([graph.relations, attribute_names])
    return Graph(distinct_rows(np.concatenate([graph.triples, triples])), names, names, relations)
