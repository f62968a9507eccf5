"""Tables and pictures of case studies."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from kgalign.report.comparisons import NOT_GIVEN, published
from kgalign.report.figures import COLOURS, drawable, look, panels
from reproduction.cases import Case


def top_five(case: Case) -> pd.DataFrame:
    """Each model's best targets with their probabilities, above the paper's if it shows this entity."""
    paper = published("rpalign-table-4").query("entity == @case['source']")
    rows = []
    for model, opinion in case["models"].items():
        quoted = paper.loc[paper["variant"] == model, ["target", "probability"]].to_numpy().tolist()
        for origin, top, rank in (
            ("ours", opinion["top"], opinion["rank"]),
            ("paper (quoted)", quoted, None),
        ):
            if top:
                rank = rank or next((n for n, (name, _) in enumerate(top, 1) if name == case["answer"]), "below 5")
                cells = {str(n): f"{name} ({probability:.5f})" for n, (name, probability) in enumerate(top, 1)}
                rows.append({"Model": model, "From": origin, "Rank of the answer": rank, **cells})
    return pd.DataFrame(rows)


def generated_counts(cases: Sequence[Case]) -> pd.DataFrame:
    """The generated triples that hold each end of the link, in the last iteration."""
    paper = published("rpalign-table-5").set_index(["entity", "variant"])
    rows = []
    for case in cases:
        for model, opinion in case["models"].items():
            if "generated" in opinion:
                row = {"Entity": case["source"], "Model": model}
                for side, ours in zip(("source", "target"), opinion["generated"], strict=True):
                    theirs = paper[side].get((case["source"], model))
                    row[f"{side.title()} ours"] = ours
                    row[f"{side.title()} paper"] = NOT_GIVEN if theirs is None else theirs
                    row[f"{side.title()} gap"] = NOT_GIVEN if theirs is None else f"{ours - theirs:+d}"
                rows.append(row)
    return pd.DataFrame(rows)


def outcomes(cases: Sequence[Case]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Source": case["source"],
            "Answer": case["answer"],
            "Degrees": "{} and {}".format(*case["degrees"]),
            "Model": model,
            "Its best target": opinion["top"][0][0],
            "Rank of the answer": opinion["rank"],
        }
        for case in cases
        for model, opinion in case["models"].items()
    )


def principal_components(pictures: Mapping[str, Sequence[Case]]) -> Figure:
    """A panel a model and a colour a case: a solid line to the answer and a dashed one to the rival."""
    with panels(list(pictures), width=5, height=5.2) as (figure, axes):
        for panel, trios in zip(axes, pictures.values(), strict=True):
            for colour, trio in zip(COLOURS, trios, strict=False):
                points = np.array(trio["points"])
                panel.plot(*points[[0, 1]].T, color=colour)
                panel.plot(*points[[0, 2]].T, color=colour, linestyle="--")
                roles = zip(points, trio["names"], ("source", "answer", "rival"), "osX", (13, 6, 9), strict=True)
                for point, name, role, marker, size in roles:
                    fill = "none" if role == "source" else colour
                    style = look(0, color=colour, marker=marker, markersize=size, markerfacecolor=fill, linestyle="")
                    panel.plot(*point, label=f"{role}: {drawable(name)}", **style)
            panel.set(xlabel="first component", ylabel="second component")
            panel.set_aspect("equal", adjustable="datalim")
        columns = len(next(iter(pictures.values())))
        figure.legend(
            *axes[0].get_legend_handles_labels(),
            loc="outside lower center",
            ncols=columns,
            fontsize="small",
            labelspacing=0.9,
        )
    return figure
