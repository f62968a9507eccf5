"""The steps from a paper's own algorithm to our `standard` profile, one change at a time."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from kgalign.methods import method_class
from kgalign.report.comparisons import figure
from kgalign.report.figures import COLOURS, panels

STEPS: dict[str, dict[str, tuple[str, ...]]] = {
    "rpalign": {
        "a quarter of the budget": ("epochs",),
        "conflicting relations are kept": ("relation_conflicts",),
        "RMSprop by rows, with a fading rate": ("optimiser", "rate", "schedule"),
        "a smaller margin, and heavier negatives": ("margin", "reach", "negative_weight", "chunk", "uniform_negatives"),
        "a seed's two ends start as one vector": ("spread", "seed_spread"),
        "rivals as hard negatives": ("rival_every", "anchor_weight"),
        "pseudo-labels by their lead": ("confidence",),
        "a source that loses tries again": ("choices",),
        "slower labelling": ("warm_up", "share_increase"),
    },
    "gaea": {
        "40 epochs at a higher rate": ("epochs", "rate", "first_check", "check_every", "patience", "keep_best"),
        "the nearest entities as negatives": ("nearest", "random_negatives"),
        "a heavier contrastive loss": ("contrastive_weight",),
        "a new view every two epochs": ("redraw_every",),
    },
}
"""For each method, what each step is called and which settings it gives their `standard` values."""


def rungs(method: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each step's name, and all the changes to `faithful` up to that step. The last rung is `standard`."""
    standard = method_class(method).configured("standard")
    changes: dict[str, Any] = {}
    yield "faithful", {}
    for name, settings in STEPS[method].items():
        changes |= {setting: getattr(standard, setting) for setting in settings}
        yield name, dict(changes)


def steps(runs: pd.DataFrame, method: str) -> pd.DataFrame:
    """For each rung of one method: its mean Hits@1 and processor seconds, and how those changed."""
    rows = [
        (run.variant[1], run.record.metrics["hits@1"], run.record.cpu_seconds)
        for run in runs.itertuples()
        if run.variant[0] == method
    ]
    table = pd.DataFrame(rows, columns=["Change", "Hits@1", "CPU seconds"]).groupby("Change", sort=False).mean()
    table.insert(1, "Gain", table["Hits@1"].diff())
    return table


def formatted(table: pd.DataFrame) -> pd.DataFrame:
    """The steps as text."""
    forms = {"Hits@1": ".3f", "Gain": "+.3f", "CPU seconds": ".0f"}
    return pd.DataFrame({name: table[name].map(figure, form=form) for name, form in forms.items()}).reset_index()


def staircase(table: pd.DataFrame) -> Figure:
    """A bar for each change, from the Hits@1 before it to the Hits@1 after."""
    with panels([""], width=7.5, height=0.9 + 0.36 * len(table)) as (drawn, (panel,)):
        gains = table["Gain"].fillna(0)
        colours = [COLOURS[0 if gain >= 0 else 3] for gain in gains]
        panel.barh(table.index, gains, left=table["Hits@1"] - gains, height=0.6, color=colours)
        panel.plot(table["Hits@1"], table.index, "o", color="black", markersize=4)
        panel.use_sticky_edges = False
        panel.invert_yaxis()
        panel.set(xlabel="Hits@1")
    return drawn
