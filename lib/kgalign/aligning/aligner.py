"""`kgalign.align`: two graphs in, an Alignment out."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from kgalign.aligning.alignment import Alignment
from kgalign.aligning.decisions import Decisions
from kgalign.aligning.options import Options
from kgalign.aligning.problem import problem_of
from kgalign.aligning.solving import solve
from kgalign.aligning.stages import Stages
from kgalign.data.graph import Ids, among, distinct_rows, no_links
from kgalign.errors import KgalignError, unknown
from kgalign.host import in_parallel
from kgalign.io import export
from kgalign.io.graphs import Input, UserGraph, local_name, read_graph
from kgalign.io.links import LinkInput, read_links
from kgalign.io.resolving import resolve
from kgalign.io.shapes import ROW_NUMBER
from kgalign.io.tables import plain_name
from kgalign.methods import chosen_method
from kgalign.methods.base import Method
from kgalign.methods.devices import device_kind, resolve_device
from kgalign.methods.runtime import Runtime
from kgalign.progress import progress_bar

Graphs = tuple[UserGraph, UserGraph]


def align(
    source: Input,
    target: Input,
    seeds: LinkInput | None = None,
    *,
    rejected: LinkInput | None = None,
    decisions: str | Path | None = None,
    source_attributes: Input | None = None,
    target_attributes: Input | None = None,
    method: str | Method = "evidence",
    profile: str = "standard",
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Alignment:
    """Find the entities that two graphs, ontologies or tables share.

    >>> import pandas as pd
    >>> source = pd.DataFrame({"id": ["a", "b"], "name": ["Ada Lovelace", "Alan Turing"]})
    >>> target = pd.DataFrame({"key": ["x", "y"], "name": ["Alan Turing", "Grace Hopper"]})
    >>> align(source, target).links[["source", "target"]].to_numpy().tolist()
    [['b', 'x']]

    Args:
        source: A file, a DataFrame, or a benchmark's folder or archive.
        target: The other graph. For a benchmark, it is the same folder again.
        seeds: Links that are known, as a file, a DataFrame or a list of pairs.
        rejected: Pairs that are known not to match.
        decisions: The file in which `review` keeps its decisions. Accepted pairs are seeds, and the others rejected.
        source_attributes: Attribute triples of the source, or a list of the relations that lead to literals.
        target_attributes: The same for the target.
        method: A name from `METHODS`, or a Method object. All but `evidence` use structure alone, and need seeds.
        profile: A name from `PROFILES`.
        settings: Changes to the method's settings.
    """
    # Loading `evidence` takes long, and it may not be needed. Any other choice is checked before the work starts.
    configured = cache(lambda: chosen_method(method, profile, settings))
    is_plain = method == "evidence" and profile == "standard" and not settings
    is_evidence = is_plain or getattr(configured(), "name", "") == "evidence"
    chosen = _checked(Options(**options), is_evidence)
    with progress_bar("Reading") as bar:
        stage = Stages(bar)
        attribute_files = source_attributes, target_attributes
        first, second = in_parallel(partial(_read, options=chosen), (source, target), (1, 2), attribute_files)
        graphs = first, second
        _require_names(graphs, chosen)
        exported = _exported(graphs, chosen.classes)
        decided = None if decisions is None else Decisions(Path(decisions).expanduser().resolve())
        skipped: list[int] = []
        given, known, refused = _links(graphs, seeds, rejected, decided, chosen, skipped)

        stage("Finding candidates")
        runtime = Runtime(chosen.seed, "cpu", lambda step: stage("Following the edges", step.number / step.total))
        problem = problem_of(graphs, known, refused, chosen)
        if is_evidence:
            solution = solve(problem, configured, runtime, stage)
            pairs = solution.pairs
            confidence = solution.confidence
        else:
            from kgalign.aligning.held_out import fit_with_confidence

            scorer = fit_with_confidence(
                configured(), problem.task, replace(runtime, device=resolve_device(chosen.device))
            )
            is_allowed = problem.allowed(scorer.pairs)
            solution = None
            pairs = scorer.pairs[is_allowed]
            confidence = scorer.scores[is_allowed]
    paths = (source, target, seeds, rejected, decisions, source_attributes, target_attributes)
    inputs = tuple(Path(path).expanduser().resolve() for path in paths if isinstance(path, str | Path))
    return Alignment(problem, pairs, confidence, solution, exported, inputs, given, decided, len(skipped))


align.__doc__ = f"{inspect.getdoc(align)}\n\n{Options.described('Keyword Args')}"


def _checked(options: Options, is_evidence: bool) -> Options:
    if device_kind(options.device) == "cuda":
        resolve_device(options.device)
    if is_evidence:
        return options
    if set(options.signals) - {"structure"}:
        raise KgalignError("Only the method evidence uses names and values; the others use structure alone.")
    return options.changed(signals="structure")


def _read(given: Input, side: int, attribute_file: Input | None, options: Options) -> UserGraph:
    return read_graph(
        given,
        side,
        columns=[options.columns[first : first + 3] for first in range(0, len(options.columns), 3)],
        ids=options.id,
        attributes=options.attributes,
        attribute_file=attribute_file,
        formats=options.format,
        skip_bad_lines=options.skip_bad_lines,
    )


def _require_names(graphs: Graphs, options: Options) -> None:
    """Refuse an attribute or an identifier column that neither graph has."""
    held = {name for graph in graphs for name in graph.attributes}
    for name in set(options.attributes) - held - set(map(local_name, held)):
        raise unknown("attribute", name, sorted(held.union(*(user.graph.relations for user in graphs)))[:50])
    for name in options.id:
        if plain_name(name) not in {plain_name(graph.id_column) for graph in graphs}:
            raise unknown("identifier column", name, [*sorted(held)[:50], ROW_NUMBER])


def _exported(graphs: Graphs, classes: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """A graph that has none of the classes is not limited, since the other's already limits the links."""
    for name in classes:
        if not any(len(graph.members(name)) for graph in graphs):
            valid = [*graphs[0].classes[:20], *graphs[1].classes[:20]]
            raise unknown("class", name, valid or ["none: no entity has a type"])
    masks = []
    for graph in graphs:
        members = [entity for name in classes for entity in graph.members(name)]
        masks.append(~graph.blank & (np.isin(np.arange(graph.graph.size), members) if members else True))
    return masks[0], masks[1]


def _links(
    graphs: Graphs,
    seeds: LinkInput | None,
    rejected: LinkInput | None,
    decisions: Decisions | None,
    options: Options,
    skipped: list[int],
) -> tuple[Ids, Ids, Ids]:
    """The seeds that were given, those with the accepted pairs, and all rejected pairs. A decision overrules a seed."""
    single_sides = (0,) if options.many_to_one else (0, 1)
    named_format = next(iter(options.format), None)
    read = partial(read_links, named_format=named_format, skipped=skipped if options.skip_bad_lines else None)
    given = refused = no_links()
    if seeds is not None:
        given = resolve(read(seeds, "seed"), graphs, options.bases, single_sides)
    if rejected is not None:
        refused = resolve(read(rejected, "rejected", negative=True), graphs, options.bases, seeds=given)
    if decisions is None:
        return given, given, refused
    export.writer_of(decisions.path, export.TABLES)
    accepted = resolve(decisions.links(accepted=True), graphs, options.bases, single_sides)
    denied = resolve(decisions.links(accepted=False), graphs, options.bases, seeds=accepted)
    is_overruled = among(given, denied)
    for side in single_sides:
        is_overruled |= np.isin(given[:, side], accepted[:, side]) & ~among(given, accepted)
    given = given[~is_overruled]
    refused = np.concatenate([refused[~among(refused, accepted)], denied])
    return given, distinct_rows(np.concatenate([given, accepted])), distinct_rows(refused)
