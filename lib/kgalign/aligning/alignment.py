"""The result of aligning two graphs: links, candidates, explanations and exports."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path

import numpy as np
import pandas as pd

from kgalign.aligning import export
from kgalign.aligning.graphs import UserGraph
from kgalign.aligning.posing import Posed
from kgalign.data.graph import Ids
from kgalign.errors import KgalignError
from kgalign.files import replacing
from kgalign.matching.scorers import ListScorer, Ranking
from kgalign.matching.selection import resolve_conflicts
from kgalign.methods.evidence.explanation import EvidenceScorer, Explanation

CANDIDATES = 10


@dataclass(frozen=True, eq=False, repr=False)
class Alignment:
    graphs: tuple[UserGraph, UserGraph]
    posed: Posed
    scorer: ListScorer
    exported: tuple[np.ndarray, np.ndarray]  # by entity: not blank, and of a wanted class
    min_confidence: float
    bases: tuple[str, str]
    inputs: tuple[Path, ...]
    trust: float = 1.0

    @cached_property
    def _scored(self) -> tuple[Ids, np.ndarray]:
        """The seeds, then the pairs found, less those that may not be shown."""
        task = self.posed.task
        pairs = np.concatenate([task.seeds, self.scorer.pairs])
        confidence = np.concatenate([np.ones(len(task.seeds)), self.scorer.scores])
        shown = self.exported[0][pairs[:, 0]] & self.exported[1][pairs[:, 1]] & ~task.is_rejected(*pairs.T)
        return pairs[shown], confidence[shown]

    def _frame(self, pairs: Ids, confidence: np.ndarray) -> pd.DataFrame:
        source, target = (user.graph.names[ends] for user, ends in zip(self.graphs, pairs.T, strict=True))
        return pd.DataFrame({"source": source, "target": target, "confidence": confidence}).astype(
            {"source": str, "target": str}
        )

    @cached_property
    def _one_to_one(self) -> pd.DataFrame:
        pairs, confidence = self._scored
        kept = resolve_conflicts(pairs, confidence, rounds=3)
        table = self._frame(pairs[kept], confidence[kept]).assign(
            seed=np.isin(pairs[kept, 0], self.posed.task.seeds[:, 0])
        )
        return table.sort_values(["confidence", "source"], ascending=[False, True], ignore_index=True)

    @property
    def links(self) -> pd.DataFrame:
        """source, target, confidence: one to one, from `min_confidence` up, with the seeds at confidence 1."""
        table = self._one_to_one
        return table.loc[table["confidence"] >= self.min_confidence, ["source", "target", "confidence"]]

    @cached_property
    def candidates(self) -> pd.DataFrame:
        """Up to ten targets for each source, with a rank from 1."""
        pairs, confidence = self._scored
        sources, rows = np.unique(pairs[:, 0], return_inverse=True)
        ranking = Ranking.of_pairs(sources, rows, pairs[:, 1], confidence, CANDIDATES, 0)
        listed = ranking.targets >= 0
        table = self._frame(ranking.pairs(), ranking.scores[listed]).assign(rank=np.nonzero(listed)[1] + 1)
        return table.sort_values(["source", "rank"], ignore_index=True)

    @property
    def seeds(self) -> list[tuple[str, str]]:
        """The links that were given."""
        source, target = (user.graph.names for user in self.graphs)
        return [(source[i], target[j]) for i, j in self.posed.task.seeds]

    def doubtful(self, low: float = 0.1, high: float = 0.9) -> pd.DataFrame:
        """The best pairs whose confidence lies between the bounds: where a person's verdict helps most."""
        table = self._one_to_one
        return table.loc[table["confidence"].between(low, high), ["source", "target", "confidence"]]

    @property
    def _evidence(self) -> EvidenceScorer:
        if not isinstance(self.scorer, EvidenceScorer):
            raise KgalignError("Only the method evidence explains its links and matches relations.")
        return self.scorer

    def explain(self, source: str, target: str | None = None) -> Explanation:
        """The evidence for a pair or, without `target`, for the source's best candidate."""
        if target is None:
            name = self.graphs[0].graph.names[self.graphs[0].graph.find(source)[0]]
            if (listed := self.candidates.loc[self.candidates["source"] == name, "target"]).empty:
                raise KgalignError(f"'{source}' has no candidate. Name a target to see the evidence for that pair.")
            target = listed.iloc[0]
        return self._evidence.explain(source, target)

    @property
    def relations(self) -> pd.DataFrame:
        """The matched relations and attributes."""
        return self._evidence.matched_relations().drop_duplicates(["source relation", "target relation", "inverse"])

    @property
    def weights(self) -> pd.DataFrame:
        """The weight that each kind of name, and each common attribute, has earned."""
        return pd.DataFrame(self.posed.weights.items(), columns=["signal", "weight"])

    def write(
        self, links: str | Path, candidates: str | Path | None = None, relations: str | Path | None = None
    ) -> None:
        """Each file's ending chooses its format. No file is replaced unless all could be written."""
        wanted = [
            (links, "links", export.LINKS),
            (candidates, "candidates", export.TABLES),
            (relations, "relations", export.TABLES),
        ]
        files = [(Path(path).expanduser(), name, formats) for path, name, formats in wanted if path is not None]
        export.check_outputs([path for path, _, _ in files], self.inputs)
        with ExitStack() as stack:
            for path, name, formats in files:
                content = export.rendered(getattr(self, name), path, formats, self.bases)
                stack.enter_context(replacing(path)).write_bytes(content)

    def summary(self) -> str:
        table, task = self._one_to_one, self.posed.task
        found = table.loc[~table["seed"] & (table["confidence"] >= self.min_confidence), "confidence"]
        lines = [f"Read {Path(graph.origin).name}: {graph.counts}." for graph in self.graphs]
        lines.append(f"Seeds: {len(task.seeds):,}. Rejected pairs: {len(task.clues.rejected):,}.")
        lines.append(f"Signals used: {', '.join(self.posed.used) or 'none'}.")
        if ignored := [name for name, weight in self.posed.weights.items() if not weight and name.startswith("names")]:
            lines.append(f"Given no weight, since nothing bears them out: {'; '.join(ignored)}.")
        if self.trust < 0.8:
            lines.append(
                "Seeds that were kept back were not found again, so all confidences are lowered. Check the seeds."
            )
        if found.empty:
            advice = "" if len(task.seeds) else " Without shared names or values, some seed links are needed."
            return "\n".join([*lines, f"Found no links with confidence {self.min_confidence:g} or more.{advice}"])
        ending = f"Found {len(found):,} new links with confidence {self.min_confidence:g} or more"
        return "\n".join([*lines, f"{ending}; their estimated precision is {found.mean():.2f}."])

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        text, table = (
            escape(self.summary()).replace("\n", "<br>"),
            self.links.round(2).to_html(max_rows=10, border=0),
        )
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{text}</p>{table}</div>'
