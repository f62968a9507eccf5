"""From the identifiers in a link file to the entities of two graphs."""

from collections.abc import Iterable
from functools import cached_property
from urllib.parse import unquote

import numpy as np

from kgalign.data.graph import Ids, distinct_rows
from kgalign.io.graphs import UserGraph
from kgalign.io.links import Links, expanded


def resolve(
    links: Links,
    graphs: tuple[UserGraph, UserGraph],
    bases: Iterable[str],
    single_sides: Iterable[int] = (),
    seeds: Ids | None = None,
) -> Ids:
    """The links as rows of entity numbers, or an error that names each line at fault.

    Args:
        links: As they were read.
        graphs: The source and the target.
        bases: What an export puts before each graph's identifiers.
        single_sides: The sides, 0 or 1, on which an entity may have one link only.
        seeds: Pairs that must not be among the links.
    """
    written = links.pairs.to_numpy(dtype=object)
    lookups = [_Lookup(graph, base, links.prefixes) for graph, base in zip(graphs, bases, strict=True)]
    ids = np.stack([lookups[side].ids(written[:, side]) for side in (0, 1)], axis=1)
    problems = []
    for row in np.flatnonzero((ids < 0).any(axis=1)):
        exchanged = [lookups[side].id(written[row, 1 - side]) for side in (0, 1)]
        side = int(ids[row, 0] >= 0)
        problem = f"'{written[row, side]}' is no entity of {graphs[side].origin}."
        if min(exchanged) >= 0 and links.unit == "statement":  # owl:sameAs has no direction
            ids[row] = exchanged
            continue
        if min(exchanged) >= 0:
            problem = (
                f"the columns are swapped: '{written[row, 0]}' is in the target graph, and the source comes first."
            )
        elif row == 0 and (ids[0] < 0).all() and links.unit == "line":
            problem += " If this is a header, name the columns source and target."
        problems.append((links.pairs.index[row], problem))
    problems = problems or [problem for side in single_sides for problem in _conflicts(links, ids, graphs[side], side)]
    if seeds is not None:
        known = set(map(tuple, seeds.tolist()))
        places = zip(links.pairs.index, map(tuple, ids.tolist()), strict=True)
        problems += [(place, "this pair is a seed too.") for place, pair in places if pair in known]
    if problems:
        raise links.fail(problems)
    return distinct_rows(ids)


def _conflicts(links: Links, ids: Ids, user: UserGraph, side: int) -> list[tuple[int, str]]:
    places = links.pairs.index
    first: dict[int, int] = {}
    problems = []
    for row in np.sort(np.unique(ids, axis=0, return_index=True)[1]):
        if (earlier := first.setdefault(ids[row, side], row)) != row:
            name = user.graph.names[ids[row, side]]
            problems.append((places[row], f"'{name}' is linked otherwise at {links.unit} {places[earlier]}."))
    return problems


class _Lookup:
    """Finds an entity as it is written or, failing that, as an RDF export writes it."""

    def __init__(self, graph: UserGraph, base: str, prefixes: dict[str, str]) -> None:
        self._prefixes = prefixes
        self._numbers = {name: number for number, name in enumerate(graph.graph.names)}
        self._base = base

    @cached_property
    def _by_decoded(self) -> dict[str, int]:
        return {unquote(expanded(name, self._prefixes)): number for name, number in self._numbers.items()}

    def id(self, name: str) -> int:
        if name in self._numbers:
            return self._numbers[name]
        plain = unquote(name.removeprefix("<").removesuffix(">").removeprefix(self._base))
        return self._numbers.get(plain, self._by_decoded.get(plain, -1))

    def ids(self, names: np.ndarray) -> Ids:
        return np.array([self.id(name) for name in names], dtype=np.int64)
