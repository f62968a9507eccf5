"""A graph as the aligner sees it: the entities that can be linked, their edges, their names and their values."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from kgalign.aligning import spelling
from kgalign.aligning.ontology import Ontology
from kgalign.aligning.vectors import incidence
from kgalign.data.graph import Graph, Ids, distinct_rows
from kgalign.io.graphs import UserGraph, bare_name

NAME = "name"
SERIAL = "serial identifier"
"""The attributes under which a graph's labels, and its identifiers without words, are gathered."""
LABELS = r"label|preflabel|name|title|fullname|hasname"
SYNONYMS = r"altlabel|hiddenlabel|alias|alternat(e|ive)name|(has)?(exact|related)?synonym|iao0000118"
ABOVE = {"subclassof", "subpropertyof", "somevaluesfrom", "broader", "type"}
MOST_CHILDREN = 100  # a term with more says next to nothing of each
MOST_VALUES = 30  # of one attribute of one entity


@dataclass(frozen=True, eq=False)
class Entities:
    """One of the two graphs."""

    user: UserGraph
    graph: Graph
    """With only the triples that say something of its own entities."""
    pool: Ids
    """The entities that take part. Blank nodes do, though they are never written."""
    kinds: Ids
    """For each entity, the kinds that it may be, as bits."""
    values: pd.DataFrame
    """Rows of entity, attribute and text. `is_synonym` and `is_identifier` say where a name came from."""
    is_schema: bool
    """Whether it is an ontology, whose identifiers are chosen words."""
    iri: str
    """What the graph calls itself, or else the namespace of its entities, if there is one."""

    @classmethod
    def of(cls, ontology: Ontology, without_leaves: bool = False) -> Self:
        """With `without_leaves`, a table's leaves are values alone, and no entities."""
        user = ontology.user
        is_out = ontology.is_machinery | (user.leaves & without_leaves)
        triples = ontology.triples()
        graph = replace(user.graph, triples=distinct_rows(triples[~is_out[triples[:, 2]]]))
        values = ontology.values().assign(is_synonym=False, is_identifier=False)
        if user.shape != "records":
            values = _with_names(
                values,
                [*user.attributes, *graph.relations],
                graph,
                np.flatnonzero(~is_out & ~user.blank),
            )
        return cls(user, graph, np.flatnonzero(~is_out), ontology.kinds, values, ontology.is_schema, ontology.iri)

    def edges(self, relations: Collection[str] = ()) -> csr_array:
        """Entities by entities: 1 where a relation leads, unless to a hub. `relations` may list some `bare_name`s."""
        is_wanted = np.array(
            [not relations or bare_name(name) in relations for name in self.graph.relations], dtype=bool
        )
        heads, _, tails = self.graph.triples[is_wanted[self.graph.triples[:, 1]]].T
        is_telling = np.bincount(tails, minlength=1)[tails] <= MOST_CHILDREN
        return incidence(heads[is_telling], tails[is_telling], (self.graph.size, self.graph.size))

    @cached_property
    def ancestors(self) -> csr_array:
        """Entities by entities: 1 for each term's parents and grandparents."""
        parents = self.edges(ABOVE)
        return (parents + parents @ parents).sign()


def is_name(attribute: str) -> bool:
    """Whether an attribute's own name says that it holds names."""
    return attribute == SERIAL or re.fullmatch(f"{LABELS}|{SYNONYMS}", bare_name(attribute)) is not None


def leaves_are_values(ontologies: Sequence[Ontology], has_seeds: bool) -> bool:
    """Whether both graphs are records in effect, since no edge joins two entities that have values of their own.

    Seeds can align such graphs by their structure too. That is left to them where the leaves share no words.
    """
    graphs = [ontology.user for ontology in ontologies]
    if not all((each.user.leaves | each.is_machinery)[each.graph.triples[:, 2]].all() for each in ontologies):
        return False
    if not has_seeds or not all(user.leaves.any() for user in graphs):
        return True
    source, target = (set(user.graph.names[user.leaves]) for user in graphs)
    shared = sorted(source & target)
    return len(shared) - sum(spelling.are_serial(shared)) > 0.05 * min(len(source), len(target))


def _with_names(values: pd.DataFrame, own_attributes: Collection[str], graph: Graph, named: Ids) -> pd.DataFrame:
    """Labels and synonyms go under `NAME`. An entity without a label is named by its identifier's own part."""
    # The name of a nested part, such as `address/name`, is not its owner's.
    attributes = set(values["attribute"].unique()) & set(own_attributes)
    is_label = values["attribute"].isin([name for name in attributes if re.fullmatch(LABELS, bare_name(name))])
    is_synonym = values["attribute"].isin([name for name in attributes if re.fullmatch(SYNONYMS, bare_name(name))])
    values = values.assign(attribute=values["attribute"].mask(is_label | is_synonym, NAME), is_synonym=is_synonym)

    parts = spelling.own_parts(graph.names[named].tolist())
    is_serial = np.array(spelling.are_serial(parts), dtype=bool)
    identifiers = pd.DataFrame(
        {
            "entity": named,
            "attribute": np.where(is_serial, SERIAL, NAME),
            "text": [part if serial else spelling.spaced(part) for part, serial in zip(parts, is_serial, strict=True)],
            "is_synonym": False,
            "is_identifier": True,
        }
    )
    identifiers = identifiers[is_serial | ~np.isin(named, values.loc[is_label, "entity"])]
    values = pd.concat([values, identifiers.astype(values.dtypes)], ignore_index=True)
    values = values.sort_values(["is_synonym", "text"]).drop_duplicates(["entity", "attribute", "text"])
    return values.groupby(["entity", "attribute"]).head(MOST_VALUES)
