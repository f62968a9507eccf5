"""Why two entities were linked, or were not, as a curator wants to see it."""

from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd

from kgalign.aligning.entities import SERIAL
from kgalign.aligning.signals.attribute import AttributeSignal
from kgalign.aligning.solving import Solution
from kgalign.data.graph import Ids
from kgalign.io.graphs import local_name
from kgalign.methods.evidence.explanation import THRESHOLD, Explanation, term_table

MOST_BARS = 14
MOST_ROWS = 20
FOR = "#0072b2"
AGAINST = "#d55e00"
TOTAL = "#777777"


@dataclass(frozen=True, eq=False, repr=False)
class LinkExplanation(Explanation):
    """The two records side by side, the terms of their score, and the source's runner-up."""

    records: pd.DataFrame
    """Columns attribute, source and target. Attributes that were paired share a row."""
    runner_up: tuple[str, float] | None
    """The source's best other target, and its confidence."""

    @property
    def _rival(self) -> str:
        if self.runner_up is None:
            return "There is no runner-up."
        return f"The runner-up is {self.runner_up[0]}, at confidence {self.runner_up[1]:.2f}."

    def __repr__(self) -> str:
        terms = self.terms.loc[:, (self.terms != "").any()].round(1)
        tables = (table.to_string(index=False, max_colwidth=60) for table in (self.records, terms) if len(table))
        return "\n\n".join([self.heading, *tables, self._rival])

    def _repr_html_(self) -> str:
        records = self.records.to_html(index=False, border=0) if len(self.records) else ""
        parts = f"<p><b>{escape(self.heading)}</b></p>{records}{_waterfall(self.terms)}<p>{escape(self._rival)}</p>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{parts}</div>'


def explained(solution: Solution, pair: Ids, confidence: float, runner_up: tuple[str, float] | None) -> LinkExplanation:
    """The explanation of any pair, by the very terms that ranked the candidates."""
    rows = [row for term in (*solution.terms, solution.crowding) for row in term.parts(pair)]
    rows.append((-solution.calibration.threshold, THRESHOLD))
    source, target = (side.graph.names[end] for side, end in zip(solution.problem.sides, pair, strict=True))
    return LinkExplanation(source, target, confidence, term_table(rows), _side_by_side(solution, pair), runner_up)


def attribute_table(solution: Solution | None) -> pd.DataFrame:
    """What was learned of each pair of attributes. One that was distrusted has weight 0."""
    columns = ["signal", "weight", "disagreement", "share equal", "links compared"]
    if solution is None:
        return pd.DataFrame(columns=columns)
    rows = []
    for term, signal, compared, agreeing in solution.agreements():
        is_equal = term.feature("equal")
        equal = term.values[is_equal]
        unlike = term.values[term.is_known & ~is_equal & (solution.confidence < 0.5)]
        weight = equal.mean() if len(equal) else term.values.max(initial=0)
        cost = np.median(unlike) if len(unlike) else term.named_weights["both present"]
        rows.append(
            (f"{signal.family}: {signal.name}", float(weight), float(cost), agreeing / max(1, compared), compared)
        )
    rows += [(name, 0.0, 0.0, np.nan, 0) for name in solution.problem.distrusted]
    return pd.DataFrame(rows, columns=columns).round(2)


def _side_by_side(solution: Solution, pair: Ids) -> pd.DataFrame:
    records = []
    for side, entity in zip(solution.problem.sides, pair, strict=True):
        values = side.values[side.values["entity"] == entity]
        records.append(
            {
                str(name): "; ".join(texts)
                for name, texts in values.groupby("attribute", sort=False, observed=True)["text"]
            }
        )
    signals = [term.signal for term in solution.terms if isinstance(term.signal, AttributeSignal)]
    rows = [(each.name, records[0].get(each.source.name, ""), records[1].get(each.target.name, "")) for each in signals]
    shown = {each.source.name for each in signals}, {each.target.name for each in signals}
    rows += [
        (_short(name), text, "")
        for name, text in records[0].items()
        if name not in shown[0] and not _is_own(name, solution, 0)
    ]
    rows += [
        (_short(name), "", text)
        for name, text in records[1].items()
        if name not in shown[1] and not _is_own(name, solution, 1)
    ]
    return pd.DataFrame([row for row in rows if any(row[1:])][:MOST_ROWS], columns=["attribute", "source", "target"])


def _is_own(attribute: str, solution: Solution, side: int) -> bool:
    """Whether the attribute only repeats the identifier, which the heading shows."""
    return attribute in (SERIAL, solution.problem.sides[side].user.id_column)


def _short(name: str) -> str:
    return local_name(name) if "://" in name else name


def _waterfall(terms: pd.DataFrame) -> str:
    """Each bar starts where the one above it ends. It is HTML, so that names in any script show as they are."""
    pairs = terms["source neighbour"].map(_short) + " ↔ " + terms["target neighbour"].map(_short)
    bars = pd.Series(
        terms["evidence"].to_numpy(), terms["signal"].mask(terms["source neighbour"] != "", "neighbour " + pairs)
    )
    if len(bars) > MOST_BARS:
        is_large = bars.abs().rank(method="first", ascending=False).to_numpy() < MOST_BARS
        rest = pd.Series({f"{np.sum(~is_large)} smaller terms": bars[~is_large].sum()})
        bars = pd.concat([bars[is_large], rest]).sort_values(ascending=False)
    ends = np.concatenate([[0], bars.cumsum()])
    spans = [
        (name, start, start + value, FOR if value > 0 else AGAINST)
        for (name, value), start in zip(bars.items(), ends, strict=False)
    ]
    scale = 320 / max(np.ptp(ends), 1)
    rows = []
    for name, start, end, colour in [*spans, ("total", 0, ends[-1], TOTAL)]:
        place = (
            f"margin-left:{scale * (min(start, end) - ends.min()):.0f}px;width:{max(1, scale * abs(end - start)):.0f}px"
        )
        bar = f'<div style="{place};height:12px;background-color:{colour}"></div>'
        rows.append(
            f'<tr><td>{escape(str(name))}</td><td>{end - start:+.1f}</td><td style="width:330px">{bar}</td></tr>'
        )
    return f"<table><tr><th>term</th><th>nats</th><th></th></tr>{''.join(rows)}</table>"
