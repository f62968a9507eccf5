"""A user's file as bytes and a format, unpacked and within the limits."""

import bz2
import gzip
import lzma
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, Literal

import pyarrow as pa

from kgalign.data import archives
from kgalign.errors import KgalignError, unknown

MOST_ROWS = 50_000_000
MOST_DEPTH = 1_000
BLOCK = 2**24
WAY_ON = "Correct the line, or leave such lines out with --skip-bad-lines."

Applies = Literal["always", "if unnamed", "if wrong"]

TABLE = "a table"
FORMATS = {
    **dict.fromkeys(("csv", "tsv"), TABLE),
    **dict.fromkeys(("xlsx", "xlsm"), "an Excel workbook"),
    **dict.fromkeys(("parquet", "pq"), "Parquet"),
    **dict.fromkeys(("nt", "ntriples"), "N-Triples"),
    **dict.fromkeys(("nq", "nquads"), "N-Quads"),
    **dict.fromkeys(("ttl", "turtle"), "Turtle"),
    "trig": "TriG",
    "n3": "N3",
    **dict.fromkeys(("rdf", "owl", "xml", "rdfs", "rdfxml"), "RDF/XML"),
    **dict.fromkeys(("jsonld", "json"), "JSON-LD"),
}
"""The format that each file ending, or value of `--format`, names."""
TURTLE_FAMILY = ("N-Triples", "N-Quads", "Turtle", "TriG", "N3")
ROW_A_LINE = (TABLE, "N-Triples", "N-Quads")

UNPACKERS: dict[str, Callable[[Any], IO[bytes] | Any]] = {
    "gz": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "zst": lambda file: pa.input_stream(file, compression="zstd"),
}

SIGNATURES: list[tuple[bytes, str, str | None]] = [
    (rb"\x1f\x8b", "compressed with gzip", "gz"),
    (rb"BZh\d1AY", "compressed with bzip2", "bz2"),
    (rb"\xfd7zXZ", "compressed with xz", "xz"),
    (rb"\x28\xb5\x2f\xfd", "compressed with Zstandard", "zst"),
    (rb"PK\x03\x04", "an Excel workbook or a zip archive", "xlsx"),
    (rb"PAR1\x15", "Parquet", "parquet"),
    (rb"7z\xbc\xaf", "a 7-Zip archive. Unpack it first", None),
    (rb"\xd0\xcf\x11\xe0", "an old or encrypted Excel workbook. Save it as .xlsx or .csv", None),
    (rb"%PDF-", "a PDF document", None),
    (rb"version https://git-lfs", "a Git LFS pointer. Fetch the file with `git lfs pull`", None),
    (rb"(?i:<!doctype html|<html[\s>])", "an HTML web page. Download the raw file", None),
    (rb"(?:<\?xml[^>]*>\s*)?<Ontology\s", "OWL/XML. Save the ontology as RDF/XML or Turtle", None),
    (rb"Prefix\(|Prefix: |format-version: ", "OWL or OBO text that is not RDF. Save it as RDF/XML or Turtle", None),
    (rb"<\?xml\s|<(?:\w+:)?RDF\s", "RDF/XML", "rdf"),
    (rb"@prefix\s|@base\s|PREFIX\s+\S*:\s*<", "Turtle", "ttl"),
    (rb"(?:<\S+>|_:\S+) <\S+> \S[^\n]*\.\s", "N-Triples", "nt"),
    (rb'(?:\[\s*)?\{\s*"[^"\n]*"\s*:', "JSON", "jsonld"),
]
"""How a file's content starts, what it then is, and the ending that would say so. They serve the messages."""


@dataclass(frozen=True, eq=False)
class File:
    """The unpacked content of a user's file."""

    origin: str
    """Its path as the user gave it, for messages."""
    format: str
    """A value of `FORMATS`."""
    content: bytes
    part: str = ""
    """What the path names inside the file: a workbook's sheet."""

    def text(self) -> str:
        """The content as UTF-8 text."""
        try:
            return self.content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise KgalignError(f"{self.origin}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None


def read_file(path: Path, named_format: str | None = None, applies: Applies = "if wrong") -> File:
    """Read a file in the format that its ending names. Without such an ending it is a table.

    Args:
        path: A file, an archive of one file, or a path into an archive or a workbook.
        named_format: An ending such as `ttl` or `nt.gz`, to take in place of the file's own.
        applies: When to take it. `if unnamed` is also when the file's own ending is wrong.
    """
    place, part = archives.split_at_file(_only_member(path))
    kind, packing = _meaning(place.name)
    named_kind, named_packing = _meaning(f".{named_format or ''}")
    if named_format and not (named_kind or named_packing):
        raise unknown("format", named_format, FORMATS)
    if applies == "always" or (applies == "if unnamed" and not kind):
        kind = named_kind or kind
        packing = packing or named_packing
    kind = kind or TABLE
    content = _content(place, packing, kind, path)
    problem = _contradiction(content, kind)
    if problem and named_format and applies != "always":
        return read_file(path, named_format, "always")
    if problem:
        raise KgalignError(f"{path} was to be read as {kind}, but it is {problem}.")
    if part and kind != FORMATS["xlsx"]:
        raise KgalignError(f"Cannot read {path}: {place} is a file, and no folder.")
    return File(str(path), kind, content, part)


def is_bundle(path: Path) -> bool:
    """Whether the path is a folder, or an archive that holds a benchmark rather than one file."""
    place = archives.unpacked(path)
    return place.is_dir() and (place == path or any(not file.suffix for file in archives.members(place)[1:]))


def require_few_enough(rows: int, origin: object) -> None:
    """Refuse more than `MOST_ROWS` rows or statements."""
    if rows > MOST_ROWS:
        raise KgalignError(f"{origin} has more than {MOST_ROWS:,} rows, which is the limit.")


def require_shallow_enough(depth: int, origin: object) -> None:
    """Refuse nesting past `MOST_DEPTH`, on which parsers crash or crawl."""
    if depth > MOST_DEPTH:
        raise KgalignError(f"{origin} is nested more than {MOST_DEPTH:,} levels deep, which is the limit.")


def _meaning(name: str) -> tuple[str | None, str | None]:
    """The format and the compression that the endings of a name state."""
    endings = name.lower().replace("-", "").replace("/", "").split(".")[1:]
    packing = endings.pop() if endings and endings[-1] in UNPACKERS else None
    return FORMATS.get(endings[-1]) if endings else None, packing


def _only_member(path: Path) -> Path:
    place = archives.unpacked(path)
    if place == path or not place.is_dir():
        return place
    files = archives.members(place)
    if len(files) != 1:
        advice = f" Name one, as in {path / files[0].relative_to(place)}." if files else ""
        raise KgalignError(f"{path} holds {len(files)} files: {archives.listing(files, place)}.{advice}")
    return files[0]


def _content(place: Path, packing: str | None, kind: str, origin: Path) -> bytes:
    """A large file waits on the disk until it has been measured, so that a refusal needs little memory."""
    try:
        packed = place.stat().st_size if place.is_file() else archives.MOST_BYTES  # a pipe has no size
        archives.require_small_enough(packed, packed, origin)
        with place.open("rb") as file, SpooledTemporaryFile(16 * BLOCK) as copy:
            stream = UNPACKERS[packing](file) if packing else file
            lines = 0
            while block := stream.read(BLOCK):
                copy.write(block)
                lines += block.count(b"\n") if kind in ROW_A_LINE else 0
                archives.require_small_enough(copy.tell(), packed, origin)
                require_few_enough(lines, origin)
            copy.seek(0)
            return copy.read()
    except archives.DAMAGED as error:
        cause = getattr(error, "strerror", None) or f"it is damaged, or is no .{packing} file ({error})"
        raise KgalignError(f"Cannot read {origin}: {cause}.") from None


def _contradiction(content: bytes, kind: str) -> str | None:
    """What the content is, and what to do, if it plainly is not of this format."""
    start = re.sub(rb"\A(?:\xef\xbb\xbf)?(?:\s|#[^\n]*\n)*+", b"", content[: 2**16])
    for signature, what, ending in SIGNATURES:
        if not re.match(signature, start):
            continue
        if ending is None:
            return what
        seems = FORMATS.get(ending)
        if seems == kind or (seems in TURTLE_FAMILY and kind in TURTLE_FAMILY[2 * (seems == "Turtle") :]):
            return None
        if seems == "N-Triples" and kind == TABLE and b"\t" in start.partition(b"\n")[0]:
            return None
        spelt = ending if seems else f"{next(e for e, name in FORMATS.items() if name == kind)}.{ending}"
        return f"{what}. Let its name end in .{spelt}, or give --format {spelt}"
    return None
