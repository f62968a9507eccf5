"""`kgalign.align`: two graphs in, an Alignment out."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kgalign.aligning.alignment import Alignment
from kgalign.aligning.graphs import Input, UserGraph, local_name, read_graph
from kgalign.aligning.links import LinkInput, read_links, resolve
from kgalign.aligning.posing import SIGNALS, pose
from kgalign.data.graph import Ids, no_links
from kgalign.errors import KgalignError, unknown
from kgalign.matching.scorers import ListScorer
from kgalign.methods import Method, chosen_method
from kgalign.methods.base import fit
from kgalign.methods.evidence.method import Evidence
from kgalign.parts.runtime import Runtime, resolve_device
from kgalign.progress import progress_bar, show

Names = str | Sequence[str]


def align(
    source: Input,
    target: Input,
    seeds: LinkInput | None = None,
    *,
    rejected: LinkInput | None = None,
    method: str | Method = "evidence",
    profile: str = "standard",
    settings: Mapping[str, Any] | None = None,
    signals: Names | None = None,
    min_confidence: float = 0.5,
    classes: Names = (),
    columns: Names = (),
    attributes: Names = (),
    source_attributes: Input | None = None,
    target_attributes: Input | None = None,
    source_base: str = "",
    target_base: str = "",
    encoder: str | None = None,
    device: str = "auto",
    seed: int = 0,
) -> Alignment:
    """Find the entities that two graphs share. docs/align.md describes every input and option."""
    method, device = chosen_method(method, profile, settings), resolve_device(device)
    wanted = _signals(signals, reads_text=isinstance(method, Evidence))
    if not 0 <= min_confidence <= 1:
        raise KgalignError(f"The least confidence lies between 0 and 1; got {min_confidence}.")
    options: dict[str, Any] = {"columns": _column_names(columns), "attributes": _listed(attributes)}
    graphs = (
        read_graph(source, 1, attribute_file=source_attributes, **options),
        read_graph(target, 2, attribute_file=target_attributes, **options),
    )
    _require_attributes(graphs, _listed(attributes))
    exported, bases = _exported(graphs, _listed(classes)), (source_base, target_base)
    known, refused = _links(graphs, seeds, rejected, bases)
    posed = pose(graphs, known, refused, wanted, encoder, device)

    with progress_bar("Aligning") as bar:
        runtime = Runtime(seed, device, lambda step: show(bar, step.number, step.total))
        if isinstance(method, Evidence):
            scorer = fit(method, posed.task, runtime)
        else:
            from kgalign.aligning.confidence import fit_with_confidence

            scorer = fit_with_confidence(method, posed.task, runtime)
    assert isinstance(scorer, ListScorer)
    given = (source, target, seeds, rejected, source_attributes, target_attributes)
    inputs = tuple(Path(path).expanduser().resolve() for path in given if isinstance(path, str | Path))
    return Alignment(graphs, posed, scorer, exported, min_confidence, bases, inputs, runtime.facts.get("trust", 1.0))


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _split(names: Names) -> list[str]:
    return [part.strip() for name in _listed(names) for part in name.split(",") if part.strip()]


def _signals(signals: Names | None, reads_text: bool) -> list[str]:
    wanted = _split(signals) if signals else list(SIGNALS if reads_text else SIGNALS[:1])
    for name in set(wanted) - set(SIGNALS):
        raise unknown("signal", name, SIGNALS)
    if not reads_text and wanted != ["structure"]:
        raise KgalignError("Only the method evidence uses names and values; the others use structure alone.")
    return wanted


def _column_names(columns: Names) -> list[list[str]]:
    names = _split(columns)
    if len(names) % 3:
        raise KgalignError(f"Name three columns, the head's, the relation's and the tail's; got {', '.join(names)}.")
    return [names[first : first + 3] for first in range(0, len(names), 3)]


def _require_attributes(graphs: Sequence[UserGraph], names: Sequence[str]) -> None:
    held = {name for graph in graphs for name in graph.literals["attribute"].unique()}
    for name in set(names) - held - set(map(local_name, held)):
        raise unknown("attribute", name, sorted(held.union(*(user.graph.relations for user in graphs)))[:50])


def _exported(graphs: tuple[UserGraph, UserGraph], classes: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """A graph that has none of the classes is not limited, since the other's already limits the links."""
    for name in classes:
        if not any(len(graph.members(name)) for graph in graphs):
            raise unknown(
                "class",
                name,
                [*graphs[0].classes[:20], *graphs[1].classes[:20]] or ["none: no entity has a type"],
            )
    masks = []
    for graph in graphs:
        members = [entity for name in classes for entity in graph.members(name)]
        masks.append(~graph.blank & (np.isin(np.arange(graph.graph.size), members) if members else True))
    return masks[0], masks[1]


def _links(
    graphs: tuple[UserGraph, UserGraph],
    seeds: LinkInput | None,
    rejected: LinkInput | None,
    bases: tuple[str, str],
) -> tuple[Ids, Ids]:
    known = no_links() if seeds is None else resolve(read_links(seeds, "seed"), graphs, bases, one_to_one=True)
    if rejected is None:
        return known, no_links()
    links = read_links(rejected, "rejected", negative=True)
    return known, resolve(links, graphs, bases, one_to_one=False, seeds=known)
