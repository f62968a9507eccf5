"""What a table holds: triples, an edge list, or records with one entity a row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kgalign.errors import KgalignError
from kgalign.io.tables import Table, plain_name

TRIPLES = {
    "head": "head subject source from src s h subj entity1? (head|subject|source|start)(id|entity) node1",
    "relation": "relation predicate property rel r p pred attribute relationship (relation|predicate)(id|type) "
    "edge type label",
    "tail": "tail object target to dst o t obj value entity2 (tail|object|target|end)(id|entity) node2",
}
EDGES = {
    "head": "(source|from|src|start|head|subject)(id|node)? (node|entity)1 u",
    "tail": "(target|to|dst|end|tail|object)(id|node)? (node|entity)2 v",
}
"""The usual names of the columns, as patterns of their `plain_name`s."""
ONLY_RELATION = "linked to"

ID_NAME = re.compile(r"(?i:^(?:.*[\W_])?(?:id|uid|uuid|key|uri|iri|identifier|no|nr)\W*$)|[a-z]I[Dd]$")
HEADER_WORDS = {"id", "name", "title", "key", "code", "label", "uri", "iri", "identifier", "description"}
ROW_NUMBER = "row-number"
ENOUGH_ROWS = 10  # to judge a column by its content


@dataclass(frozen=True, eq=False)
class Records:
    """A table with one entity a row."""

    identifiers: pd.Series
    values: pd.DataFrame
    """All columns under their names, the identifiers' too."""
    id_column: str


def contents(table: Table, columns: Sequence[Sequence[str]] = (), ids: Sequence[str] = ()) -> pd.DataFrame | Records:
    """The table's triples, as columns head, relation and tail, or its records.

    Args:
        table: With or without a header.
        columns: The user's names for the three columns of triples. Any one of the lists may fit this table.
        ids: The user's names for the identifier column of records. Any one may fit this table.
    """
    if len(table.cells) <= table.is_labelled:
        return pd.DataFrame(columns=list(TRIPLES))
    for name in ids:
        if found := table.find({"id": re.escape(plain_name(name))}):
            return _records(table, found[0], found[1]["id"])
    for names in columns:
        if found := table.find({role: re.escape(plain_name(name)) for role, name in zip(TRIPLES, names, strict=True)}):
            return _triples(table, *found)
    for names in columns:
        if all(name.isdecimal() and 0 < int(name) <= table.width for name in names):
            places = {role: int(name) - 1 for role, name in zip(TRIPLES, names, strict=True)}
            return _triples(table, 0 if table.is_labelled else None, places)
    if found := table.find(TRIPLES):
        return _triples(table, *found)
    if (found := table.find(EDGES)) and set(found[1].values()) == {0, 1}:
        return _triples(table, *found)
    header = _header(table)
    if header is not None and ROW_NUMBER in ids:
        return _records(table, header, None)
    if columns and not ids:
        wanted = " or ".join(", ".join(names) for names in [*columns, TRIPLES])
        if header is None or not any(map(ID_NAME.search, table.first_rows[header])):
            raise KgalignError(f"{table.origin} has no columns named {wanted}: its first row is {table.row_text()}.")
    return _by_content(table, header)


def _header(table: Table) -> int | None:
    """Three columns are triples without a header, unless their first row stands out. Other tables need one."""
    if found := table.find({"word": " ".join(sorted(HEADER_WORDS))}):
        row, places = found
        is_whole = table.is_nearly_full(table.first_rows[row])
        # In triples, `name` is a relation, and stands in the middle.
        if is_whole and (table.width != 3 or places["word"] != 1 or table.is_labelled):
            return row if table.width != 3 or _is_apart(table, row) else None
    position = table.guessed_header()
    if position is None or table.is_labelled:
        return position
    if not _is_apart(table, position):
        return None
    return position if table.width != 3 or table.stands_out(position) or _has_odd_relation(table, position) else None


def _is_apart(table: Table, position: int) -> bool:
    """Whether no cell of the row recurs in its column, but in copies of the whole row."""
    same = (table.cells == table.cells.iloc[position]) & (table.cells != "")
    count = same.sum(axis=1)
    return table.is_labelled or bool(count.isin([0, count.iloc[position]]).all())


def _has_odd_relation(table: Table, position: int) -> bool:
    """Whether a row of three would be the only triple of its entities, and the only one with a rare relation."""
    head, _, tail = table.cells.iloc[position, :3]
    below = table.cells.iloc[position + 1 :]
    is_stranger = not below[[0, 2]].isin([head, tail]).any(axis=None)
    return is_stranger and len(below) >= ENOUGH_ROWS and below[1].value_counts().min() > 1


def _by_content(table: Table, header: int | None) -> pd.DataFrame | Records:
    names = [] if header is None else table.first_rows[header][: table.width]
    rows = table.cells.iloc[0 if header is None else header + 1 :, : table.width].drop_duplicates()
    keys = [place for place, column in rows.items() if column.is_unique and (column != "").all()]
    called_id = [place for place, name in enumerate(names) if plain_name(name) == "id"]
    own_ids = called_id + [place for place, name in enumerate(names) if ID_NAME.search(name) and place in keys]
    if header is not None and own_ids:
        return _records(table, header, own_ids[0])

    described = f"{'its first row is' if header is None else 'its columns are'} {table.row_text(header or 0)}"
    ways_on = (
        "Name the identifier column of records with --id, or the columns of triples with --columns: by their "
        "header, or as 1,2,3. Records need a header, and an edge list needs the header source, target."
    )
    if table.width == 3:
        verdict = _are_triples(rows, 0 in keys, names)
        if verdict:
            return _triples(table, header, dict(zip(TRIPLES, range(3), strict=True)))
        if verdict is None:
            raise KgalignError(f"{table.origin} could be triples, records or an edge list: {described}. {ways_on}")
    if header is None:
        raise KgalignError(f"{table.origin} has {table.width} columns and no header: {described}. {ways_on}")
    if not keys:
        numbering = f"--id {ROW_NUMBER} numbers the records."
        raise KgalignError(f"No column of {table.origin} tells its rows apart: {described}. {ways_on} {numbering}")
    return _records(table, header, keys[0])


def _are_triples(rows: pd.DataFrame, first_is_key: bool, names: Sequence[str]) -> bool | None:
    """Whether three columns are triples rather than records, or None if their content does not settle it."""
    has_record_names = bool(HEADER_WORDS & set(map(plain_name, names)))
    if len(rows) < ENOUGH_ROWS:
        return not has_record_names
    distinct = rows.nunique()
    if distinct[1] > distinct[2] and rows[1].drop_duplicates().isin(rows[0]).mean() > 0.5:
        return None  # the second column holds nodes, as an edge list's does
    has_relations = distinct[1] <= len(rows) / 2
    if not first_is_key:
        return not names or (has_relations and not has_record_names)
    if names:
        return None if has_relations and not has_record_names else False
    digits = rows.apply(lambda column: column.str.contains(r"\d").mean())
    is_like_records = np.ptp(digits) > 0.5 or distinct[2] < distinct[1] or rows[1].str.contains(" ").mean() > 0.8
    return True if has_relations or not is_like_records else None


def _triples(table: Table, header: int | None, places: dict[str, int]) -> pd.DataFrame:
    rows = table.body(header, max(places.values()) + 1, None if header is not None else max(3, table.width))
    triples = pd.DataFrame({role: rows[places[role]] if role in places else ONLY_RELATION for role in TRIPLES})
    is_bad = (triples[["head", "relation"]] == "").any(axis=1)
    table.refuse(triples.index[is_bad], "the head or the relation is empty. A title needs a header below it.")
    return triples[~is_bad]


def _records(table: Table, header: int, id_place: int | None) -> Records:
    width = int(table.filled[header])
    rows = table.body(header, width).iloc[:, :width]
    names = pd.Series([name or f"column {place + 1}" for place, name in enumerate(table.first_rows[header][:width])])
    names[names.duplicated()] += " (column " + (names.index[names.duplicated()] + 1).astype(str) + ")"
    rows = rows.set_axis(list(names), axis=1)
    if id_place is None:
        return Records(pd.Series(range(1, len(rows) + 1), rows.index).astype(str), rows, ROW_NUMBER)
    name = names[id_place]
    if not rows[name].is_unique:
        rows = rows.drop_duplicates()
    is_empty = rows[name] == ""
    table.refuse(rows.index[is_empty], f"the identifier in column '{name}' is empty.")
    is_repeated = rows[name].duplicated() & ~is_empty
    if is_repeated.any():
        repeated = rows.loc[is_repeated, name].iloc[0]
        first = (rows[name] == repeated).idxmax()
        problem = f"'{repeated}' in column '{name}' already identifies line {first}. --id names another column."
        table.refuse(rows.index[is_repeated], problem)
    rows = rows[~is_empty & ~is_repeated]
    return Records(rows[name], rows, name)
