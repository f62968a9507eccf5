"""Plots, in one theme. Lines differ in colour, dash and marker, so they can be told apart in print too."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from anyascii import anyascii
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from kgalign.experiments.noise import Noise
from kgalign.report.comparisons import TITLES
from kgalign.report.statistics import by_dataset

COLOURS = sns.color_palette("colorblind")
MARKERS = "osD^vP"
DASHES = ("-", "--", "-.", ":")


@contextmanager
def theme() -> Iterator[None]:
    """The style of all figures. It draws a `$` as a `$`."""
    style = {**sns.axes_style("whitegrid"), **sns.plotting_context("notebook", font_scale=0.85)}
    with mpl.rc_context(style | {"font.family": "DejaVu Sans", "pdf.fonttype": 42, "text.parse_math": False}):
        yield


def drawable(text: str) -> str:
    """Transliterates the scripts that the font lacks, such as Chinese and Japanese."""
    return "".join(character if ord(character) < 0x530 else anyascii(character) for character in text)


def look(number: int, **changes: Any) -> dict[str, Any]:
    """The colour, marker and dashes of the line with this number, as options of `plot`."""
    colour, marker, dashes = (options[number % len(options)] for options in (COLOURS, MARKERS, DASHES))
    return {"color": colour, "marker": marker, "linestyle": dashes, "markersize": 4} | changes


def log_ticks(side: Axis) -> None:
    """Plain numbers at 1, 3, 10, … on a logarithmic axis."""
    side.set_major_locator(LogLocator(subs=(1, 3)))
    side.set_major_formatter("{x:,.10g}")
    side.set_minor_formatter("")


@contextmanager
def panels(titles: Sequence[str], width: float = 3.7, height: float = 3.2) -> Iterator[tuple[Figure, list[Axes]]]:
    """A row of titled panels, to be drawn inside the block."""
    with theme():
        figure = Figure(figsize=(max(5, width * len(titles)), height), layout="constrained")
        axes = list(figure.subplots(1, len(titles), squeeze=False)[0])
        for panel, title in zip(axes, titles, strict=True):
            panel.set_title(drawable(title))
        yield figure, axes


def sweep(runs: pd.DataFrame, label: str, metrics: Sequence[str], noise: Mapping[str, Noise] | None = None) -> Figure:
    """Metrics against the variant's value, a panel a data set. Bars are one deviation: `noise`, or the cell's."""
    parts = by_dataset(runs)
    parts = {title: part for title, part in parts.items() if part["record"].notna().all()}
    with panels(list(parts)) as (figure, axes):
        for panel, part in zip(axes, parts.values(), strict=True):
            for number, metric in enumerate(metrics):
                cells = part.groupby("variant")[metric].agg(["mean", "std"]).dropna(subset="mean")
                bars = noise[metric].deviation if noise else cells["std"].fillna(0)
                panel.errorbar(cells.index, cells["mean"], bars, capsize=3, label=TITLES[metric], **look(number))
            panel.set(xlabel=label, xticks=cells.index.astype(float))
        axes[0].legend()
    return figure


def curves(charts: Mapping[str, pd.DataFrame], label: str = "", **axis: Any) -> Figure:
    """A panel for each frame, with a line for each of its columns against its index, which `label` may name."""
    with panels(list(charts), width=4.2) as (figure, axes):
        for panel, frame in zip(axes, charts.values(), strict=True):
            for number, (name, column) in enumerate(frame.items()):
                style = look(number, markevery=max(1, len(column) // 20))
                panel.plot(column.dropna(), label=drawable(str(name)), **style)
            panel.set(xlabel=label or frame.index.name, **axis)
            for side in (side for side in (panel.xaxis, panel.yaxis) if side.get_scale() == "log"):
                side.set_major_formatter("{x:g}")  # the default is mathematics, which the theme does not parse
                side.set_minor_formatter("")
            panel.legend(fontsize="small")
    return figure


def gaps(effects: Mapping[str, Any], quoted: Mapping[str, float], label: str) -> Figure:
    """Measured intervals, each beside the paper's figure for it."""
    with panels([""], width=7, height=1.2 + 0.45 * len(effects)) as (figure, (panel,)):
        places = np.arange(len(effects))
        widths = [found.half_width if np.isfinite(found.half_width) else 0 for found in effects.values()]
        estimates = [found.estimate for found in effects.values()]
        panel.errorbar(
            estimates,
            places,
            xerr=widths,
            capsize=3,
            label="ours, 95% interval",
            **look(0, linestyle=""),
        )
        panel.plot(
            [quoted.get(name, np.nan) for name in effects],
            places,
            label="paper (quoted)",
            **look(1, linestyle="", markersize=6),
        )
        panel.axvline(0, color="black", linewidth=0.8)
        panel.set(
            yticks=places,
            yticklabels=[*map(drawable, effects)],
            xlabel=label,
            ylim=(len(effects) - 0.5, -0.5),
        )
        figure.legend(loc="outside upper center", ncols=2)
    return figure


def reliability(accuracy: Mapping[str, pd.Series]) -> Figure:
    """Accuracy against confidence, beside the diagonal."""
    with panels([""], width=8, height=4.4) as (figure, (panel,)):
        panel.plot([0, 1], [0, 1], color="black", linewidth=0.8)
        for number, (name, curve) in enumerate(accuracy.items()):
            panel.plot(curve, label=drawable(name), **look(number))
        panel.set(xlabel="confidence", ylabel="accuracy", aspect="equal")
        figure.legend(loc="outside right center")
    return figure


def flow_diagram(boxes: Mapping[str, tuple[float, float]], arrows: Sequence[tuple[int, int]]) -> Figure:
    """Labelled boxes at (column, row), joined by arrows between their numbers."""
    columns, rows = np.array(list(boxes.values())).max(axis=0) + 1
    with panels([""], width=2.45 * columns, height=1.05 * rows) as (figure, (panel,)):
        panel.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5))
        panel.set_axis_off()
        frame = {"boxstyle": "round,pad=0.5", "facecolor": "#e8f1f8", "edgecolor": COLOURS[0]}
        drawn = [panel.text(*at, text, ha="center", va="center", bbox=frame, size=9) for text, at in boxes.items()]
        for start, end in ((drawn[first], drawn[second]) for first, second in arrows):
            ends = {"patchA": start.get_bbox_patch(), "patchB": end.get_bbox_patch()}
            style = {"arrowstyle": "-|>", "color": "0.25", **ends}
            panel.annotate("", end.get_position(), start.get_position(), arrowprops=style, zorder=5)
    return figure
