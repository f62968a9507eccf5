"""What `align` tells its user about a result."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kgalign.aligning.options import SIGNALS

if TYPE_CHECKING:
    from kgalign.aligning.alignment import Alignment
    from kgalign.aligning.solving import Solution


def lines(alignment: "Alignment") -> Iterator[str]:
    """The sentences of the summary."""
    problem = alignment.problem
    solution = alignment.solution
    for graph in alignment.graphs:
        yield f"Read {Path(graph.origin).name}: {graph.counts}."
    yield f"Seeds: {len(problem.seeds):,}. Rejected pairs: {len(problem.task.clues.rejected):,}."
    if alignment.skipped:
        yield f"Bad lines skipped among those: {alignment.skipped:,}."
    families = {term.signal.family for term in solution.terms} if solution else {"structure"}
    yield f"Signals used: {', '.join(name for name in SIGNALS if name in families) or 'none'}."
    if problem.distrusted:
        yield f"Given no weight, since nothing bears them out: {'; '.join(problem.distrusted)}."
    if solution and solution.trust < 0.8:
        yield "Seeds that were kept back were not found again, so all confidences are lowered. Check the seeds."
    if solution:
        yield from _ties(solution)
    yield from _findings(alignment)


def _ties(solution: "Solution") -> Iterator[str]:
    links = solution.competition.links
    undecided = links[np.abs(solution.confidence[links] - 0.25) < 0.25]
    is_strong = solution.calibration(solution.competition.scores[undecided]) > 0
    sources, targets = solution.ties[:, undecided[is_strong]].sum(axis=1)
    if sources:
        yield f"Left undecided: {sources:,} sources fit two targets equally well. The target may have duplicates."
    if targets:
        advice = "If those are duplicates, --many-to-one links them all."
        yield f"Left undecided: {targets:,} targets fit two sources equally well. {advice}"


def _findings(alignment: "Alignment") -> Iterator[str]:
    least = alignment.options.min_confidence
    table = alignment.pairs_from(least)
    counts = table["origin"].value_counts()
    if shared := counts.get("shared IRI"):
        yield f"Both graphs use the same IRI for {shared:,} entities. Each is linked to itself, and is no new link."
    if equal := counts.get("equal value"):
        yield f"Both tables have {equal:,} values in common. Each is linked to itself, and is no new link."
    found = table.loc[table["origin"] == "new", "confidence"]
    if found.empty:
        has_nothing = not len(alignment.problem.task.seeds) and not alignment.problem.signals
        advice = " Without shared names or values, some seed links are needed." * has_nothing
        yield f"Found no links with confidence {least:g} or more.{advice}"
    else:
        ending = f"their estimated precision is {found.mean():.2f}"
        yield f"Found {len(found):,} new links with confidence {least:g} or more; {ending}."
    source, target = _overlap(alignment)
    yield f"About {source:.0%} of the source's entities and {target:.0%} of the target's seem to have a counterpart."


def _overlap(alignment: "Alignment") -> list[float]:
    """The expected share of each graph that is matched: each entity counts by its candidates' confidence in all."""
    problem = alignment.problem
    pairs = np.concatenate([problem.task.seeds, alignment.pairs])
    confidence = np.concatenate([np.ones(len(problem.task.seeds)), alignment.confidence])
    shares = []
    for side, exported, ends in zip(problem.sides, alignment.exported, pairs.T, strict=True):
        matched = np.bincount(ends, confidence, side.graph.size).clip(max=1)[side.pool[exported[side.pool]]]
        shares.append(float(matched.sum() / max(1, len(matched))))
    return shares
