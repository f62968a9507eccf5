"""A user's graph: entities, relations between them, and literal values."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from kgalign.aligning import rdf
from kgalign.aligning.inputs import ending
from kgalign.aligning.tables import Columns, origin_of, read_table, text_rows
from kgalign.data import layouts
from kgalign.data.graph import Graph, Ids
from kgalign.errors import KgalignError

Input: TypeAlias = str | Path | pd.DataFrame
TRIPLES = Columns(
    {
        "head": "head subject source from src s h subj entity entity1 head_id head_entity subject_id source_id node1",
        "relation": "relation predicate property rel r p pred attribute relationship relation_id predicate_id "
        "relation_type edge type label",
        "tail": "tail object target to dst o t obj value entity2 tail_id tail_entity object_id target_id node2",
    }
)
LABELS = {"label", "preflabel", "altlabel", "name", "title", "fullname", "hasname"}
TYPES = {"type", "a", "isa", "instanceof", "p31"}


def local_name(iri: str) -> str:
    return re.split("[/#:]", iri.rstrip("/#"))[-1]


def _is_among(relation: str, names: Collection[str]) -> bool:
    return re.sub(r"[\W_]", "", local_name(relation).lower()) in names


@dataclass(frozen=True, eq=False)
class UserGraph:
    origin: str
    graph: Graph  # its names are the user's identifiers
    literals: pd.DataFrame  # entity, attribute, text
    blank: np.ndarray  # by entity
    leaves_are_values: bool  # true of a table, which does not mark its literals

    @cached_property
    def values(self) -> pd.DataFrame:
        """The literals and, in a table, the text of each tail that is never a head."""
        heads, relations, tails = self.graph.triples.T
        leaf = ~np.isin(tails, np.concatenate([heads, self.literals["entity"]])) & self.leaves_are_values
        leaf[leaf] = ["://" not in name for name in self.graph.names[tails[leaf]]]  # an IRI is no text
        columns = heads[leaf], self.graph.relations[relations[leaf]], self.graph.names[tails[leaf]]
        leaves = pd.DataFrame(dict(zip(self.literals, columns, strict=True)))
        return pd.concat([self.literals, leaves], ignore_index=True).astype({"attribute": object, "text": object})

    def is_label(self, attributes: pd.Series) -> pd.Series:
        return attributes.isin([name for name in attributes.unique() if _is_among(name, LABELS)])

    @cached_property
    def _types(self) -> pd.DataFrame:
        numbers = [n for n, relation in enumerate(self.graph.relations) if _is_among(relation, TYPES)]
        heads, _, tails = self.graph.triples[np.isin(self.graph.triples[:, 1], numbers)].T
        attributes = [name for name in self.literals["attribute"].unique() if _is_among(name, TYPES)]
        written = self.literals.loc[self.literals["attribute"].isin(attributes), ["entity", "text"]]
        return pd.concat([pd.DataFrame({"entity": heads, "text": self.graph.names[tails]}), written])

    @property
    def classes(self) -> list[str]:
        """The commonest first."""
        return list(self._types["text"].value_counts().index)

    def members(self, name: str) -> Ids:
        """The entities of the class with this IRI or, in any letter case, this last part."""
        wanted = [iri for iri in self.classes if name == iri or name.lower() == local_name(iri).lower()]
        return self._types.loc[self._types["text"].isin(wanted), "entity"].to_numpy(dtype=np.int64)

    @property
    def counts(self) -> str:
        graph = self.graph
        triples = f"{len(graph.triples):,} triples of {len(graph.relations):,} relations"
        return f"{graph.size:,} entities, {triples}, {len(self.literals):,} literal values"

    def sample(self, count: int = 3) -> pd.DataFrame:
        """A few triples and a few literals, as they were understood."""
        names, (heads, relations, tails) = self.graph.names, self.graph.triples[:count].T
        rows = [
            (*row, "entity") for row in zip(names[heads], self.graph.relations[relations], names[tails], strict=True)
        ]
        rows += [
            (names[entity], attribute, text, "literal") for entity, attribute, text in self.literals.to_numpy()[:count]
        ]
        return pd.DataFrame(rows, columns=["head", "relation", "tail", "tail is"])

    def __repr__(self) -> str:
        return f"{self.origin}: {self.counts}"


def read_graph(
    given: Input,
    side: int = 1,
    *,
    columns: Sequence[Sequence[str]] = (),
    attributes: Collection[str] = (),
    attribute_file: Input | None = None,
) -> UserGraph:
    """Graph 1 (the source) or 2 from a file, a DataFrame or a benchmark folder.

    `attributes` names the relations whose tails are literals. `attribute_file` lists such names, one a line, or
    holds attribute triples.
    """
    origin, table = origin_of(given, ("source", "target")[side - 1]), as_input(given)
    is_rdf = isinstance(table, Path) and ending(table) in rdf.FORMATS
    is_folder = isinstance(table, Path) and table.is_dir()
    if isinstance(table, Path) and is_folder:
        parts = _read_folder(table, side)
    else:
        parts = [_read_triples(table, origin, columns)]
    if attribute_file is not None:
        extra = as_input(attribute_file)
        if listed := _listed_names(extra):
            attributes = [*attributes, *listed]
        else:
            parts.append(_read_triples(extra, origin_of(attribute_file, "attribute"), columns, literal=True))
    frame = pd.concat(parts, ignore_index=True)
    if frame.empty:
        raise KgalignError(f"{origin} holds no triples, so there is nothing to align.")
    named = [name for name in frame["relation"].unique() if name in attributes or local_name(name) in attributes]
    frame["literal"] |= frame["relation"].isin(named)
    return _numbered(frame, origin, side, leaves_are_values=not (is_rdf or is_folder))


def as_input(given: Input) -> Path | pd.DataFrame:
    if not isinstance(given, str | Path | pd.DataFrame):
        raise KgalignError(f"Expected a path or a DataFrame, got {type(given).__name__}.")
    return given if isinstance(given, pd.DataFrame) else Path(given).expanduser()


def _listed_names(table: Path | pd.DataFrame) -> list[str]:
    """The names in a file that has one a line. A wider row ends the reading, with none."""
    names = []
    if isinstance(table, Path) and ending(table) in ("", ".txt", ".tsv", ".csv"):
        for _, cells in text_rows(table, 3):
            if len(cells) > 1:
                return []
            names.append(cells[0])
    return names


def _read_triples(
    table: Path | pd.DataFrame, origin: str, columns: Sequence[Sequence[str]], literal: bool = False
) -> pd.DataFrame:
    if isinstance(table, Path) and ending(table) in rdf.FORMATS:
        return rdf.read_rdf(table)
    frame = read_table(table, TRIPLES, origin, columns)
    if (gaps := (frame[["head", "relation"]] == "").any(axis=1)).any():
        raise KgalignError(
            f"{origin}, line {gaps.idxmax()}: the head or the relation is empty. A title needs a header below it."
        )
    return frame.assign(literal=(frame["tail"] == "") | literal)  # an empty tail is a missing value


def _read_folder(folder: Path, side: int) -> list[pd.DataFrame]:
    """Entities go by their IRIs where the folder has them."""
    if not (paths := layouts.triple_files(folder, side)):
        raise KgalignError(
            f"{folder} is a folder, but not a benchmark's: it has no rel_triples_{side} or triples_{side}."
        )
    frame = pd.concat([layouts.read_rows(path, 3) for path in paths]).set_axis(list(TRIPLES.usual), axis=1)
    entities, relations = (layouts.read_names(folder / f"{kind}_ids_{side}") for kind in ("ent", "rel"))
    for column, names in (("head", entities), ("relation", relations), ("tail", entities)):
        frame[column] = np.array([names.get(label, label) for label in frame[column]], dtype=object)
    parts = [frame.assign(literal=False)]
    if (path := folder / f"attr_triples_{side}").exists():
        parts.append(_read_triples(path, str(path), (), literal=True))
    return parts


def _numbered(frame: pd.DataFrame, origin: str, side: int, leaves_are_values: bool) -> UserGraph:
    edges, values = frame[~frame["literal"]], frame[frame["literal"]]
    heads, relations, tails = (edges[column].to_numpy(dtype=object) for column in TRIPLES.usual)
    graph, owners = layouts.numbered(heads, relations, tails, values["head"].to_numpy(dtype=object), side)
    literals = pd.DataFrame({"entity": owners, "attribute": values["relation"].array, "text": values["tail"].array})
    literals = literals[literals["text"] != ""].drop_duplicates()
    blank = np.array([name.startswith(rdf.BLANK) for name in graph.names])
    return UserGraph(origin, graph, literals, blank, leaves_are_values)
