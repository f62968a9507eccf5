"""Tables of text from separated values, Excel, Parquet or a DataFrame, and finding their headers."""

import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from functools import cached_property
from io import BytesIO
from threading import Lock
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.data.archives import require_small_enough
from kgalign.data.graph import Ids
from kgalign.errors import KgalignError, lookup
from kgalign.io import arrow, inputs
from kgalign.io.inputs import File
from kgalign.io.separated import LOOK_AHEAD, Row, even_columns, rows_of

MOST_CELLS = 10**9
_ONE_AT_A_TIME = Lock()  # two graphs are read at once, and the filter of warnings is the whole process's


def plain_name(name: str) -> str:
    """A column's name without letter case, spaces or punctuation.

    >>> plain_name(":START_ID")
    'startid'
    """
    return re.sub(r"[\W_]+", "", name.casefold()) or name


@dataclass(frozen=True, eq=False)
class Table:
    """The rows of a table that are not empty, with any title and header still among them."""

    origin: str
    cells: pd.DataFrame
    """Text, with columns numbered from 0, indexed by line. A missing cell is empty."""
    counts: Ids
    """How many cells each row was written with."""
    filled: Ids
    """How many it has up to its last one that is not empty."""
    is_labelled: bool = False
    """Whether the first row holds the column labels of a DataFrame or of Parquet, and so is no data."""
    skipped: list[int] | None = None
    """If given, bad rows are left out, and their lines are added here."""

    @classmethod
    def of_rows(cls, rows: list[Row], origin: str, skipped: list[int] | None = None) -> Self:
        """From numbered rows that may differ in length."""
        rows = [row for row in rows if "".join(row[1]).strip()]
        counts = np.array([len(cells) for _, cells in rows], dtype=np.int64)
        filled = np.array([_filled(cells) for _, cells in rows], dtype=np.int64)
        width = max(3, filled[:LOOK_AHEAD].max(initial=0))
        if width * len(rows) > MOST_CELLS:
            raise KgalignError(f"{origin} has more than {MOST_CELLS:,} cells, which is the limit.")
        lines = pd.Index([line for line, _ in rows], dtype=np.int64)
        columns = ([cells[place] if place < len(cells) else "" for _, cells in rows] for place in range(width))
        texts = (pd.Series(column, lines, dtype=str).str.strip() for column in columns)
        return cls(origin, pd.DataFrame(dict(enumerate(texts))), counts, filled, skipped=skipped)

    @classmethod
    def of_columns(cls, columns: Sequence[pa.ChunkedArray], origin: str, skipped: list[int] | None = None) -> Self:
        """From columns of text with a row for every line. It gives what `of_rows` would."""
        columns = [pc.utf8_trim_whitespace(column) for column in columns]
        filled = np.zeros(len(columns[0]), dtype=np.int64)
        for count, column in enumerate(columns, 1):
            np.putmask(filled, pc.binary_length(column).to_numpy() > 0, count)
        is_kept = filled > 0
        filled = filled[is_kept]
        width = max(3, filled[:LOOK_AHEAD].max(initial=0))
        cells = pd.DataFrame({place: column.to_pandas() for place, column in enumerate(columns[:width])}, copy=False)
        cells.index += 1
        if len(columns) < width:
            cells[width - 1] = ""
        return cls(origin, kept_rows(cells, is_kept), np.full(len(filled), len(columns)), filled, skipped=skipped)

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, origin: str) -> Self:
        """From a DataFrame. A named index is one more column."""
        inputs.require_few_enough(len(frame), origin)
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index()
        is_labelled = not isinstance(frame.columns, pd.RangeIndex)
        columns = (
            pa.chunked_array([pa.array([str(name)] * is_labelled, arrow.TEXT), *_as_text(column).chunks]).to_pandas()
            for name, column in frame.items()
        )
        cells = pd.DataFrame(dict(enumerate(columns)))
        cells.index += 1 - is_labelled
        cells = kept_rows(cells, (cells != "").any(axis=1).to_numpy())
        counts = np.full(len(cells), frame.shape[1])
        return cls(origin, cells, counts, counts, is_labelled)

    @cached_property
    def width(self) -> int:
        """The number of columns: that of the fullest of the first rows that have the usual number of cells."""
        counts = self.counts[:LOOK_AHEAD]
        usual = max(Counter(counts.tolist()).items(), key=lambda item: item[::-1], default=(0, 0))[0]
        return int(self.filled[:LOOK_AHEAD][counts == usual].max(initial=0))

    @cached_property
    def first_rows(self) -> list[list[str]]:
        """The rows that might be a header. None is, after three that look like data."""
        rows = self.cells.iloc[: 1 if self.is_labelled else LOOK_AHEAD].to_numpy().tolist()
        full = np.cumsum([all(row[: self.width]) for row in rows])
        return rows[: np.searchsorted(full, 3) + 1]

    def find(self, patterns: Mapping[str, str]) -> tuple[int, dict[str, int]] | None:
        """The first row whose `plain_name`s match all the patterns, and the column that matches each."""
        for position, row in enumerate(self.first_rows):
            names = [plain_name(cell) for cell in row]
            places = {role: _place(pattern, names) for role, pattern in patterns.items()}
            if -1 not in places.values() and len(set(places.values())) == len(places):
                return position, places
        return None

    def is_nearly_full(self, row: Sequence[str]) -> bool:
        """Whether a row fills enough of the columns to be a header rather than a title."""
        return sum(map(bool, row)) >= max(min(2, self.width), 0.75 * self.width - 0.5)

    def guessed_header(self) -> int | None:
        """The first row that could name the columns: it is nearly full, and holds no number, date or address."""
        if self.is_labelled:
            return 0
        for position, row in enumerate(self.first_rows):
            names = [cell for cell in row if cell]
            is_wordy = not any(re.match(r"[-+]?\d|.*://", name) for name in names)
            if is_wordy and self.is_nearly_full(row):
                return position
            if len(names) >= self.width:
                break
        return None

    def stands_out(self, position: int) -> bool:
        """Whether a row heads a column of numbers, dates, codes or addresses with a plain word."""
        marked = r"\d|://"
        body = self.cells.iloc[position + 1 : LOOK_AHEAD]
        for name, (_, column) in zip(self.cells.iloc[position], body.items(), strict=True):
            values = column[column != ""]
            is_word = (
                name
                and not re.search(marked if len(values) < 10 else r"^\d|\d\d|://", name)
                and not values.eq(name).any()
            )
            shaped_apart = not values.str.replace(r"\d+", "", regex=True).eq(re.sub(r"\d+", "", name)).any()
            if is_word and shaped_apart and len(values) and values.str.contains(marked).mean() > 0.9:
                return True
        return False

    def cells_like(self, position: int) -> np.ndarray:
        """Which cells equal the one in this row of their column, of shape (columns, rows)."""
        return np.array([(column == column.iloc[position]).to_numpy() for _, column in self.cells.items()])

    def body(self, header: int | None, least: int, width: int | None = None) -> pd.DataFrame:
        """The rows below a header, or all of them for None. What stands above a header is a title.

        Args:
            header: Its position among the rows.
            least: The number of cells that a row must have.
            width: The number that it may fill. By default, that of the header.
        """
        cells = self.cells
        is_data = np.arange(len(cells)) >= (0 if header is None else header + 1)
        if header is not None:
            is_data &= self.cells_like(header).sum(axis=0) < cells.shape[1]  # it recurs where files were joined
        width = width or int(self.counts[header])
        is_comment = cells[0].str.startswith("#").to_numpy() & (self.filled < min(least, 3))
        is_data &= ~is_comment
        is_bad = is_data & ((self.counts < least) | (self.filled > width))
        if is_bad.any():
            found = self.counts[is_bad.argmax()]
            self.refuse(
                cells.index[is_bad],
                f"expected {width} cells, found {found}. A title or further columns need a header, "
                "and a cell with a separator needs quotes.",
            )
        return kept_rows(cells, is_data & ~is_bad)

    def refuse(self, lines: Sequence[int] | pd.Index, problem: str) -> None:
        """Raise the error for bad rows, or note them if they are to be skipped."""
        if self.skipped is not None:
            self.skipped.extend(lines)
        elif len(lines):
            raise KgalignError(f"{self.origin}, line {lines[0]}: {problem} {inputs.WAY_ON}")

    def row_text(self, position: int = 0) -> str:
        """A row, for a message."""
        return ", ".join(self.cells.iloc[position, : self.filled[position]])[:200]


def read_table(file: File, width: int, skipped: list[int] | None = None) -> Table:
    """The table in a file. `width` is the number of columns that is expected if spaces separate them."""
    if file.format == "Parquet":
        return Table.of_frame(_read_parquet(file), file.origin)
    if file.format != inputs.TABLE:
        with _ONE_AT_A_TIME:
            return Table.of_rows(_read_workbook(file), file.origin, skipped)
    if columns := even_columns(file, width):
        return Table.of_columns(columns, file.origin, skipped)
    return Table.of_rows(rows_of(file, width, skipped), file.origin, skipped)


def kept_rows(rows: pd.DataFrame, is_kept: np.ndarray) -> pd.DataFrame:
    """Some of the rows. They are not copied if only the first few go."""
    first = len(is_kept) - int(is_kept.sum())
    return rows.iloc[first:] if is_kept[first:].all() else rows[is_kept]


def _place(pattern: str, names: list[str]) -> int:
    """The alternatives of the pattern, which spaces separate, are tried in order."""
    matches = (place for option in pattern.split() for place, name in enumerate(names) if re.fullmatch(option, name))
    return next(matches, -1)


def _filled(cells: Sequence[str]) -> int:
    count = len(cells)
    while not cells[count - 1].strip():
        count -= 1
    return count


def _as_text(column: pd.Series) -> pa.ChunkedArray:
    if isinstance(column.dtype, pd.StringDtype):
        return pc.utf8_trim_whitespace(arrow.texts(column)).fill_null("")
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return pa.chunked_array([["" if is_missing else _cell_text(cell) for cell, is_missing in cells]], arrow.TEXT)


def _cell_text(cell: object) -> str:
    """One gap turns a column of whole numbers into floats, and a sheet gives each day a time; both are undone."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    return "" if cell is None else str(cell).strip()


def _read_parquet(file: File) -> pd.DataFrame:
    import pyarrow.parquet as pq

    try:
        parquet = pq.ParquetFile(BytesIO(file.content))
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        require_small_enough(sum(group.total_byte_size for group in groups), len(file.content), file.origin)
        inputs.require_few_enough(parquet.metadata.num_rows, file.origin)
        return parquet.read().to_pandas(integer_object_nulls=True)
    except (pa.ArrowException, OSError) as error:
        raise KgalignError(f"{file.origin} is not a Parquet file: {error}") from None


def _read_workbook(file: File) -> list[Row]:
    import openpyxl

    try:
        with zipfile.ZipFile(BytesIO(file.content)) as parts:
            require_small_enough(sum(part.file_size for part in parts.filelist), len(file.content), file.origin)
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = openpyxl.load_workbook(BytesIO(file.content), read_only=True, data_only=True)
        sheets = {}
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # a file may claim a million empty rows
            rows = [(line, tuple(map(_cell_text, row))) for line, row in enumerate(sheet.values, 1)]
            if rows := [row for row in rows if any(row[1])]:
                sheets[sheet.title] = rows
    except KgalignError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise KgalignError(f"{file.origin} is not an Excel workbook, or is damaged: {error}.") from None
    if len(sheets) > 1 and not file.part:
        example = f"{file.origin}/{next(iter(sheets))}"
        raise KgalignError(f"{file.origin} has several sheets: {', '.join(sheets)}. Name one, as in {example}.")
    rows = lookup("sheet", file.part, sheets) if file.part else next(iter(sheets.values()), [])
    # A sheet has no separators to miss, and its table need not start in the first column.
    margin = min((next(place for place, cell in enumerate(cells) if cell) for _, cells in rows), default=0)
    width = max((len(cells) for _, cells in rows[:LOOK_AHEAD]), default=0)
    return [(line, cells[margin:] + ("",) * (width - len(cells))) for line, cells in rows]
