"""Statements from the RDF formats: N-Triples, N-Quads, Turtle, TriG, N3, RDF/XML and JSON-LD."""

import io
import re
import xml.sax
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from xml.sax.saxutils import XMLGenerator

import numpy as np
import pandas as pd
from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, parse

from kgalign.errors import KgalignError
from kgalign.io import inputs
from kgalign.io.inputs import File

PARSERS = {
    "N-Triples": RdfFormat.N_TRIPLES,
    "N-Quads": RdfFormat.N_QUADS,
    "Turtle": RdfFormat.TURTLE,
    "TriG": RdfFormat.TRIG,
    "N3": RdfFormat.N3,
    "RDF/XML": RdfFormat.RDF_XML,
    "JSON-LD": RdfFormat.JSON_LD,
}
BLANK = "_:"
SAME_AS = "http://www.w3.org/2002/07/owl#sameAs"
BASE = "file:///"  # for relative IRIs; the same wherever the file lies

# Strings, IRIs, comments and escapes, in which a bracket opens nothing. Each may lack its end, or a damaged file
# would make the search quadratic.
_LONG_STRING = rb"Q{3}(?:[^Q\\]|\\.|Q(?!QQ))*+(?:Q{3})?"
_STRING = rb"Q(?:[^Q\\\n]++|\\.)*+Q?"
_STRINGS = [pattern.replace(b"Q", quote) for pattern in (_LONG_STRING, _STRING) for quote in (b'"', b"'")]
INERT = re.compile(b"|".join([rb"(<<|>>)", *_STRINGS, rb"<[^<>\n]*+>?", rb"#[^\n]*+", rb"\\.", rb">"]), re.DOTALL)


def read_rdf(file: File, skipped: list[int] | None = None) -> pd.DataFrame:
    """Columns head, relation, tail and literal, indexed by the statement's number. Blank nodes start with `_:`.

    Args:
        file: In one of the formats of `PARSERS`.
        skipped: If given, a bad statement is left out, and its line is added here.
    """
    blanks: dict[object, str] = {}

    def text(term: object) -> str:
        if isinstance(term, NamedNode | Literal):
            return term.value
        return blanks.setdefault(term, f"{BLANK}{len(blanks)}")  # the parser's own names are random

    rows = []
    for quad in _quads(file, skipped):
        tail = quad.object
        rows.append((text(quad.subject), text(quad.predicate), text(tail), type(tail) is Literal))
        if len(rows) > inputs.MOST_ROWS:
            inputs.require_few_enough(len(rows), file.origin)
    frame = pd.DataFrame(rows, range(1, len(rows) + 1), ["head", "relation", "tail", "literal"], dtype=object)
    return frame.astype({"literal": bool})


def _quads(file: File, skipped: list[int] | None) -> Iterator[Quad]:
    """After a bad line the parser starts afresh on the next, or an open quote would swallow good lines."""
    stream = io.BytesIO(_checked(file))
    prefixes: dict[str, str] = {}
    base = BASE
    lines_before = 0
    while True:
        start = stream.tell()
        declarations = "".join(f"@prefix {name}: <{iri}> . " for name, iri in prefixes.items()).encode()
        quads = parse(_Joined(declarations, stream), PARSERS[file.format], base_iri=base, lenient=True)  # type: ignore[arg-type]
        try:
            yield from quads
            return
        except SyntaxError as error:
            if skipped is None or file.format not in inputs.TURTLE_FAMILY:
                raise _refusal(file, error) from None
            prefixes = quads.prefixes
            base = quads.base_iri or BASE
            stream.seek(start)
            for _ in range(error.lineno or 1):
                stream.readline()
                lines_before += 1
            skipped.append(lines_before)


@dataclass
class _Joined:
    """A stream with some bytes before it."""

    first: bytes
    rest: io.BytesIO

    def read(self, size: int) -> bytes:
        taken, self.first = self.first[:size], self.first[size:]
        return taken or self.rest.read(size)


def plain_xml(file: File) -> bytes:
    """The XML in UTF-8, whichever encoding it declares, with its entities expanded."""
    copy = io.StringIO()
    try:
        xml.sax.parseString(file.content, _ShallowCopier(copy, file.origin))
    except xml.sax.SAXParseException as error:
        place = f"{file.origin}, line {error.getLineNumber()}"
        raise KgalignError(f"{place}: not well-formed XML: {error.getMessage()}.") from None
    except (LookupError, ValueError) as error:
        raise KgalignError(f"{file.origin}: {error}. Save the file as UTF-8.") from None
    return copy.getvalue().encode()


class _ShallowCopier(XMLGenerator):
    def __init__(self, copy: io.StringIO, origin: str) -> None:
        super().__init__(copy, "utf-8")
        self.origin = origin
        self.depth = 0

    def startElement(self, name: str, attrs: Any) -> None:
        self.depth += 1
        inputs.require_shallow_enough(self.depth, self.origin)
        super().startElement(name, attrs)

    def endElement(self, name: str) -> None:
        self.depth -= 1
        super().endElement(name)


def _checked(file: File) -> bytes:
    """The content, once it is known to be safe to parse."""
    if file.format == "RDF/XML":
        return plain_xml(file)
    content = file.content.removeprefix(BOM_UTF8)
    if b"\0" in content[:100]:
        raise KgalignError(f"{file.origin} is not UTF-8 text. Save the file as UTF-8.")
    if file.format not in inputs.ROW_A_LINE or b"<<" in content:
        inputs.require_shallow_enough(_depth(content), file.origin)
    return content


def _depth(content: bytes) -> int:
    """How deep the brackets of Turtle or JSON nest. `<<(` counts as one level."""
    bare = INERT.sub(rb"\1", content).replace(b"<<(", b"(").replace(b")>>", b")")
    bare = bare.replace(b"<<", b"(").replace(b">>", b")")
    brackets = np.frombuffer(bare.translate(None, bytes(set(range(256)) - set(b"([{)]}"))), np.uint8)
    levels = np.cumsum(np.where(np.isin(brackets, list(b"([{")), 1, -1))
    # From the lowest level so far, or stray closing brackets would hide what follows them.
    return int((levels - np.minimum.accumulate(levels).clip(max=0)).max(initial=0))


def _refusal(file: File, error: SyntaxError) -> KgalignError:
    if "LoadDocumentCallback" in error.msg:
        return KgalignError(
            f"{file.origin} has a remote JSON-LD context, and those are never fetched. "
            "Put the context's content in place of its address."
        )
    line = f", line {error.lineno}" if error.lineno else ""
    cause = re.sub(r"^Parser error [^:]*: ", "", error.msg).rstrip(".")[:300]
    advice = f" {inputs.WAY_ON}" if file.format in inputs.TURTLE_FAMILY else ""
    return KgalignError(f"{file.origin}{line}: not valid {file.format}: {cause}.{advice}")
