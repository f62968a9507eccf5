"""The speed notebook's figures, from the frames of `views.py`."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kgalign.report.comparisons import NOT_RUN
from kgalign.report.figures import log_ticks, look, panels
from reproduction.speed.views import NAMES

LOOKS = {name: look(number) for number, name in enumerate(NAMES.values())}


def accuracy(points: pd.DataFrame, goals: pd.DataFrame) -> Figure:
    """Hits@1 against time, a panel a data set, with the quoted figures as lines."""
    titles = sorted(points["Data"].unique(), reverse=True) or [""]
    with panels(titles, width=4.6, height=3.6) as (figure, axes):
        for panel, title in zip(axes, titles, strict=True):
            for goal in goals[goals["dataset"] == title].itertuples():
                label = "LightEA (quoted)" if goal.variant == "evidence" else f"{goal.variant}'s paper (quoted)"
                panel.axhline(goal.goal, color=LOOKS[goal.variant]["color"], linestyle=":", linewidth=1, label=label)
            _lines(panel, points[points["Data"] == title], "Seconds", "Hits@1", "x")
    return figure


def growth(frame: pd.DataFrame) -> Figure:
    """On logarithmic axes, where linear growth runs parallel to the grey line."""
    done = frame.dropna(subset="Seconds")
    size = "Entities a side"
    with panels(["Time", "Memory"], width=4.6, height=3.6) as (figure, axes):
        for panel, column in zip(axes, ("Seconds", "Peak MB"), strict=True):
            if len(done):
                first = done.nsmallest(1, [size, column]).iloc[0]
                ends = done[size].agg(["min", "max"])
                panel.plot(ends, first[column] * ends / first[size], color="0.6", linewidth=1, label="linear")
            _lines(panel, done, size, column, "xy")
    return figure


def _lines(panel: Axes, frame: pd.DataFrame, x: str, y: str, logarithmic: str) -> None:
    if frame.empty:
        panel.text(0.5, 0.5, NOT_RUN, ha="center")
        panel.set_axis_off()
        return
    for method, part in frame.groupby("Method"):
        panel.plot(part[x], part[y], label=method, **LOOKS[str(method)])
    panel.set(xlabel=x, ylabel=y, **{f"{name}scale": "log" for name in logarithmic})
    for name in logarithmic:
        log_ticks(getattr(panel, f"{name}axis"))
    panel.legend(fontsize="small")
