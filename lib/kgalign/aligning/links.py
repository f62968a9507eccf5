"""Reading links: two columns, owl:sameAs, OAEI Alignment RDF or SSSOM."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import TypeAlias
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import yaml

from kgalign.aligning import rdf
from kgalign.aligning.graphs import UserGraph, as_input, local_name
from kgalign.aligning.inputs import ending, limited, opened
from kgalign.aligning.tables import PARQUET, Columns, origin_of, read_table, text_rows
from kgalign.data.graph import Ids, distinct_rows
from kgalign.errors import KgalignError

LinkInput: TypeAlias = str | Path | pd.DataFrame | Iterable[tuple[str, str]]
PAIRS = Columns(
    {
        "source": "source subject_id source_id entity1 left left_id id1 uri1 e1 kg1 from src subject source_entity",
        "target": "target object_id target_id entity2 right right_id id2 uri2 e2 kg2 to tgt dst object target_entity",
    },
    optional=("predicate_id", "predicate_modifier", "rank"),
)
EQUIVALENCES = {"sameAs", "exactMatch", "equivalentClass", "equivalentProperty"}
REPORTED = 8  # problems in one message


@dataclass(frozen=True, eq=False)
class Links:
    origin: str
    pairs: pd.DataFrame  # source and target, indexed by their place in the file
    unit: str = "line"
    prefixes: dict[str, str] = field(default_factory=dict)  # by which its CURIEs were expanded

    def fail(self, problems: list[tuple[int, str]]) -> KgalignError:
        lines = [f"{self.origin}, {self.unit} {place}: {problem}" for place, problem in sorted(problems)[:REPORTED]]
        rest = [f"... and {len(problems) - REPORTED} more."] if len(problems) > REPORTED else []
        return KgalignError("\n".join(lines + rest))


def read_links(given: LinkInput, role: str, negative: bool = False) -> Links:
    """`negative` says that the file lists pairs that do not match, so SSSOM's negated rows count."""
    origin = origin_of(given, role)
    if not isinstance(given, str | Path | pd.DataFrame):
        given = pd.DataFrame([tuple(pair)[:2] for pair in given], columns=["source", "target"], dtype=object)
    table = as_input(given)
    if not isinstance(table, Path) or ending(table) not in rdf.FORMATS:
        frame = read_table(table, PAIRS, origin)
    elif _is_prefixed_table(table):
        frame = _prefixed_pairs(table)
    else:
        return _read_rdf_links(table)
    if "predicate_id" in frame:
        frame = frame[frame["predicate_id"].map(local_name).isin(EQUIVALENCES) | negative]
    if "predicate_modifier" in frame and not negative:
        frame = frame[frame["predicate_modifier"] == ""]
    if "rank" in frame and not negative:
        frame = frame[frame["rank"] == "1"]
    pairs = frame[["source", "target"]]
    if prefixes := _prefixes(table) if isinstance(table, Path) else {}:
        pairs = pairs.map(lambda name: _expanded(name, prefixes))
    if isinstance(table, Path) and ending(table) == ".csv":
        pairs = pairs.map(lambda name: re.sub("^'(?=[=+@-])", "", name))  # our own guard against formulas
    links = Links(origin, pairs.drop_duplicates(), "line" if isinstance(table, Path) else "row", prefixes)
    if (gaps := (links.pairs == "").any(axis=1)).any():
        raise links.fail([(line, "one end of the link is empty.") for line in gaps.index[gaps]])
    return links


def _prefixes(path: Path) -> dict[str, str]:
    """From the `curie_map` of an SSSOM header, or from `@prefix` lines."""
    if ending(path) in PARQUET:
        return {}
    with opened(path) as file:
        start = list(takewhile(lambda line: line.startswith(("#", "@prefix")) or not line.strip(), file))
    declared = dict(re.findall(r"@prefix\s+(\S*):\s*<(.*?)>", "".join(start)))
    if not any("curie_map" in line for line in start):
        return declared
    try:
        return dict(yaml.load("".join(line[1:].rstrip() + "\n" for line in start), yaml.BaseLoader)["curie_map"])
    except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
        raise KgalignError(f"{path}: the SSSOM header has no readable curie_map: {error}") from None


def _expanded(name: str, prefixes: dict[str, str]) -> str:
    prefix, colon, rest = name.partition(":")
    return prefixes[prefix] + rest if colon and prefix in prefixes else name


def _is_prefixed_table(path: Path) -> bool:
    """OAEI's instance-matching answers end in .ttl, but are two columns below some `@prefix` lines."""
    if ending(path) != ".ttl":
        return False
    with opened(path) as file:
        rows = [line.split() for line in file if line.strip() and not line.startswith(("@", "#"))]
    return bool(rows) and all(len(row) == 2 and row[1][-1] not in ".;," for row in rows)


def _prefixed_pairs(path: Path) -> pd.DataFrame:
    rows = {line: cells for line, cells in limited(text_rows(path, 2), path) if not cells[0].startswith(("@", "#"))}
    return pd.DataFrame.from_dict(rows, orient="index", columns=["source", "target"], dtype=object)


def _read_rdf_links(path: Path) -> Links:
    if rdf.FORMATS[ending(path)].name == "RDF/XML":
        root = ElementTree.fromstring(rdf.read_xml(path))
        if root.find(".//{*}Alignment") is not None or root.tag.endswith("Alignment"):
            return _read_alignment(path, root)
    frame = rdf.read_rdf(path)
    pairs = frame.loc[frame["relation"].map(local_name).isin(EQUIVALENCES), ["head", "tail"]]
    if pairs.empty and not frame.empty:
        raise KgalignError(f"{path} holds no owl:sameAs statement.")
    return Links(str(path), pairs.set_axis(["source", "target"], axis=1).drop_duplicates(), "statement")


def _read_alignment(path: Path, root: ElementTree.Element) -> Links:
    """By local names, since real files write the namespace in several ways."""
    rows = {}
    for number, cell in enumerate(root.iterfind(".//{*}Cell"), 1):
        ends = [[value for end in cell.iterfind(f"{{*}}entity{n}") for value in end.attrib.values()] for n in (1, 2)]
        if not all(ends):
            raise KgalignError(f"{path}, cell {number}: entity1 or entity2 has no rdf:resource.")
        if cell.findtext("{*}relation", "=").strip() == "=":
            rows[number] = ends[0][0], ends[1][0]
    pairs = pd.DataFrame(list(rows.values()), list(rows), ["source", "target"], dtype=object)
    return Links(str(path), pairs.drop_duplicates(), "cell")


def resolve(
    links: Links,
    graphs: tuple[UserGraph, UserGraph],
    bases: Iterable[str],
    one_to_one: bool,
    seeds: Ids | None = None,
) -> Ids:
    """The links as rows of entity numbers, or an error that names each line at fault."""
    written = links.pairs.to_numpy(dtype=object)
    lookups = [_Lookup(graph, base, links.prefixes) for graph, base in zip(graphs, bases, strict=True)]
    ids = np.stack([lookups[side].ids(written[:, side]) for side in (0, 1)], axis=1)
    exchanged = np.stack([lookups[side].ids(written[:, 1 - side]) for side in (0, 1)], axis=1)
    swapped = (ids.min(axis=1) < 0) & (exchanged.min(axis=1) >= 0)
    if links.unit == "statement":  # owl:sameAs has no direction
        ids[swapped], swapped = exchanged[swapped], swapped & False
    places, problems = links.pairs.index, []
    for row in np.flatnonzero((ids < 0).any(axis=1)):
        side = int(ids[row, 0] >= 0)
        problem = f"'{written[row, side]}' is no entity of {graphs[side].origin}."
        if swapped[row]:
            problem = (
                f"the columns are swapped: '{written[row, 0]}' is in the target graph, and the source comes first."
            )
        elif row == 0 and (ids[0] < 0).all() and links.unit == "line":
            problem += " If this is a header, name the columns source and target."
        problems.append((places[row], problem))
    if one_to_one and not problems:
        distinct = np.sort(np.unique(ids, axis=0, return_index=True)[1])
        for side in (0, 1):
            first = dict[int, int]()
            for row in distinct:
                if (earlier := first.setdefault(ids[row, side], row)) != row:
                    name = graphs[side].graph.names[ids[row, side]]
                    problems.append((places[row], f"'{name}' is linked otherwise at {links.unit} {places[earlier]}."))
    if seeds is not None:
        known = set(map(tuple, seeds.tolist()))
        problems += [
            (places[n], "this pair is a seed too.") for n, pair in enumerate(ids.tolist()) if tuple(pair) in known
        ]
    if problems:
        raise links.fail(problems)
    return distinct_rows(ids)


class _Lookup:
    """Finds an entity as it is written or, failing that, as an RDF export writes it."""

    def __init__(self, graph: UserGraph, base: str, prefixes: dict[str, str]) -> None:
        self._prefixes = prefixes
        self._numbers, self._base = {name: n for n, name in enumerate(graph.graph.names)}, base

    @cached_property
    def _by_decoded(self) -> dict[str, int]:
        return {unquote(_expanded(name, self._prefixes)): number for name, number in self._numbers.items()}

    def _id(self, name: str) -> int:
        if name in self._numbers:
            return self._numbers[name]
        plain = unquote(name.removeprefix("<").removesuffix(">").removeprefix(self._base))
        return self._numbers.get(plain, self._by_decoded.get(plain, -1))

    def ids(self, names: np.ndarray) -> Ids:
        return np.array([self._id(name) for name in names], dtype=np.int64)
