"""What a table holds: triples, an edge list, or records with one entity a row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kgalign.errors import KgalignError
from kgalign.io.arrow import GLANCE
from kgalign.io.tables import Table, kept_rows, plain_name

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
    if table.is_labelled:
        return True
    is_named = (table.cells.iloc[position] != "").to_numpy()
    recurring = table.cells_like(position)[is_named].sum(axis=0)
    return bool(np.isin(recurring, [0, is_named.sum()]).all())


def _has_odd_relation(table: Table, position: int) -> bool:
    """Whether a row of three would be the only triple of its entities, and the only one with a rare relation."""
    head, _, tail = table.cells.iloc[position, :3]
    below = table.cells.iloc[position + 1 :]
    is_stranger = not below[[0, 2]].isin([head, tail]).any(axis=None)
    return is_stranger and len(below) >= ENOUGH_ROWS and below[1].value_counts().min() > 1


def _by_content(table: Table, header: int | None) -> pd.DataFrame | Records:
    """What a table holds whose header, if it has one, is none of the usual ones for triples."""
    names = [] if header is None else table.first_rows[header][: table.width]
    rows = table.cells.iloc[0 if header is None else header + 1 :, : table.width]
    if header is not None and (own_id := _own_id(rows, names)) is not None:
        return _records(table, header, own_id)

    described = f"{'its first row is' if header is None else 'its columns are'} {table.row_text(header or 0)}"
    ways_on = (
        "Name the identifier column of records with --id, or the columns of triples with --columns: by their "
        "header, or as 1,2,3. Records need a header, and an edge list needs the header source, target."
    )
    if table.width == 3:
        verdict = _are_triples(rows.drop_duplicates(), _is_key(rows, 0), names)
        if verdict:
            return _triples(table, header, dict(zip(TRIPLES, range(3), strict=True)))
        if verdict is None:
            raise KgalignError(f"{table.origin} could be triples, records or an edge list: {described}. {ways_on}")
    if header is None:
        raise KgalignError(f"{table.origin} has {table.width} columns and no header: {described}. {ways_on}")
    key = next((place for place in rows if _is_key(rows, place)), None)
    if key is None:
        numbering = f"--id {ROW_NUMBER} numbers the records."
        raise KgalignError(f"No column of {table.origin} tells its rows apart: {described}. {ways_on} {numbering}")
    return _records(table, header, key)


def _own_id(rows: pd.DataFrame, names: Sequence[str]) -> int | None:
    """The column that is called `id`, or else the first key with a name such as `customer_id`."""
    for place, name in enumerate(names):
        if plain_name(name) == "id":
            return place
    return next((place for place, name in enumerate(names) if ID_NAME.search(name) and _is_key(rows, place)), None)


def _is_key(rows: pd.DataFrame, place: int) -> bool:
    """Whether a column is never empty and tells the rows apart, copies of whole rows aside."""
    for part in (rows.head(GLANCE), rows):  # most columns fail in their first rows
        suspects = part[part[place].duplicated(keep=False)].drop_duplicates()
        if (part[place] == "").any() or not suspects[place].is_unique:
            return False
    return True


def _are_triples(rows: pd.DataFrame, first_is_key: bool, names: Sequence[str]) -> bool | None:
    """Whether three columns are triples rather than records, or None if their content does not settle it."""
    has_record_names = bool(HEADER_WORDS & set(map(plain_name, names)))
    if len(rows) < ENOUGH_ROWS:
        return not has_record_names
    _, middles, lasts = rows.nunique()
    if middles > lasts and rows[1].drop_duplicates().isin(rows[0]).mean() > 0.5:
        return None  # the second column holds nodes, as an edge list's does
    has_relations = middles <= len(rows) / 2
    is_like_triples = has_relations and not has_record_names
    if not first_is_key:
        return not names or is_like_triples
    if names:
        return None if is_like_triples else False

    # With no header and one row an entity, only the look of the columns is left.
    with_digits = rows.apply(lambda column: column.str.contains(r"\d").mean())
    has_phrases = rows[1].str.contains(" ").mean() > 0.8
    is_like_records = np.ptp(with_digits) > 0.5 or lasts < middles or has_phrases
    return True if has_relations or not is_like_records else None


def _triples(table: Table, header: int | None, places: dict[str, int]) -> pd.DataFrame:
    rows = table.body(header, max(places.values()) + 1, None if header is not None else max(3, table.width))
    triples = pd.DataFrame({role: rows[places[role]] if role in places else ONLY_RELATION for role in TRIPLES})
    is_bad = (triples[["head", "relation"]] == "").any(axis=1)
    table.refuse(triples.index[is_bad], "the head or the relation is empty. A title needs a header below it.")
    return kept_rows(triples, ~is_bad.to_numpy())


def _records(table: Table, header: int, id_place: int | None) -> Records:
    width = int(table.filled[header])
    rows = table.body(header, width).iloc[:, :width]
    names = _column_names(table.first_rows[header][:width])
    rows = rows.set_axis(names, axis=1)
    if id_place is None:
        return Records(pd.Series(range(1, len(rows) + 1), rows.index).astype(str), rows, ROW_NUMBER)
    name = names[id_place]
    if not rows[name].is_unique or (rows[name] == "").any():
        rows = _identified(table, rows.drop_duplicates(), name)
    return Records(rows[name], rows, name)


def _column_names(header: Sequence[str]) -> list[str]:
    """A column without a name, or with that of an earlier one, is known by its place."""
    names = [name or f"column {place}" for place, name in enumerate(header, 1)]
    return [f"{name} (column {place + 1})" if name in names[:place] else name for place, name in enumerate(names)]


def _identified(table: Table, rows: pd.DataFrame, name: str) -> pd.DataFrame:
    """The rows with an identifier of their own. The others are refused."""
    is_empty = rows[name] == ""
    table.refuse(rows.index[is_empty], f"the identifier in column '{name}' is empty.")
    is_repeated = rows[name].duplicated() & ~is_empty
    if is_repeated.any():
        repeated = rows.loc[is_repeated, name].iloc[0]
        first = (rows[name] == repeated).idxmax()
        problem = f"'{repeated}' in column '{name}' already identifies line {first}. --id names another column."
        table.refuse(rows.index[is_repeated], problem)
    return rows[~is_empty & ~is_repeated]
