"""Writing links as TSV, CSV, owl:sameAs N-Triples, OAEI Alignment RDF or SSSOM."""

import gzip
import hashlib
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote
from xml.sax.saxutils import quoteattr

import pandas as pd
import yaml

from kgalign.aligning.rdf import SAME_AS
from kgalign.errors import KgalignError
from kgalign.files import spreadsheet_safe

SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://|(?:urn|mailto|tag):")
FORBIDDEN_IN_IRI = re.compile(r'[\x00-\x20<>"{}|^`\\\x7f-\x9f\[\]]|%(?![0-9A-Fa-f]{2})')
NEEDS_QUOTES = re.compile(r'^"|[\t\r\n]')
ALIGNMENT = """<?xml version="1.0" encoding="utf-8"?>
<rdf:RDF xmlns="http://knowledgeweb.semanticweb.org/heterogeneity/alignment#"
         xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<Alignment>
<xml>yes</xml>
<level>0</level>
<type>??</type>
{}</Alignment>
</rdf:RDF>
"""
CELL = (
    "<map><Cell><entity1 rdf:resource={}/><entity2 rdf:resource={}/><relation>=</relation>"
    '<measure rdf:datatype="http://www.w3.org/2001/XMLSchema#float">{:.4f}</measure></Cell></map>\n'
)


def as_iri(identifier: str, base: str, side: str) -> str:
    if SCHEME.match(identifier):
        return FORBIDDEN_IN_IRI.sub(lambda match: quote(match[0], safe=""), identifier)
    if not base:
        raise KgalignError(
            f"This format needs IRIs, and the {side} graph has identifiers such as '{identifier}'. "
            f"Give a base IRI to put before them with --{side}-base, or write .tsv or .csv."
        )
    if not SCHEME.match(base):
        raise KgalignError(f"The base '{base}' is no absolute IRI, such as https://example.org/{side}/.")
    return as_iri(base, "", side) + quote(identifier, safe="")


def _tsv(table: pd.DataFrame) -> str:
    lines = map("\t".join, zip(*(_cells(table[name]) for name in table), strict=True))
    return "\n".join(["\t".join(table.columns), *lines, ""])


def _cells(column: pd.Series) -> list[str]:
    texts = list(map("{:.4f}".format if column.dtype.kind == "f" else str, column.tolist()))
    # Quotes only where a reader could not do without them, so that a plain split at tabs gives the identifiers.
    quoted = {text: '"' + text.replace('"', '""') + '"' for text in set(texts) if NEEDS_QUOTES.search(text)}
    return [quoted.get(text, text) for text in texts] if quoted else texts


def _csv(table: pd.DataFrame) -> str:
    safe = table.map(lambda value: spreadsheet_safe(value) if isinstance(value, str) else value)
    return safe.to_csv(index=False, float_format="%.4f", lineterminator="\n")


def _same_as(links: pd.DataFrame) -> str:
    return "".join(f"<{link.source}> <{SAME_AS}> <{link.target}> .\n" for link in links.itertuples())


def _alignment(links: pd.DataFrame) -> str:
    cells = (CELL.format(quoteattr(s), quoteattr(t), c) for s, t, c in links[["source", "target", "confidence"]].values)
    return ALIGNMENT.format("".join(cells))


def _sssom(links: pd.DataFrame) -> str:
    prefixes: dict[str, str] = {}

    def curie(iri: str) -> str:
        namespace, local = re.fullmatch(r"(.*[/#:])(.+)", iri).groups()  # type: ignore[union-attr]
        return f"{prefixes.setdefault(namespace, f'ns{len(prefixes) + 1}')}:{quote(local, safe='%')}"

    columns = {
        "subject_id": links["source"].map(curie),
        "predicate_id": "owl:sameAs",
        "object_id": links["target"].map(curie),
    }
    columns |= {"mapping_justification": "semapv:CompositeMatching", "confidence": links["confidence"]}
    body = _tsv(pd.DataFrame(columns))
    header = {
        "curie_map": {prefix: namespace for namespace, prefix in prefixes.items()}
        | {"owl": "http://www.w3.org/2002/07/owl#", "semapv": "https://w3id.org/semapv/vocab/"},
        "license": "https://w3id.org/sssom/license/unspecified",
        "mapping_set_id": f"https://w3id.org/sssom/mappings/{hashlib.sha256(body.encode()).hexdigest()[:32]}",
        "mapping_tool": "kgalign",
    }
    return "".join(f"# {line}\n" for line in yaml.safe_dump(header, width=10**6).splitlines()) + body


@dataclass(frozen=True)
class Format:
    render: Callable[[pd.DataFrame], str]
    needs_iris: bool = False


TABLES = {".tsv": Format(_tsv), ".txt": Format(_tsv), ".csv": Format(_csv)}
LINKS = {
    ".sssom.tsv": Format(_sssom, True),
    **TABLES,
    **dict.fromkeys((".nt", ".ttl"), Format(_same_as, True)),
    **dict.fromkeys((".rdf", ".xml"), Format(_alignment, True)),
}


def format_of(path: Path, formats: dict[str, Format]) -> Format:
    """By the file's ending; a name without one is TSV."""
    name = path.name.lower().removesuffix(".gz")
    if "." not in name:
        return TABLES[".tsv"]
    if found := next((formats[ending] for ending in formats if name.endswith(ending)), None):
        return found
    raise KgalignError(f"Cannot tell a format from the ending of {path}. Valid: {', '.join(formats)}.")


def rendered(table: pd.DataFrame, path: Path, formats: dict[str, Format], bases: tuple[str, str]) -> bytes:
    kind = format_of(path, formats)
    if kind.needs_iris:
        sides = zip(("source", "target"), bases, strict=True)
        table = table.assign(**{side: [as_iri(name, base, side) for name in table[side]] for side, base in sides})
    content = kind.render(table).encode()
    return gzip.compress(content, mtime=0) if path.suffix.lower() == ".gz" else content


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input or another output."""
    taken = [found for path in inputs for found in (_data_files(path) if path.is_dir() else [path])]
    for path in outputs:
        for other in taken:
            if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
                raise KgalignError(f"{path} is also an input or another output. Choose another name for it.")
        nearest = next(folder for folder in path.resolve().parents if folder.exists())
        if path.is_dir() or not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise KgalignError(f"Cannot write {path}: it is a folder, or lies where nothing can be written.")
        taken.append(path)


def _data_files(folder: Path) -> list[Path]:
    """A benchmark's own files have no ending."""
    return [path for path in folder.rglob("*") if not path.suffix]
