"""Statements from N-Triples, N-Quads, Turtle and RDF/XML."""

from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
from pyoxigraph import Literal, NamedNode, RdfFormat, parse

from kgalign.aligning.inputs import ending, limited, opened
from kgalign.errors import KgalignError

FORMATS = {
    ".nt": RdfFormat.N_TRIPLES,
    ".nq": RdfFormat.N_QUADS,
    ".ttl": RdfFormat.TURTLE,
    ".rdf": RdfFormat.RDF_XML,
    ".owl": RdfFormat.RDF_XML,
    ".xml": RdfFormat.RDF_XML,
}
BLANK = "_:"
SAME_AS = "http://www.w3.org/2002/07/owl#sameAs"
BASE = "file:///"  # for relative IRIs; the same wherever the file lies


def read_xml(path: Path) -> str:
    """As UTF-8, whichever encoding it declares."""
    with opened(path, text=False) as file:
        try:
            return ElementTree.canonicalize(from_file=file)
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise KgalignError(f"{path} is not well-formed XML: {error}.") from None


def read_rdf(path: Path) -> pd.DataFrame:
    """Columns head, relation, tail and literal, indexed by the statement's number. Blank nodes start with `_:`."""
    kind, blanks = FORMATS[ending(path)], dict[object, str]()

    def text(term: object) -> str:
        if isinstance(term, NamedNode | Literal):
            return term.value
        return blanks.setdefault(term, f"{BLANK}{len(blanks)}")  # the parser's own names are random

    with opened(path) as file:
        try:
            quads = parse(read_xml(path) if kind == RdfFormat.RDF_XML else file, kind, base_iri=BASE, lenient=True)
            rows = limited(
                ((text(q.subject), q.predicate.value, text(tail := q.object), type(tail) is Literal) for q in quads),
                path,
            )
        except SyntaxError as error:
            line = f", line {error.lineno}" if error.lineno else ""
            raise KgalignError(f"{path}{line}: not valid {kind.name}: {error.msg}") from None
    frame = pd.DataFrame(rows, range(1, len(rows) + 1), ["head", "relation", "tail", "literal"], dtype=object)
    return frame.astype({"literal": bool})
