"""The result of aligning two graphs: links, candidates, explanations and exports."""

from collections.abc import Hashable
from contextlib import ExitStack
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kgalign.aligning import summary
from kgalign.aligning.competition import matched, places
from kgalign.aligning.decisions import Decisions
from kgalign.aligning.options import Options
from kgalign.aligning.problem import Problem
from kgalign.aligning.review import Review
from kgalign.aligning.solving import Solution
from kgalign.data.graph import Ids, among
from kgalign.errors import KgalignError
from kgalign.files import replacing
from kgalign.io import export
from kgalign.io.graphs import UserGraph
from kgalign.io.resolving import resolve

if TYPE_CHECKING:
    from kgalign.aligning.explanation import LinkExplanation

CANDIDATES = 10
COLUMNS = ["source", "target", "confidence"]
ORIGINS = ["seed", "shared IRI", "equal value", "new"]


@dataclass(frozen=True, eq=False, repr=False)
class Alignment:
    """What `align` returns. `links` is the result, and `write` saves it."""

    problem: Problem
    pairs: Ids
    """The candidates, in each graph's own ids, of shape (n, 2)."""
    confidence: np.ndarray
    solution: Solution | None
    """What explains the pairs. Other methods than `evidence` give none."""
    exported: tuple[np.ndarray, np.ndarray]
    """For each source and each target, whether it may be written: it is not blank, and is of a wanted class."""
    inputs: tuple[Path, ...]
    given: Ids
    """The seeds other than the accepted decisions."""
    decisions: Decisions | None
    skipped: int
    """The bad lines that were left out of the seeds and the rejected pairs."""
    _tables: dict[Hashable, pd.DataFrame] = field(default_factory=dict)

    @property
    def graphs(self) -> tuple[UserGraph, UserGraph]:
        """The source and the target, as they were read."""
        return self.problem.sides[0].user, self.problem.sides[1].user

    @property
    def options(self) -> Options:
        """Those of the run."""
        return self.problem.options

    @property
    def links(self) -> pd.DataFrame:
        """Source, target and confidence, from `min_confidence` up, with the seeds at confidence 1."""
        return self.pairs_from(self.options.min_confidence)[COLUMNS]

    @property
    def best_pairs(self) -> pd.DataFrame:
        """The one-to-one pairs at any confidence, the surest first.

        `origin` is `seed`, `shared IRI`, `equal value` or `new`. Decisions made since the run count at once.
        """
        return self.pairs_from(0)

    def pairs_from(self, least: float) -> pd.DataFrame:
        """The `best_pairs` whose confidence is at least `least`."""
        key = least, self.decisions and self.decisions.version
        if key not in self._tables:
            self._tables.clear()
            self._tables[key] = self._best_pairs(least)
        return self._tables[key]

    @property
    def candidates(self) -> pd.DataFrame:
        """Up to ten targets for each source, with a rank from 1."""
        pairs, confidence, _ = self._scored()
        ranks = places(pairs[:, 0], confidence) + 1
        listed = ranks <= CANDIDATES
        table = self._frame(pairs[listed], confidence[listed]).assign(rank=ranks[listed])
        return table.sort_values(["source", "rank"], ignore_index=True)

    @property
    def seeds(self) -> list[tuple[str, str]]:
        """The links that were given as `seeds`."""
        source, target = (user.graph.names for user in self.graphs)
        return [(source[i], target[j]) for i, j in self.given]

    def doubtful(self, low: float = 0.1, high: float = 0.9) -> pd.DataFrame:
        """The best pairs whose confidence lies between the bounds: where a person's verdict helps most."""
        table = self.best_pairs
        return table.loc[table["confidence"].between(low, high), COLUMNS]

    def explain(self, source: str, target: str | None = None) -> "LinkExplanation":
        """The evidence for a pair or, without `target`, for the source's best candidate."""
        from kgalign.aligning.explanation import explained

        solution = self._solution
        entity = self.graphs[0].graph.find(source).item()
        pairs, confidence, _ = self._scored()
        own = np.flatnonzero(pairs[:, 0] == entity)
        listed = {pairs[row, 1]: confidence[row] for row in own[np.argsort(-confidence[own], kind="stable")]}
        if target is None and not listed:
            raise KgalignError(f"'{source}' has no candidate. Name a target to see the evidence for that pair.")
        partner = next(iter(listed)) if target is None else self.graphs[1].graph.find(target).item()
        names = self.graphs[1].graph.names
        runner_up = next(((names[other], float(value)) for other, value in listed.items() if other != partner), None)
        return explained(solution, np.array([entity, partner]), float(listed.get(partner, 0)), runner_up)

    def review(self) -> Review:
        """Buttons to accept or reject the least certain links. Each click is saved in `align`'s `decisions`."""
        if self.decisions is None:
            raise KgalignError("A review needs a file for its decisions: call align(..., decisions='decisions.tsv').")
        return Review(self, self.decisions)

    @property
    def relations(self) -> pd.DataFrame:
        """The matched relations and attributes, with the edges or the values that the links share through them."""
        columns = ["source relation", "target relation", "inverse", "weight", "shared edges"]
        solution = self._solution
        rows = [
            (signal.source.name, signal.target.name, False, round(equal / max(1, compared), 3), equal)
            for _, signal, compared, equal in solution.agreements()
        ]
        for term in solution.terms:
            if matched_relations := getattr(term.signal, "matched_relations", None):
                rows += matched_relations()[columns].to_numpy().tolist()
        table = pd.DataFrame(rows, columns=columns).sort_values(columns[:2:-1], ascending=False)
        return table.drop_duplicates(columns[:3], ignore_index=True)

    @property
    def weights(self) -> pd.DataFrame:
        """What was learned of each pair of attributes.

        `weight` is the nats that equal values give on average, and `disagreement` those that unlike ones give.
        """
        from kgalign.aligning.explanation import attribute_table

        return attribute_table(self.solution)

    def write(
        self, links: str | Path, candidates: str | Path | None = None, relations: str | Path | None = None
    ) -> None:
        """Save the links, and other tables if asked. Each file's ending chooses its format.

        No file is replaced unless all could be written.
        """
        wanted = [
            (links, "links", export.LINKS),
            (candidates, "candidates", export.TABLES),
            (relations, "relations", export.TABLES),
        ]
        files = [(Path(path).expanduser(), name, writers) for path, name, writers in wanted if path is not None]
        export.check_outputs([path for path, _, _ in files], self.inputs)
        source, target = (
            export.Side(role, base, side.iri, Path(side.user.origin).name)
            for role, base, side in zip(("source", "target"), self.options.bases, self.problem.sides, strict=True)
        )
        with ExitStack() as stack:
            for path, name, writers in files:
                content = export.rendered(getattr(self, name), path, writers, (source, target))
                stack.enter_context(replacing(path)).write_bytes(content)

    def summary(self) -> str:
        """What was read, what was found, and how far it can be trusted."""
        return "\n".join(summary.lines(self))

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        text = escape(self.summary()).replace("\n", "<br>")
        table = self.links.round(2).to_html(max_rows=10, border=0)
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{text}</p>{table}</div>'

    @property
    def _solution(self) -> Solution:
        if self.solution is None:
            raise KgalignError("Only the method evidence explains its links and matches relations.")
        return self.solution

    def _decided(self) -> tuple[Ids, Ids]:
        """The pairs that are accepted now, and those that are rejected."""
        if self.decisions is None:
            return self.given[:0], self.given[:0]
        accepted, rejected = (
            resolve(self.decisions.links(verdict), self.graphs, self.options.bases) for verdict in (True, False)
        )
        return accepted, rejected

    def _scored(self, least: float = 0) -> tuple[Ids, np.ndarray, Ids]:
        """The pairs that may be shown, with their confidence and origin. A withdrawn seed is not among them."""
        problem = self.problem
        accepted, rejected = self._decided()
        seeds = np.concatenate([self.given, accepted[~among(accepted, self.given)]])
        below_one = self.confidence.clip(max=1 - 1e-9)
        new = np.flatnonzero((below_one >= least) & ~among(self.pairs, problem.task.seeds))
        groups = seeds, problem.shared, problem.equal_values, self.pairs.take(new, axis=0)
        pairs = np.concatenate(groups)
        origins = np.arange(len(ORIGINS)).repeat([len(group) for group in groups])
        confidence = np.concatenate([np.ones(len(pairs) - len(new)), below_one[new]])
        shown = self.exported[0][pairs[:, 0]] & self.exported[1][pairs[:, 1]] & ~among(pairs, rejected)
        shown[len(seeds) :] &= ~np.isin(pairs[len(seeds) :, 0], seeds[:, 0])
        return pairs[shown], confidence[shown], origins[shown]

    def _best_pairs(self, least: float) -> pd.DataFrame:
        pairs, confidence, origins = self._scored(least)
        kept = matched(pairs, confidence, self.options.many_to_one)
        table = self._frame(pairs[kept], confidence[kept])
        table["origin"] = pd.Series(ORIGINS, dtype=str).array.take(origins[kept])
        order = pc.sort_indices(pa.table(table), [("confidence", "descending"), ("source", "ascending")])
        return table.iloc[order.to_numpy()].reset_index(drop=True)

    def _frame(self, pairs: Ids, confidence: np.ndarray) -> pd.DataFrame:
        source, target = (user.identifiers.array.take(ends) for user, ends in zip(self.graphs, pairs.T, strict=True))
        return pd.DataFrame({"source": source, "target": target, "confidence": confidence})
