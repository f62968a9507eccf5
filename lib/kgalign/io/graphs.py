"""A user's graph: entities, relations between them, and literal values."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.data import layouts
from kgalign.data.graph import Graph, Ids
from kgalign.errors import KgalignError
from kgalign.io import arrow, inputs, rdf, shapes
from kgalign.io.inputs import File
from kgalign.io.shapes import Records
from kgalign.io.tables import Table, kept_rows, read_table

Input: TypeAlias = str | Path | pd.DataFrame
TYPES = {"type", "a", "isa", "instanceof", "p31"}


def local_name(iri: str) -> str:
    """The last part of an IRI or a CURIE.

    >>> local_name("http://xmlns.com/foaf/0.1/name"), local_name("rdfs:label")
    ('name', 'label')
    """
    return re.split("[/#:]", iri.rstrip("/#"))[-1]


def bare_name(relation: str) -> str:
    """The last part of a relation's name, in lower case and without punctuation."""
    return re.sub(r"[\W_]", "", local_name(relation).lower())


@dataclass(frozen=True, eq=False)
class UserGraph:
    """One graph as it was read."""

    origin: str
    graph: Graph
    """The entities and the triples between them. Its names are the user's identifiers."""
    identifiers: pd.Series
    """Those names again, as a column of text."""
    literals: pd.DataFrame
    """Rows of entity, attribute and text."""
    shape: Literal["marked", "triples", "records"]
    """RDF and benchmarks have their literals `marked`. A table of `triples` does not say which tails are text."""
    id_column: str = ""
    """The column that identifies records."""
    skipped: list[int] = field(default_factory=list)
    """The bad lines that were left out."""

    @cached_property
    def attributes(self) -> list[str]:
        """Those of the literals."""
        return list(self.literals["attribute"].unique())

    @cached_property
    def blank(self) -> np.ndarray:
        """For each entity, whether it is a blank node."""
        return self.identifiers.str.startswith(rdf.BLANK).to_numpy() & (self.shape != "records")

    @cached_property
    def leaves(self) -> np.ndarray:
        """For each entity, whether it may be a mere value: in a table, a tail that is never a head and is no IRI."""
        is_leaf = np.full(self.graph.size, self.shape == "triples")
        if self.shape != "triples":
            return is_leaf
        is_leaf[self.graph.triples[:, 0]] = False
        is_leaf[self.literals["entity"]] = False
        is_leaf[is_leaf] = ["://" not in name for name in self.graph.names[is_leaf]]
        return is_leaf

    @cached_property
    def values(self) -> pd.DataFrame:
        """The literals, and the text of each leaf as a value of its heads."""
        if not self.leaves.any():
            return self.literals
        heads, relations, tails = self.graph.triples[self.leaves[self.graph.triples[:, 2]]].T
        leaves = _literals(heads, self.graph.relations[relations], self.graph.names[tails])
        return pd.concat([self.literals, leaves], ignore_index=True)

    @cached_property
    def types(self) -> pd.DataFrame:
        """Rows of entity and the text of one of its types."""
        numbers = [n for n, relation in enumerate(self.graph.relations) if bare_name(relation) in TYPES]
        heads, _, tails = self.graph.triples[np.isin(self.graph.triples[:, 1], numbers)].T
        attributes = [name for name in self.attributes if bare_name(name) in TYPES]
        written = self.literals[self.literals["attribute"].isin(attributes)] if attributes else self.literals[:0]
        return pd.concat(
            [pd.DataFrame({"entity": heads, "text": self.graph.names[tails]}), written[["entity", "text"]]]
        )

    @property
    def classes(self) -> list[str]:
        """The types of its entities, the commonest first."""
        return list(self.types["text"].value_counts().index)

    def members(self, name: str) -> Ids:
        """The entities of the class with this IRI or, in any letter case, this last part."""
        wanted = [iri for iri in self.classes if name == iri or name.lower() == local_name(iri).lower()]
        return self.types.loc[self.types["text"].isin(wanted), "entity"].to_numpy(dtype=np.int64)

    @property
    def counts(self) -> str:
        """What was read, in a phrase."""
        graph = self.graph
        if self.shape == "records":
            read = f"{graph.size:,} records, identified by '{self.id_column}', with {len(self.literals):,} values"
        else:
            triples = f"{len(graph.triples):,} triples of {len(graph.relations):,} relations"
            read = f"{graph.size:,} entities, {triples}, {len(self.literals):,} literal values"
        if not self.skipped:
            return read
        lines = ", ".join(map(str, sorted(self.skipped)[:5])) + ", ..." * (len(self.skipped) > 5)
        return f"{read}; skipped {len(self.skipped):,} bad line{'s' * (len(self.skipped) > 1)} ({lines})"

    def sample(self, count: int = 3) -> pd.DataFrame:
        """A few triples and a few literals, as they were understood."""
        names = self.graph.names
        rows = [(names[h], self.graph.relations[r], names[t], "entity") for h, r, t in self.graph.triples[:count]]
        rows += [(names[e], attribute, text, "literal") for e, attribute, text in self.literals.head(count).to_numpy()]
        return pd.DataFrame(rows, columns=["head", "relation", "tail", "tail is"])

    def __repr__(self) -> str:
        return f"{self.origin}: {self.counts}"


def read_graph(
    given: Input,
    side: int = 1,
    *,
    columns: Sequence[Sequence[str]] = (),
    ids: Sequence[str] = (),
    attributes: Collection[str] = (),
    attribute_file: Input | None = None,
    formats: Sequence[str] = (),
    skip_bad_lines: bool = False,
) -> UserGraph:
    """Read one graph from a file, a DataFrame, or a benchmark's folder or archive.

    >>> read_graph(pd.DataFrame({"id": ["a", "b"], "name": ["Ada", "Bo"]}))
    the source table: 2 records, identified by 'id', with 4 values

    Args:
        given: The path or the DataFrame.
        side: 1 for the source and 2 for the target. It chooses among a benchmark's two graphs.
        columns: Lists of three names, for the head's, the relation's and the tail's column.
        ids: Names of the column that identifies records.
        attributes: The relations whose tails are literals.
        attribute_file: A list of such relations, one a line, or a table of attribute triples.
        formats: One format, for a file whose ending names none or the wrong one; or one for each side.
        skip_bad_lines: Whether to leave out lines that cannot be read, and count them.
    """
    skipped: list[int] | None = [] if skip_bad_lines else None
    origin = origin_of(given, ("source", "target")[side - 1])
    given = as_input(given)
    ids = ids[side - 1 : side] if len(ids) == 2 else ids
    is_marked = True
    if isinstance(given, Path) and inputs.is_bundle(given):
        parts = _read_folder(layouts.benchmark_folder(given, layouts.triple_files), side, skipped)
    else:
        named = formats[min(side, len(formats)) - 1] if formats else None
        parsed = _parsed(given, origin, skipped, named, "always" if len(formats) > 1 else "if unnamed")
        is_marked = not isinstance(parsed, Table)
        parts = [shapes.contents(parsed, columns, ids) if isinstance(parsed, Table) else parsed]
    if attribute_file is not None:
        extra = _parsed(as_input(attribute_file), origin_of(attribute_file, "attribute"), skipped, width=1)
        if isinstance(extra, Table) and extra.width == 1:
            attributes = [*attributes, *extra.cells[0]]
        else:
            parts.append(_attribute_triples(as_input(attribute_file), columns, skipped))
    graph = _assembled(parts, attributes, origin, side, is_marked)
    return replace(graph, skipped=sorted(set(skipped or ())))


def origin_of(given: object, role: str) -> str:
    """What messages call an input."""
    return str(given) if isinstance(given, str | Path) else f"the {role} table"


def as_input(given: Input) -> Path | pd.DataFrame:
    """A path with `~` expanded, or the DataFrame."""
    if not isinstance(given, str | Path | pd.DataFrame):
        raise KgalignError(f"Expected a path or a DataFrame, got {type(given).__name__}.")
    return given if isinstance(given, pd.DataFrame) else Path(given).expanduser()


def _parsed(
    given: Path | pd.DataFrame,
    origin: str,
    skipped: list[int] | None,
    named_format: str | None = None,
    applies: inputs.Applies = "if wrong",
    width: int = 3,
) -> Table | pd.DataFrame:
    """A table, or the statements of an RDF file."""
    if isinstance(given, pd.DataFrame):
        return Table.of_frame(given, origin)
    file: File = inputs.read_file(given, named_format, applies)
    return rdf.read_rdf(file, skipped) if file.format in rdf.PARSERS else read_table(file, width, skipped)


def _attribute_triples(
    given: Path | pd.DataFrame, columns: Sequence[Sequence[str]], skipped: list[int] | None
) -> pd.DataFrame:
    parsed = _parsed(given, origin_of(given, "attribute"), skipped)
    if not isinstance(parsed, Table):
        return parsed
    by_place = [] if parsed.find(shapes.TRIPLES) or parsed.width != 3 else [("1", "2", "3")]
    found = shapes.contents(parsed, [*columns, *by_place])
    if isinstance(found, Records):
        values = found.values.items()
        found = pd.concat(
            pd.DataFrame({"head": found.identifiers, "relation": name, "tail": tail}) for name, tail in values
        )
    return found.assign(literal=True)


def _read_folder(folder: Path, side: int, skipped: list[int] | None) -> list[pd.DataFrame | Records]:
    """Entities go by their IRIs where the folder has them."""
    if not (paths := layouts.triple_files(folder, side)):
        raise KgalignError(f"{folder} has no triples of graph {side}.")
    frame = pd.concat([layouts.read_rows(path, 3) for path in paths]).set_axis(list(shapes.TRIPLES), axis=1)
    entities = layouts.read_names(folder / f"ent_ids_{side}")
    relations = layouts.read_names(folder / f"rel_ids_{side}")
    for column, names in (("head", entities), ("relation", relations), ("tail", entities)):
        frame[column] = np.array([names.get(label, label) for label in frame[column]], dtype=object)
    path = folder / f"attr_triples_{side}"
    return [frame, _attribute_triples(path, (), skipped)] if path.exists() else [frame]


def _assembled(
    parts: Sequence[pd.DataFrame | Records], attributes: Collection[str], origin: str, side: int, is_marked: bool
) -> UserGraph:
    """The first part may be records. The others are triples, of which an empty tail is a missing value."""
    records = parts[0] if isinstance(parts[0], Records) else None
    frames = [part for part in parts if not isinstance(part, Records)] or [pd.DataFrame(columns=list(shapes.TRIPLES))]
    frame = pd.concat(part if "literal" in part else part.assign(literal=part["tail"] == "") for part in frames)
    identifiers = records.identifiers if records else frame["head"][:0]
    if frame.empty and identifiers.empty:
        raise KgalignError(f"{origin} holds no triples or records, so there is nothing to align.")
    named = [name for name in frame["relation"].unique() if name in attributes or local_name(name) in attributes]
    is_literal = (frame["literal"].astype(bool) | frame["relation"].isin(named)).to_numpy()
    edges = kept_rows(frame, ~is_literal)
    values = frame[is_literal]

    codes, names = _numbered(edges["head"], edges["tail"], values["head"], identifiers)
    relation_ids, relations = _numbered(edges["relation"])
    graph, owners = layouts.shuffled(codes, np.arange(len(names)), relation_ids, np.array(relations, object), side)
    names = names.take(graph.labels)
    labels = np.array(names, object)
    graph = replace(graph, labels=labels, names=labels)
    literals = _literals(owners[: len(values)], values["relation"].array, values["tail"].array)
    literals = literals[literals["text"] != ""].reset_index(drop=True)
    if records is None:
        return UserGraph(
            origin, graph, names.to_pandas(), literals.drop_duplicates(), "marked" if is_marked else "triples"
        )
    cells = _cells(records, owners[len(values) :])
    literals = pd.concat([cells, literals], ignore_index=True) if len(literals) else cells
    return UserGraph(origin, graph, names.to_pandas(), literals, "records", records.id_column)


def _numbered(*columns: pd.Series) -> tuple[Ids, pa.Array]:
    """The place of each text among the distinct ones in their order, and those."""
    codes, texts = arrow.encoded(arrow.texts(*columns))
    places, distinct = arrow.ranked(texts)
    return places[codes], distinct


def _cells(records: Records, entities: Ids) -> pd.DataFrame:
    """The cells that are not empty, as literals, column after column."""
    texts = arrow.texts(*(column for _, column in records.values.items()))
    is_filled = arrow.flags(pc.not_equal(texts, "")).reshape(-1, len(entities))
    places = np.arange(len(is_filled), dtype=np.int32).repeat(is_filled.sum(axis=1))
    columns = {
        "entity": np.concatenate([entities.compress(kept) for kept in is_filled]),
        "attribute": pd.Categorical.from_codes(places, records.values.columns),
        "text": texts.filter(is_filled.ravel()).to_pandas(),
    }
    return pd.DataFrame(columns, copy=False)


def _literals(entities: Ids, attributes: Sequence[str] | np.ndarray, texts: Sequence[str] | np.ndarray) -> pd.DataFrame:
    frame = pd.DataFrame({"entity": entities, "attribute": attributes, "text": texts})
    return frame.astype({"entity": np.int64, "attribute": str, "text": str})
