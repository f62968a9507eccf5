"""Why a pair scored as it did, and which relations matched."""

from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kgalign.data.graph import Graph, Task
from kgalign.matching.scorers import ListScorer
from kgalign.methods.evidence.propagation import Propagation
from kgalign.methods.evidence.structure import Structure
from kgalign.methods.evidence.terms import NEIGHBOURS, Round, values_of

if TYPE_CHECKING:
    from kgalign.methods.evidence.learned.score import LearnedScore

COLUMNS = ["evidence", "signal", "source relation", "source neighbour", "target relation", "target neighbour"]
THRESHOLD = "needed for any match"


@dataclass(frozen=True, eq=False)
class Explanation:
    """The terms of a pair's score, in nats. Its confidence also depends on its rivals."""

    source: str
    target: str
    confidence: float
    terms: pd.DataFrame
    """A row for each term, the largest first. `evidence` is its value and `signal` its name."""

    @property
    def score(self) -> float:
        """The sum of the terms."""
        return float(self.terms["evidence"].sum())

    @property
    def heading(self) -> str:
        """The pair, its confidence and its score, in one line."""
        return f"{self.source} ↔ {self.target}: confidence {self.confidence:.2f}, evidence {self.score:.1f}"

    def __repr__(self) -> str:
        return f"{self.heading}\n{self.terms.round(1).to_string(index=False)}"

    def _repr_html_(self) -> str:
        table = self.terms.round(1).to_html(index=False, border=0, max_rows=40)
        return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(self.heading)}</b></p>{table}</div>'


def term_table(rows: list[tuple]) -> pd.DataFrame:
    """The terms that are not 0, largest first. A row is a value, a name and, for a neighbour, its two edges."""
    table = pd.DataFrame([(*row, "", "", "", "")[: len(COLUMNS)] for row in rows if row[0]], columns=COLUMNS)
    return table.sort_values("evidence", ascending=False, ignore_index=True)


@dataclass(frozen=True, eq=False)
class EvidenceScorer(ListScorer):
    """The result of `evidence`: each pair's confidence, and the last round, which explains it."""

    propagation: Propagation | None = None
    learned: "LearnedScore | None" = None
    """None where the plain score was used."""

    def matched_relations(self, least_weight: float = 0.05) -> pd.DataFrame:
        """Pairs of relations, by how many edges they share between matched entities."""
        assert self.propagation
        return relation_table(self.propagation.task, self.propagation.last, least_weight)

    def explain(self, source: str, target: str) -> Explanation:
        """The terms of the last round's score for any two entities, given by IRI, name or label."""
        assert self.propagation
        task = self.propagation.task
        last = self.propagation.last
        sources = task.source.find(source)
        targets = task.target.find(target).astype(np.int32)[:, None]
        pair = (sources.item(), targets.item())
        rows = neighbour_rows(self.propagation, last, *pair)
        rows += [(values_of(term, sources, targets).item(), name) for name, term in last.other_terms.items()]
        if self.learned:
            rows = self.learned.rows(last, pair, rows)
        else:
            rows += [(-self.propagation.threshold, THRESHOLD)]
        is_seed = (task.seeds == pair).all(axis=1).any()
        confidence = 1.0 if is_seed else float(self.scores[(self.pairs == pair).all(axis=1)].sum())
        return Explanation(task.source.names[pair[0]], task.target.names[pair[1]], confidence, term_table(rows))


def relation_table(task: Task, read: Round, least_weight: float = 0.05) -> pd.DataFrame:
    """The pairs of relations whose weight W is at least `least_weight`, with the edges that they share."""
    found = read.relations.weights.tocoo()
    kept = (found.row % 2 == 0) & (found.data >= least_weight)  # the odd rows mirror the even ones
    rows = found.row[kept]
    columns = found.col[kept]
    table = pd.DataFrame(
        {
            "source relation": task.source.relations[rows // 2],
            "target relation": task.target.relations[columns // 2],
            "inverse": columns % 2 == 1,
            "weight": found.data[kept].round(3),
            "shared edges": read.relations.shared[rows, columns].round(1) if len(rows) else [],
        }
    )
    return table.sort_values(["shared edges", "weight"], ascending=False, ignore_index=True)


def neighbour_rows(propagation: Propagation, read: Round, source: int, target: int) -> list[tuple]:
    """The neighbours' term of one pair, split by the source's neighbours, as rows for `term_table`."""
    here, there = propagation.graphs
    own = _edges_of(here, source)
    other = _edges_of(there, target)
    neighbours, first_edges = np.unique(here.neighbours[own], return_index=True)
    # Each neighbour's edges pass for a source of their own, so the kernel of the ranking gives its part alone.
    apart = here.leaving._replace(starts=np.append(own.start + first_edges, own.stop))
    targets = np.full((len(neighbours), 1), target, dtype=np.int32)
    parts = read.neighbour_term(apart, there.arriving(np.array([target])), np.arange(len(neighbours)), targets)

    task = propagation.task
    rows = []
    for neighbour, part in zip(neighbours[parts[:, 0] > 0], parts[parts > 0], strict=True):
        # Its row is named by its likeliest counterpart beside the target, and their best-matching relations.
        counterpart = next(b for b in read.beliefs.targets[neighbour] if b in there.neighbours[other])
        relations = here.relations[own][here.neighbours[own] == neighbour]
        images = there.relations[other][there.neighbours[other] == counterpart]
        weights = read.relations.weights[relations][:, images].toarray()
        best, best_image = np.unravel_index(weights.argmax(), weights.shape)
        source_edge = _arrow(task.source, relations[best]), task.source.names[neighbour]
        target_edge = _arrow(task.target, images[best_image]), task.target.names[counterpart]
        rows.append((part, NEIGHBOURS, *source_edge, *target_edge))
    return rows


def _edges_of(graph: Structure, entity: int) -> slice:
    return slice(graph.leaving.starts[entity], graph.leaving.starts[entity + 1])


def _arrow(graph: Graph, relation: int) -> str:
    name = graph.relations[relation // 2]
    return f"← {name}" if relation % 2 else f"{name} →"
