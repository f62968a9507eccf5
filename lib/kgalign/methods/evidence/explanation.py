"""Why a pair scored as it did, and which relations matched."""

from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd

from kgalign.data.graph import Graph
from kgalign.matching.scorers import ListScorer
from kgalign.methods.evidence.gathering import LEAST_BELIEF
from kgalign.methods.evidence.propagation import Propagation
from kgalign.methods.evidence.proposing import SIGNALS
from kgalign.methods.evidence.structure import EdgeLists

COLUMNS = ["evidence", "signal", "source relation", "source neighbour", "target relation", "target neighbour"]


@dataclass(frozen=True, eq=False)
class Explanation:
    """The terms of a pair's score in the last round, in nats. Confidence also depends on the pair's rivals."""

    source: str
    target: str
    confidence: float
    terms: pd.DataFrame

    @property
    def score(self) -> float:
        return float(self.terms["evidence"].sum())

    @property
    def _heading(self) -> str:
        return f"{self.source} ↔ {self.target}: confidence {self.confidence:.2f}, evidence {self.score:.1f}"

    def __repr__(self) -> str:
        return f"{self._heading}\n{self.terms.round(1).to_string(index=False)}"

    def _repr_html_(self) -> str:
        table = self.terms.round(1).to_html(index=False, border=0, max_rows=40)
        return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(self._heading)}</b></p>{table}</div>'


@dataclass(frozen=True, eq=False)
class EvidenceScorer(ListScorer):
    propagation: Propagation | None = None

    @property
    def _state(self) -> Propagation:
        assert self.propagation
        return self.propagation

    def matched_relations(self, least_weight: float = 0.05) -> pd.DataFrame:
        """Pairs of relations, by how many edges they share between matched entities."""
        task, match = self._state.task, self._state.last.relations
        found = match.weights.tocoo()
        kept = (found.row % 2 == 0) & (found.data >= least_weight)  # the odd rows mirror the even ones
        rows, columns = found.row[kept], found.col[kept]
        table = pd.DataFrame(
            {
                "source relation": task.source.relations[rows // 2],
                "target relation": task.target.relations[columns // 2],
                "inverse": columns % 2 == 1,
                "weight": found.data[kept].round(3),
                "shared edges": match.shared[rows, columns].round(1) if len(rows) else [],
            }
        )
        return table.sort_values(["shared edges", "weight"], ascending=False, ignore_index=True)

    def explain(self, source: str, target: str) -> Explanation:
        """For any two entities, by IRI, name or label."""
        task, last = self._state.task, self._state.last
        (i,), (j,) = task.source.find(source), task.target.find(target)
        terms = self._neighbour_terms(i, j)
        products = last.profiles.terms(i, j)
        terms += [(float(value), signal, "", "", "", "") for signal, value in zip(SIGNALS, products, strict=True)]
        terms += [(float(scores[i, j]), signal, "", "", "", "") for signal, scores in task.clues.direct.items()]
        terms += [(-float(last.costs[0][i] + last.costs[1][j]), "cost of the edges expected", "", "", "", "")]
        terms += [(-self._state.threshold, "needed for any match", "", "", "", "")]
        frame = pd.DataFrame(terms, columns=COLUMNS).query("evidence != 0")
        is_seed = (task.seeds == (i, j)).all(axis=1).any()
        confidence = 1.0 if is_seed else float(self.scores[(self.pairs == (i, j)).all(axis=1)].sum())
        ordered = frame.sort_values("evidence", ascending=False, ignore_index=True)
        return Explanation(task.source.names[i], task.target.names[j], confidence, ordered)

    def _neighbour_terms(self, i: int, j: int) -> list[tuple]:
        """A term for each neighbour of i, named by the pair of edges that gave most of it."""
        state, last = self._state, self._state.last
        here, there = (_edges_of(graph.leaving, entity) for graph, entity in zip(state.graphs, (i, j), strict=True))
        beliefs = pd.DataFrame({"neighbour": here["neighbour"].unique()})
        beliefs["counterpart"], beliefs["belief"] = (list(column[beliefs["neighbour"]]) for column in last.beliefs)
        beliefs = beliefs.explode(["counterpart", "belief"]).astype({"counterpart": int, "belief": float})
        paths = here.merge(beliefs[beliefs["belief"] >= LEAST_BELIEF]).merge(
            there.rename(columns={"neighbour": "counterpart"}), on="counterpart", suffixes=("", " there")
        )
        if paths.empty:
            return []
        weights = last.relations.weights[paths["relation"].to_numpy(), paths["relation there"].to_numpy()]
        # The floor counts once for each edge of the target, however many edges lead from i to the neighbour.
        floors = last.weights.floor * paths["modesty"] * paths["modesty there"]
        floors /= paths["neighbour"].map(here["neighbour"].value_counts())
        paths["support"] = paths["belief"] * (floors + weights * paths["rarity"] * paths["rarity there"])
        totals = np.log1p(last.weights.gain * paths.groupby("neighbour")["support"].sum())
        strongest = paths.loc[paths.groupby("neighbour")["support"].idxmax()]
        source, target = state.task.source, state.task.target
        return [
            (
                totals[a],
                "neighbour",
                _arrow(source, r),
                source.names[a],
                _arrow(target, r_there),
                target.names[b],
            )
            for a, r, b, r_there in strongest[["neighbour", "relation", "counterpart", "relation there"]].to_numpy()
        ]


def _edges_of(lists: EdgeLists, entity: int) -> pd.DataFrame:
    own = slice(lists.starts[entity], lists.starts[entity + 1])
    edges = {"neighbour": lists.others[own], "relation": lists.relations[own], "rarity": lists.rarity[own]}
    return pd.DataFrame(edges | {"modesty": lists.modesty[lists.others[own]]})


def _arrow(graph: Graph, relation: int) -> str:
    name = graph.relations[relation // 2]
    return f"← {name}" if relation % 2 else f"{name} →"
