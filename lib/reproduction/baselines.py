"""The baselines' rows: which there are, what was published of them, and how they rank."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from kgalign.experiments.study import Study
from kgalign.methods.baselines.alinet import OPENEA_VARIANT
from kgalign.report import comparisons
from kgalign.report.figures import log_ticks, look, panels

NAMES = {
    "lightea": "LightEA",
    "dual-amn": "Dual-AMN",
    "mtranse": "MTransE",
    "iptranse": "IPTransE",
    "jape": "JAPE",
    "sea": "SEA",
    "bootea": "BootEA",
    "naea": "NAEA (reconstruction)",
    "gcn-align": "GCN-Align",
    "alinet": "AliNet",
    "rsn4ea": "RSNs",
    "hyperka": "HyperKA",
    "ke-gcn": "KE-GCN",
    "imea": "IMEA",
}
UNDERTRAINED = (
    "RSNs, IMEA, HyperKA and KE-GCN are undertrained here, on a small part of their published budgets. "
    "No claim rests on them."
)
DECODERS = {"nearest": "Nearest", "csls": "CSLS", "sinkhorn": "Sinkhorn"}


def plan(study: Study, name: str, only: Sequence[str] | None = None, **options: Any) -> None:
    """Ask for a baseline in the variant that each data set's published figures are of."""
    sets = [data.name for data in study.datasets if only is None or data.name in only]
    as_openea = [data for data in sets if name == "alinet" and data.startswith("openea-")]
    if as_openea:
        variant = {} if study.profile == "paper" else dict(OPENEA_VARIANT)
        if options.get("overridden", True):
            variant |= study.settings
        study.plan(NAMES[name], name, variant, only=as_openea, **options)
    study.plan(NAMES[name], name, only=[data for data in sets if data not in as_openea], **options)


def with_our_titles(paper: pd.DataFrame) -> pd.DataFrame:
    """A published table with its baselines named as they are here."""
    return paper.replace({"variant": {"NAEA": NAMES["naea"]}})


def listed_in(table: str) -> list[str]:
    """The baselines that a published table has."""
    rows = set(with_our_titles(comparisons.published(table))["variant"])
    return [name for name, title in NAMES.items() if title in rows]


def published() -> pd.DataFrame:
    """Every published row of a baseline, under the decoder that its method is published with."""
    later = comparisons.published("later-results")
    later["variant"] = later["variant"].map({"Dual-AMN, CSLS": "Dual-AMN", "LightEA, Sinkhorn": "LightEA"})
    rows = pd.concat([later, *map(comparisons.published, ("rpalign-table-2", "gaea-overall", "openea"))])
    rows = with_our_titles(rows)
    return rows[rows["variant"].isin(NAMES.values())]


def standings(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each run that has a record, with Hits@1 under each decoder, and its cost."""
    rows = [
        {"Model": run.variant, "Data": run.dataset, "Machine": f"{record.hardware}, {record.device}"}
        | {title: record.decoders[decoder]["hits@1"] for decoder, title in DECODERS.items()}
        | {"Own decoder": DECODERS[record.decoder], "Own": record.metrics["hits@1"], "Peak MB": record.peak_memory_mb}
        | {"Seconds": record.cpu_seconds if record.device == "cpu" else record.seconds}
        for run in runs.itertuples()
        if (record := run.record)
    ]
    return pd.DataFrame(rows)


def formatted(table: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    forms = {"Seconds": ",.0f", "Peak MB": ",.0f"}
    numbers = table[list(columns)].select_dtypes("number")
    texts = {name: numbers[name].map(comparisons.figure, form=forms.get(name, ".3f")) for name in numbers}
    return table[list(columns)].assign(**texts)


def accuracy_against_time(table: pd.DataFrame) -> Figure:
    """For each model, a line from its worst decoder to its best. One that ran on another machine has a star."""
    usual = table["Machine"].mode()[0]
    is_usual = table["Machine"] == usual
    names = table["Model"].where(is_usual, table["Model"] + "*")
    others = "".join(f"; * on {machine}" for machine in table.loc[~is_usual, "Machine"].unique())
    scores = table[list(DECODERS.values())]
    worst = scores.min(axis=1)
    best = scores.max(axis=1)
    with panels([usual + others], width=10, height=6) as (figure, (panel,)):
        panel.vlines(table["Seconds"], worst, best, color="0.7", linewidth=1)
        for number, title in enumerate(DECODERS.values()):
            panel.plot(table["Seconds"], table[title], label=title, **look(number, linestyle="", markersize=5))
        for name, seconds, score in zip(names, table["Seconds"], best, strict=True):
            beside = (table["Seconds"] / seconds).between(1, 1.5, "right") & (worst < score)
            in_the_way = (beside & (best > score - 0.02)).any()
            shift, side = (-6, "right") if in_the_way else (6, "left")
            panel.annotate(name, (seconds, score), (shift, 0), textcoords="offset points", ha=side, va="center", size=8)
        panel.set(xscale="log", xlabel="seconds (of processor time, for a CPU)", ylabel="Hits@1")
        panel.margins(0.08)
        log_ticks(panel.xaxis)
        panel.legend(title="Decoder")
    return figure
