"""Rows of text from TSV, CSV, Parquet or a DataFrame, with or without a header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import chain, islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from kgalign.aligning.inputs import ending, limited, opened, require_few_enough
from kgalign.errors import KgalignError

Row = tuple[int, tuple[str, ...]]  # a line number and its cells; lists would keep the garbage collector busy
PARQUET = (".parquet", ".pq")
SEPARATORS = "\t,;| "
LOOK_AHEAD = 200  # lines in which the separator and the header are looked for
QUOTED = re.compile(r'"((?:[^"]|"")*)"')


@dataclass(frozen=True)
class Columns:
    """The columns that a table must have, and the names that a header usually gives each."""

    usual: dict[str, str]
    optional: tuple[str, ...] = ()  # further columns to keep if a header names them

    def places(self, header: Sequence[str], named: Sequence[Sequence[str]]) -> dict[str, int] | None:
        """Where each column is, if `header` is one: by one of the user's `named` lists, else by the usual names."""
        cells = [_plain(cell) for cell in header]
        for choices in [
            *([[name] for name in names] for names in named),
            map(str.split, self.usual.values()),
        ]:
            found = [next((cells.index(n) for n in map(_plain, names) if n in cells), -1) for names in choices]
            if -1 not in found and len(set(found)) == len(self.usual):
                extra = {name: cells.index(_plain(name)) for name in self.optional if _plain(name) in cells}
                return dict(zip(self.usual, found, strict=True)) | extra
        return None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def origin_of(table: object, role: str) -> str:
    return str(table) if isinstance(table, str | Path) else f"the {role} table"


def read_table(
    table: Path | pd.DataFrame, columns: Columns, origin: str, named: Sequence[Sequence[str]] = ()
) -> pd.DataFrame:
    """The wanted columns as text, indexed by line (by row, for a DataFrame or Parquet)."""
    if isinstance(table, Path) and ending(table) not in PARQUET:
        return _from_rows(limited(text_rows(table, len(columns.usual)), table), columns, origin, named)
    frame = _read_parquet(table) if isinstance(table, Path) else table
    require_few_enough(len(frame), origin)
    places = columns.places([str(name) for name in frame.columns], named)
    if places is None and (named or frame.shape[1] != len(columns.usual)):
        raise _no_header(origin, columns, named, f"its columns are {', '.join(map(str, frame.columns))}")
    places = places or dict(zip(columns.usual, range(frame.shape[1]), strict=True))
    found = pd.DataFrame({name: _as_text(frame.iloc[:, place]) for name, place in places.items()}, dtype=object)
    found.index += 1
    return found[(found != "").any(axis=1)]


def _as_text(column: pd.Series) -> list[str]:
    # One gap turns a column of whole numbers into floats; 7.0 must be 7 again.
    whole = column.dtype.kind == "f" and (column.dropna() % 1 == 0).all()
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return ["" if gap else str(int(cell) if whole else cell).strip() for cell, gap in cells]


def _read_parquet(path: Path) -> pd.DataFrame:
    with opened(path, text=False) as file:
        try:
            parquet = pq.ParquetFile(BytesIO(file.read()))
            require_few_enough(parquet.metadata.num_rows, path)
            return parquet.read().to_pandas(integer_object_nulls=True)
        except pa.ArrowException as error:
            raise KgalignError(f"{path} is not a Parquet file: {error}") from None


def text_rows(path: Path, width: int) -> Iterator[Row]:
    """The rows that are not empty, split at the separator that most often gives `width` or more cells."""
    csv.field_size_limit(2**26)
    with opened(path) as file:
        start = list(islice(file, LOOK_AHEAD))
        if any("\0" in line for line in start):
            raise KgalignError(f"{path} is not UTF-8 text. Save it as a UTF-8 TSV or CSV file.")
        fits = {separator: _fit(start, separator, width) for separator in SEPARATORS}
        most = max(fits.values())
        # A later separator may occur inside cells by chance, so it must fit clearly better to be chosen.
        separator = next(candidate for candidate, fit in fits.items() if fit >= most / 2)
        rows = _split(("\n" if line.startswith("# ") else line for line in chain(start, file)), separator, path)
        yield from (row for row in rows if any(row[1]))


def _fit(lines: list[str], separator: str, width: int) -> int:
    rows = (line.split("\t") for line in lines) if separator == "\t" else csv.reader(lines, delimiter=separator)
    if separator == " ":
        rows = (line.split() for line in lines if not line.startswith("#"))
    counts = Counter(len(row) for row in rows if len(row) == width or (len(row) > width and separator != " "))
    return max(counts.values(), default=0)


def _split(lines: Iterable[str], separator: str, path: Path) -> Iterator[Row]:
    if separator == "\t":
        # In TSV a quote is mostly part of a name, as in "Weird_Al"_Yankovic; only a wholly quoted cell is unquoted.
        for number, line in enumerate(lines, 1):
            cells = tuple(map(str.strip, line.split("\t")))
            yield number, tuple(map(_unquoted, cells)) if '"' in line else cells
        return
    reader, number = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for row in reader:
            yield number, tuple(map(str.strip, row))
            number = reader.line_num + 1
    except csv.Error as error:
        raise KgalignError(f"{path}, line {number}: a quote is not closed or not doubled ({error}).") from None


def _unquoted(cell: str) -> str:
    return match[1].replace('""', '"') if (match := QUOTED.fullmatch(cell)) else cell


def _from_rows(rows: list[Row], columns: Columns, origin: str, named: Sequence[Sequence[str]]) -> pd.DataFrame:
    width = len(columns.usual)
    places = dict(zip(columns.usual, range(width), strict=True))
    rows = [row for row in rows if not _is_comment(row[1], width)]
    for position, (_, header) in enumerate(_until_data(rows, width)):
        if found := columns.places(header, named):
            # What stands above a header is a title. The header itself may recur where files were joined.
            rows, places, width = [row for row in rows[position:] if row[1] != header], found, len(header)
            break
    else:
        if named and rows:
            raise _no_header(origin, columns, named, f"its first row is {', '.join(rows[0][1])[:200]}")
    least = max(places[name] for name in columns.usual) + 1
    for line, cells in rows:
        if len(cells) < least or (len(cells) > width and any(cells[width:])):
            raise KgalignError(
                f"{origin}, line {line}: expected {width} cells ({', '.join(columns.usual)}), found {len(cells)}. "
                "A title or further columns need a header that names these; a cell with a separator needs quotes."
            )
    found_cells = {name: [cells[n] if n < len(cells) else "" for _, cells in rows] for name, n in places.items()}
    return pd.DataFrame(found_cells, index=[line for line, _ in rows], dtype=object)


def _is_comment(cells: Sequence[str], width: int) -> bool:
    """An identifier may start with # too, as in `#1_Record`, but then it fills a whole row."""
    return cells[0].startswith("#") and (len(cells) < width or not all(cells[:width]))


def _until_data(rows: list[Row], width: int) -> Iterator[Row]:
    """The rows that might be a header: none is, after three that look like data."""
    full = 0
    for row in rows[:LOOK_AHEAD]:
        yield row
        full += len(row[1]) == width and all(row[1])
        if full == 3:
            return


def _no_header(origin: str, columns: Columns, named: Sequence[Sequence[str]], what_is_there: str) -> KgalignError:
    wanted = " or ".join(", ".join(names) for names in [*named, columns.usual])
    return KgalignError(f"{origin} has no columns named {wanted}: {what_is_there}.")
