"""Splitting text into rows of cells, at whichever separator it uses."""

import csv
import io
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from threading import Lock

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kgalign.errors import KgalignError
from kgalign.io import arrow
from kgalign.io.inputs import WAY_ON, File

Row = tuple[int, tuple[str, ...]]
"""A line number and its cells. Lists would keep the garbage collector busy."""

SEPARATORS = "\t,;|"
LOOK_AHEAD = 200  # lines in which the separator and the header are looked for
LONGEST_LINE = 2**26
BLOCK = 2**22  # bytes that Arrow reads at once; it gives up on a longer line
QUOTED = re.compile(r'\s*"((?:[^"]|"")*+)"\s*')


_ONE_AT_A_TIME = Lock()  # two graphs are read at once


def even_columns(file: File, width: int) -> list[pa.ChunkedArray] | None:
    """The columns of a file whose every line is a row of the same number of cells, or None for any other file.

    Arrow reads those ten times as fast as `rows_of` does, and alike. What it might read otherwise is left to that:
    comments, line breaks in cells, spaces before a quote, and all that is an error.
    """
    content = file.content
    if b"\0" in content[: 2**16] or b"#" in content[:4] or (b"#" in content and re.search(rb"[\r\n]#", content)):
        return None
    try:
        lines = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="")
        start = list(islice(iter(lambda: lines.readline(BLOCK), ""), 2 * LOOK_AHEAD))
        with _long_cells():
            separator = _separator(start, width)
            count = len(next(csv.reader(start, delimiter=separator), []))
        if separator == " " or count < 2 or not _has_plain_quotes(content, separator):
            return None
        names = list(map(str, range(count)))
        return pyarrow.csv.read_csv(
            pa.py_buffer(content),
            pyarrow.csv.ReadOptions(column_names=names, block_size=BLOCK, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, arrow.TEXT)),
        ).columns
    except (UnicodeDecodeError, csv.Error, pa.ArrowException):
        return None


def _has_plain_quotes(content: bytes, separator: str) -> bool:
    """Whether each cell that starts with a quote is wholly quoted, and holds no tab or line break."""
    if b'"' not in content:
        return True
    cell = rf'(?:"(?:[^"\t\r\n]|"")*"| *(?:[^\s"{separator}][^\r\n{separator}]*)?)'
    text = pa.array([content.removeprefix(BOM_UTF8)], pa.large_binary())
    return pc.match_substring_regex(text, rf"\A{cell}(?:[\r\n{separator}]{cell})*\z")[0].as_py()


@contextmanager
def _long_cells() -> Iterator[None]:
    with _ONE_AT_A_TIME:
        limit = csv.field_size_limit(LONGEST_LINE)
        try:
            yield
        finally:
            csv.field_size_limit(limit)  # it holds for the caller's whole process


def rows_of(file: File, width: int, skipped: list[int] | None = None) -> list[Row]:
    """The rows of a text file, less its comments.

    Args:
        file: UTF-8 text.
        width: Spaces are taken for the separator only if they give this many cells, and nothing else fits.
        skipped: If given, a line with a stray quote is left out, and its number is added here.
    """
    if b"\0" in file.content[: 2**16]:
        raise KgalignError(f"{file.origin} is not UTF-8 text. Save it as a UTF-8 TSV or CSV file.")
    _require_short_lines(file)
    lines = list(io.StringIO(file.text(), newline=""))
    with _long_cells():
        separator = _separator(lines, width)
        if separator == "\t":
            return _tab_separated(lines, file)
        return list(_quoted_rows(lines, separator, file.origin, skipped))


def _require_short_lines(file: File) -> None:
    for start in range(0, len(file.content) - LONGEST_LINE, LONGEST_LINE):
        if all(file.content.find(end, start, start + LONGEST_LINE) < 0 for end in b"\n\r"):
            line = file.content.count(b"\n", 0, start) + 1
            raise KgalignError(f"{file.origin}, line {line}: longer than the limit of {LONGEST_LINE // 2**20} MB.")


def _is_comment(line: str, separator: str) -> bool:
    """An identifier may start with # too, as `#1_Record` does, but then further cells follow."""
    return line.startswith("#") and (line.startswith("# ") or separator not in line)


def _separator(lines: list[str], width: int) -> str:
    """The one that splits most lines into the same number of cells."""
    start = list(islice((line for line in lines if line.strip() and not line.startswith("#")), LOOK_AHEAD))
    fits = {separator: _fit(csv.reader(start, delimiter=separator)) for separator in SEPARATORS[1:]}
    best = max(fits, key=fits.__getitem__)
    by_tabs = _fit(line.split("\t") for line in start)[0]
    by_spaces = sum(len(line.split()) == width for line in start)
    # Tabs are seldom there by chance, and spaces often.
    if by_tabs and (by_tabs >= fits[best][0] / 2 or "\t" in start[0]):
        return "\t"
    too_narrow = fits[best][1] < width and by_spaces >= len(start)
    return " " if by_spaces > 2 * fits[best][0] or too_narrow else best


def _fit(rows: Iterable[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest number of cells above one, and that number."""
    counts = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, cells) for cells, count in counts.items()), default=(0, 0))


def _quoted_rows(lines: list[str], separator: str, origin: str, skipped: list[int] | None = None) -> Iterator[Row]:
    """Rows as RFC 4180 has them: a quoted cell may hold separators and line breaks."""
    first = 0  # the line at which the row being read starts
    following = 0

    def unread() -> Iterator[str]:
        nonlocal following
        while following < len(lines):
            line = lines[following]
            following += 1
            yield "" if following == first + 1 and _is_comment(line, separator) else line

    while first < len(lines):
        try:
            for cells in csv.reader(unread(), delimiter=separator, skipinitialspace=True, strict=True):
                yield first + 1, tuple(cells)
                first = following
        except csv.Error as error:
            if skipped is None:
                raise KgalignError(
                    f"{origin}, line {first + 1}: a quote is not closed or not doubled ({error}). {WAY_ON}"
                ) from None
            first = following = first + 1
            skipped.append(first)


def _tab_separated(lines: list[str], file: File) -> list[Row]:
    """In a dump a quote is part of a name, as in `"Weird_Al"_Yankovic`, whereas a spreadsheet quotes whole cells.

    The spreadsheet's reading is taken if it is valid and gives evener rows, or if the file starts with a quoted cell.
    """
    numbered = enumerate((line.rstrip("\r\n") for line in lines), 1)
    plain = [(number, tuple(line.split("\t"))) for number, line in numbered if not _is_comment(line, "\t")]
    if b'"' not in file.content:
        return plain
    with suppress(KgalignError):
        quoted = list(_quoted_rows(lines, "\t", file.origin))
        if _uneven(quoted) < _uneven(plain) + lines[0].startswith('"'):
            return quoted
    return [(number, tuple(map(_unquoted, cells))) for number, cells in plain]


def _uneven(rows: list[Row]) -> int:
    counts = Counter(len(cells) for _, cells in rows if any(cells))
    return counts.total() - max(counts.values(), default=0)


def _unquoted(cell: str) -> str:
    return match[1].replace('""', '"') if '"' in cell and (match := QUOTED.fullmatch(cell)) else cell
