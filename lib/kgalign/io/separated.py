"""Splitting text into rows of cells, at whichever separator it uses."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from kgalign.errors import KgalignError
from kgalign.io.inputs import WAY_ON, File

Row = tuple[int, tuple[str, ...]]
"""A line number and its cells. Lists would keep the garbage collector busy."""

SEPARATORS = "\t,;|"
LOOK_AHEAD = 200  # lines in which the separator and the header are looked for
LONGEST_LINE = 2**26
QUOTED = re.compile(r'\s*"((?:[^"]|"")*+)"\s*')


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
    limit = csv.field_size_limit(LONGEST_LINE)
    try:
        separator = _separator(lines, width)
        if separator == "\t":
            return _tab_separated(lines, file)
        return list(_quoted_rows(lines, separator, file.origin, skipped))
    finally:
        csv.field_size_limit(limit)  # it holds for the caller's whole process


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
