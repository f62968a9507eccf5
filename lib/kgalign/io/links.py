"""Reading links: a table of pairs, owl:sameAs, OAEI Alignment RDF or SSSOM."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias
from xml.etree import ElementTree

import pandas as pd
import yaml

from kgalign.errors import KgalignError
from kgalign.io import inputs, rdf, verdicts
from kgalign.io.export import unguarded
from kgalign.io.graphs import as_input, local_name, origin_of
from kgalign.io.inputs import File
from kgalign.io.tables import Table, read_table

LinkInput: TypeAlias = str | Path | pd.DataFrame | Iterable[tuple[str, str]]
_ID = "(id|ent|entity|uri|iri)"
PAIRS = {
    "source": f"source subjectid (source|src|left|ltable|l){_ID} "
    f"(unique)?{_ID}(1|a|l|left) (e|kg)1 left from src subject",
    "target": f"target objectid (target|tgt|right|rtable|r){_ID} "
    f"(unique)?{_ID}(2|b|r|right) (e|kg)2 right to tgt dst object",
}
"""The usual names of the two columns, as patterns of their `plain_name`s."""
ENDS = list(PAIRS)
EQUIVALENCES = {"sameAs", "exactMatch", "equivalentClass", "equivalentProperty"}
NO_TERM = ("sssom:NoTermFound", "https://w3id.org/sssom/NoTermFound")
REPORTED = 8  # problems in one message


@dataclass(frozen=True, eq=False)
class Links:
    """Pairs of identifiers, as a file gives them."""

    origin: str
    pairs: pd.DataFrame
    """Columns source and target, indexed by their place in the file."""
    unit: str = "line"
    """What that place counts."""
    prefixes: dict[str, str] = field(default_factory=dict)
    """By which its CURIEs were expanded."""
    unmatched: tuple[frozenset[str], frozenset[str]] = (frozenset(), frozenset())
    """The sources and the targets that it says have no counterpart."""

    def fail(self, problems: list[tuple[int, str]]) -> KgalignError:
        """The error that lists problems, each with its place."""
        lines = [f"{self.origin}, {self.unit} {place}: {problem}" for place, problem in sorted(problems)[:REPORTED]]
        rest = [f"... and {len(problems) - REPORTED} more."] if len(problems) > REPORTED else []
        return KgalignError("\n".join(lines + rest))


def read_links(
    given: LinkInput,
    role: str,
    negative: bool = False,
    named_format: str | None = None,
    skipped: list[int] | None = None,
    needs_verdicts: bool = False,
) -> Links:
    """The pairs that a file, a DataFrame or a list states to be matches.

    >>> table = pd.DataFrame({"source": ["a", "b"], "target": ["x", "y"], "label": [1, 0]})
    >>> read_links(table, "seed").pairs.to_numpy().tolist()
    [['a', 'x']]

    Args:
        given: The links.
        role: What messages call a DataFrame.
        negative: Whether the pairs that do not match are wanted instead.
        named_format: For a file that is not what its ending says.
        skipped: If given, bad lines are left out, and their numbers are added here.
        needs_verdicts: Whether the file must be a table with a column `decision`.
    """
    origin = origin_of(given, role)
    if not isinstance(given, str | Path | pd.DataFrame):
        given = pd.DataFrame([tuple(pair)[:2] for pair in given], columns=ENDS, dtype=object)
    given = as_input(given)
    if isinstance(given, pd.DataFrame):
        return _checked(Links(origin, _pairs(Table.of_frame(given, origin), negative), "row"))
    file = inputs.read_file(given, named_format)
    if _is_prefixed_table(file):
        content = re.sub(rb"(?m)^@", b"# @", file.content)
        file = replace(file, format=inputs.TABLE, content=content)
    if file.format in rdf.PARSERS and not needs_verdicts:
        return _read_rdf_links(file, skipped)
    table = read_table(file, 2, skipped)
    if needs_verdicts and len(table.cells) and not table.find(PAIRS | {"decision": "decision"}):
        raise KgalignError(f"{origin} is no file of decisions: it needs the columns source, target and decision.")
    pairs = _pairs(table, negative)
    if prefixes := _prefixes(file, given):
        pairs = pairs.map(lambda name: expanded(name, prefixes))
    if given.name.lower().removesuffix(".gz").endswith(".csv"):
        pairs = pairs.map(unguarded)
    return _checked(Links(origin, pairs, "line", prefixes))


def expanded(name: str, prefixes: dict[str, str]) -> str:
    """A CURIE as an IRI, if its prefix is known."""
    prefix, colon, rest = name.partition(":")
    return prefixes[prefix] + rest if colon and prefix in prefixes else name


def _checked(links: Links) -> Links:
    pairs = links.pairs.drop_duplicates()
    if (gaps := (pairs == "").any(axis=1)).any():
        raise links.fail([(line, "one end of the link is empty.") for line in gaps.index[gaps]])
    is_none = pairs.isin(NO_TERM)
    unmatched = frozenset(pairs["source"][is_none["target"]]), frozenset(pairs["target"][is_none["source"]])
    return replace(links, pairs=pairs[~is_none.any(axis=1)], unmatched=unmatched)


def _pairs(table: Table, negative: bool) -> pd.DataFrame:
    """Without a known header, the entities are the first two columns that hold neither relations nor row numbers."""
    if table.cells.empty:
        return pd.DataFrame(columns=ENDS, dtype=str)
    if found := table.find(PAIRS):
        header: int | None = found[0]
        places = list(found[1].values())
    else:
        header = table.guessed_header()
        if header is not None and not (table.is_labelled or table.stands_out(header)):
            header = None
        places = _entity_columns(table, header)
    rows = table.body(header, max(places) + 1, None if header is not None else table.width)
    names = table.cells.iloc[header] if header is not None else pd.Series("", table.cells.columns)
    others = rows.drop(columns=places).rename(columns=names)
    if header is not None:
        others = others.drop(columns="", errors="ignore")  # a DataFrame's index
    return rows.loc[verdicts.stated(others, table.origin, negative), places].set_axis(ENDS, axis=1)


def _entity_columns(table: Table, header: int | None) -> list[int]:
    rows = table.cells.iloc[0 if header is None else header + 1 :, : table.width]
    places = list(range(table.width))
    if len(places) > 2 and header is not None and not table.first_rows[header][0]:
        places.pop(0)  # a DataFrame's index
    if len(places) > 2 and verdicts.is_relation_column(rows[places[1]]):
        places.pop(1)
    texts = [place for place in places[2:] if not rows[place].str.fullmatch(r"[-+\d.,eE]*").all()]
    if len(places) < 2 or any(rows[place].nunique() > min(10, len(rows) / 2 + 1) for place in texts):
        raise KgalignError(
            f"Cannot tell which two columns of {table.origin} hold the links: its first row is {table.row_text()}. "
            "Give it a header that names them source and target."
        )
    return places[:2]


def _prefixes(file: File, path: Path) -> dict[str, str]:
    """From `@prefix` lines, or from the `curie_map` of SSSOM's metadata, in the file or beside it."""
    if file.format != inputs.TABLE:
        return {}
    # A spreadsheet pads the comment lines with separators.
    comments = re.match(r"(?:#.*\n|[ \t\r]*\n)*+", re.sub(r"\r\n?", "\n", file.text()))[0]  # type: ignore[index]
    padding = re.match(r".*?([\t,;]?)\r?$|", comments, re.MULTILINE)[1] or "\t"  # type: ignore[index]
    metadata = re.sub(rf"(?m)^#|{padding}*\r?$", "", comments)
    stem = re.sub(r"(?i)\.[tc]sv(\.\w+)?$", "", str(path))
    beside = [Path(stem + ending) for ending in (".yml", ".yaml") if Path(stem + ending).is_file()]
    if "curie_map" not in metadata and beside:
        path = beside[0]
        metadata = inputs.read_file(path).text()
    if "curie_map" not in metadata:
        return dict(re.findall(r"@prefix\s+(\S*):\s*<(.*?)>", comments))
    try:
        return {prefix: "" + iri for prefix, iri in yaml.load(metadata, yaml.BaseLoader)["curie_map"].items()}
    except (yaml.YAMLError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise KgalignError(f"{path}: the SSSOM metadata has no readable curie_map: {error}") from None


def _is_prefixed_table(file: File) -> bool:
    """OAEI's instance-matching answers end in .ttl, but are two columns below some `@prefix` lines."""
    if file.format != "Turtle":
        return False
    rows = [line.split() for line in file.content.splitlines() if line.strip() and not line.startswith((b"@", b"#"))]
    return bool(rows) and all(len(row) == 2 and row[1][-1] not in b".;," for row in rows)


def _read_rdf_links(file: File, skipped: list[int] | None) -> Links:
    if file.format == "RDF/XML":
        try:
            root = ElementTree.fromstring(rdf.plain_xml(file))
        except ElementTree.ParseError as error:
            raise KgalignError(f"{file.origin} is not well-formed XML: {error}.") from None
        if root.find(".//{*}Alignment") is not None or root.tag.endswith("Alignment"):
            return _read_alignment(file.origin, root)
    frame = rdf.read_rdf(file, skipped)
    pairs = frame.loc[frame["relation"].map(local_name).isin(EQUIVALENCES), ["head", "tail"]]
    if pairs.empty and not frame.empty:
        raise KgalignError(f"{file.origin} holds no owl:sameAs statement.")
    return _checked(Links(file.origin, pairs.set_axis(ENDS, axis=1), "statement"))


def _read_alignment(origin: str, root: ElementTree.Element) -> Links:
    """By local names, since real files write the namespace in several ways."""
    rows = {}
    for number, cell in enumerate(root.iterfind(".//{*}Cell"), 1):
        ends = [[value for end in cell.iterfind(f"{{*}}entity{n}") for value in end.attrib.values()] for n in (1, 2)]
        if not all(ends):
            raise KgalignError(f"{origin}, cell {number}: entity1 or entity2 has no rdf:resource.")
        if re.fullmatch(f"{verdicts.EQUIVALENT}|.*equivrelation", cell.findtext("{*}relation", "=").strip().lower()):
            rows[number] = ends[0][0], ends[1][0]
    return _checked(Links(origin, pd.DataFrame(list(rows.values()), list(rows), ENDS, dtype=object), "cell"))
