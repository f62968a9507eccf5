"""Writing links as TSV, CSV, owl:sameAs N-Triples, OAEI Alignment RDF or SSSOM."""

import gzip
import hashlib
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote
from xml.sax.saxutils import escape, quoteattr

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import yaml
from pyoxigraph import NamedNode

from kgalign.data.archives import split_at_file
from kgalign.errors import KgalignError
from kgalign.files import spreadsheet_safe
from kgalign.io import arrow
from kgalign.io.rdf import SAME_AS

SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://|(?:urn|mailto|tag):")
FORBIDDEN_IN_IRI = re.compile(r'[\x00-\x20<>"{}|^`\\\x7f-\x9f\[\]]|%(?![0-9A-Fa-f]{2})')
ALIGNMENT = """<?xml version="1.0" encoding="utf-8"?>
<rdf:RDF xmlns="http://knowledgeweb.semanticweb.org/heterogeneity/alignment#"
         xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<Alignment>
<xml>yes</xml>
<level>0</level>
<type>{}</type>
{}</Alignment>
</rdf:RDF>
"""
ONTOLOGY = "<onto{0}><Ontology rdf:about={1}><location>{2}</location></Ontology></onto{0}>\n"
CELL = (
    "<map><Cell><entity1 rdf:resource={}/><entity2 rdf:resource={}/><relation>=</relation>"
    '<measure rdf:datatype="http://www.w3.org/2001/XMLSchema#float">{:.4f}</measure></Cell></map>\n'
)


@dataclass(frozen=True)
class Side:
    """What an export needs to know of one of the two graphs."""

    role: str
    """`source` or `target`."""
    base: str = ""
    """Goes before identifiers that are no IRIs."""
    ontology: str = ""
    """The IRI of the graph itself."""
    location: str = ""
    """The name of its file."""

    def iri(self, identifier: str) -> str:
        """An IRI as it came in, or the base with the identifier percent-encoded after it."""
        if SCHEME.match(identifier):
            return identifier
        if not self.base:
            raise KgalignError(
                f"This format needs IRIs, and the {self.role} graph has identifiers such as '{identifier}'. "
                f"Give a base IRI to put before them with --{self.role}-base, or write .tsv or .csv."
            )
        if not SCHEME.match(self.base):
            raise KgalignError(f"The base '{self.base}' is no absolute IRI, such as https://example.org/{self.role}/.")
        return self.base + quote(identifier, safe="")


Sides = tuple[Side, Side]


def valid_iri(iri: str) -> str:
    """The IRI, with only those characters percent-encoded that a strict RDF parser would refuse.

    >>> valid_iri("http://a.org/Old Mill_(é)#C#")
    'http://a.org/Old%20Mill_(é)#C%23'
    """
    address, mark, fragment = FORBIDDEN_IN_IRI.sub(lambda match: quote(match[0], safe=""), iri).partition("#")
    tidy = address + mark + fragment.replace("#", "%23")
    scheme = SCHEME.match(iri)[0]  # type: ignore[index]
    for attempt in (iri, tidy, quote(tidy, safe="%/:?#&=@()',")):
        with suppress(ValueError):
            return NamedNode(attempt).value
    return scheme + quote(iri.removeprefix(scheme), safe="/")


def guarded(text: str) -> str:
    """The text behind a `'` if a spreadsheet would run it, or if it looks as if it had been guarded so."""
    bare = text.lstrip("'")
    return "'" + text if spreadsheet_safe(bare) != bare else text


def unguarded(text: str) -> str:
    """Undo `guarded`."""
    return text[1:] if text.startswith("'") and guarded(text) != text else text


def _separated(table: pd.DataFrame, separator: str) -> str:
    """Quotes only where a reader needs them, so that a plain split gives the identifiers nearly always."""
    needs_quotes = r'^["#]|[\t\r\n]' if separator == "\t" else r'^#|[",;|\t\r\n]'
    header = list(table.columns)
    columns = []
    for _, column in table.items():
        texts = _texts(column)
        if (is_odd := arrow.flags(pc.match_substring_regex(texts, needs_quotes))).any():
            odd = texts.filter(is_odd).to_pylist()
            quoted = pa.array(['"' + text.replace('"', '""') + '"' for text in odd], arrow.TEXT)
            texts = pc.replace_with_mask(texts, pa.array(is_odd), quoted)
            if any(re.search("[\r\n]", text) for text in odd):
                header[0] = f'"{table.columns[0]}"'  # tells our reader that the quotes are no part of the names
        columns.append(texts)
    lines = pc.binary_join_element_wise(*columns, pa.scalar(separator, arrow.TEXT))
    return "\n".join([separator.join(header), *lines.to_numpy(zero_copy_only=False), ""])


def _texts(column: pd.Series) -> pa.Array:
    """Floats have four decimals. Each distinct one is spelt once."""
    if column.dtype.kind != "f":
        return arrow.texts(column.astype(str)).combine_chunks()
    places, distinct = pd.factorize(column.round(4), use_na_sentinel=False)
    return pa.array([f"{number:.4f}" for number in distinct], arrow.TEXT).take(places)


def _tsv(table: pd.DataFrame, sides: Sides) -> str:
    return _separated(table, "\t")


def _csv(table: pd.DataFrame, sides: Sides) -> str:
    table = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        is_odd = ~table[name].astype(str).str.match(r"\w")  # no formula starts with a letter or a digit
        if is_odd.any():
            table.loc[is_odd, name] = table.loc[is_odd, name].map(guarded)
    return _separated(table, ",")


def _iris(links: pd.DataFrame, sides: Sides) -> list[tuple[str, str, float]]:
    rows = links[["source", "target", "confidence"]].to_numpy()
    return [(sides[0].iri(source), sides[1].iri(target), confidence) for source, target, confidence in rows]


def _same_as(links: pd.DataFrame, sides: Sides) -> str:
    pairs = ((valid_iri(source), valid_iri(target)) for source, target, _ in _iris(links, sides))
    return "".join(f"<{source}> <{SAME_AS}> <{target}> .\n" for source, target in pairs)


def _alignment(links: pd.DataFrame, sides: Sides) -> str:
    parts = []
    for number, side in enumerate(sides, 1):
        own = side.ontology * (sides[0].ontology != sides[1].ontology)  # a namespace that both use names neither
        about = next(iri for iri in (own, side.base, f"file:///{side.location}") if SCHEME.match(iri))
        parts.append(ONTOLOGY.format(number, quoteattr(valid_iri(about)), escape(quote(side.location, safe=" "))))
    for source, target, confidence in _iris(links, sides):
        parts.append(CELL.format(quoteattr(valid_iri(source)), quoteattr(valid_iri(target)), confidence))
    return ALIGNMENT.format("??" if links["target"].is_unique else "*?", "".join(parts))


def _sssom(links: pd.DataFrame, sides: Sides) -> str:
    prefixes: dict[str, str] = {}

    def curie(iri: str) -> str:
        # SSSOM's tools drop a CURIE with unusual characters, but take those in a prefix. Encoding would change the IRI.
        local = re.match(r"[A-Za-z0-9_.~(),%-]*", iri[::-1])[0][::-1]  # type: ignore[index]
        namespace = iri.removesuffix(local)
        return f"{prefixes.setdefault(namespace, f'ns{len(prefixes) + 1}')}:{local}"

    rows = [
        (curie(source), "owl:sameAs", curie(target), "semapv:CompositeMatching", confidence)
        for source, target, confidence in _iris(links, sides)
    ]
    columns = ["subject_id", "predicate_id", "object_id", "mapping_justification", "confidence"]
    body = _separated(pd.DataFrame(rows, columns=columns), "\t")
    fingerprint = hashlib.sha256(f"{prefixes}{body}".encode()).hexdigest()[:32]
    header = {
        "curie_map": {prefix: namespace for namespace, prefix in prefixes.items()}
        | {"owl": "http://www.w3.org/2002/07/owl#", "semapv": "https://w3id.org/semapv/vocab/"},
        "license": "https://w3id.org/sssom/license/unspecified",
        "mapping_set_id": f"https://w3id.org/sssom/mappings/{fingerprint}",
        "mapping_tool": "kgalign",
    }
    metadata = yaml.safe_dump(header, width=10**6, allow_unicode=True)
    return "".join(f"# {line}\n" for line in metadata.split("\n")[:-1]) + body


Writer = Callable[[pd.DataFrame, Sides], str]
TABLES: dict[str, Writer] = {".tsv": _tsv, ".txt": _tsv, ".csv": _csv}
LINKS: dict[str, Writer] = {
    ".sssom.tsv": _sssom,
    **TABLES,
    **dict.fromkeys((".nt", ".ttl"), _same_as),
    **dict.fromkeys((".rdf", ".xml"), _alignment),
}
"""The writer for each ending. Candidates and relations can be written as `TABLES` only."""


def writer_of(path: Path, writers: dict[str, Writer]) -> Writer:
    """The writer that the file's ending names. A name without one is TSV."""
    name = path.name.lower().removesuffix(".gz")
    if "." not in name:
        return _tsv
    if found := next((writers[ending] for ending in writers if name.endswith(ending)), None):
        return found
    raise KgalignError(f"Cannot tell a format from the ending of {path}. Valid: {', '.join(writers)}.")


def rendered(table: pd.DataFrame, path: Path, writers: dict[str, Writer], sides: Sides) -> bytes:
    """The content of the file at `path`."""
    content = writer_of(path, writers)(table, sides).encode()
    return gzip.compress(content, mtime=0) if path.suffix.lower() == ".gz" else content


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input or another output."""
    taken = [found for path in inputs for found in (_data_files(path) if path.is_dir() else split_at_file(path)[:1])]
    for path in outputs:
        for other in taken:
            if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
                raise KgalignError(f"{path} is also an input or another output. Choose another name for it.")
        nearest = next(folder for folder in path.resolve().parents if folder.exists())
        is_special = path.exists() and not path.is_file()  # a pipe or a device is written into
        if path.is_dir() or not (is_special or (nearest.is_dir() and os.access(nearest, os.W_OK))):
            raise KgalignError(f"Cannot write {path}: it is a folder, or lies where nothing can be written.")
        taken.append(path)


def _data_files(folder: Path) -> list[Path]:
    """A benchmark's own files have no ending."""
    return [path for path in folder.rglob("*") if not path.suffix]
