"""Tables that set measured figures beside published ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from kgalign.experiments.checkout import require_checkout
from kgalign.experiments.noise import Noise
from kgalign.report.tables import Table

TITLES = {"hits@1": "Hits@1", "hits@5": "Hits@5", "hits@10": "Hits@10", "mrr": "MRR"}
NOT_RUN = "not run"
NOT_GIVEN = "–"
WITH_ATTRIBUTES = ("JAPE", "GCN-Align")  # their published figures used attribute triples, which the data here lacks
LEGEND = "Ours is measured: the mean ± deviation of n runs. Paper is quoted. Gap is ours less the paper's."
STANDARD = "Standard is our improved profile, on the same seeds and folds. No verdict rests on it."


def published(name: str) -> pd.DataFrame:
    """A table of `results/published/`."""
    return pd.read_csv(require_checkout("A published table") / f"results/published/{name}.csv", comment="#")


def mean_and_deviation(values: pd.Series) -> str:
    """`0.731 ± 0.004`, or the mean alone for one value."""
    values = values.dropna()
    if values.empty:
        return NOT_RUN
    return f"{values.mean():.3f}" + (f" ± {values.std():.3f}" if len(values) > 1 else "")


def beside_paper(runs: pd.DataFrame, paper: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """A row for each data set and variant: ours, the paper's and the gap, for each metric.

    If the runs have a column `standard`, the Hits@1 of that profile is shown last.
    """
    quoted = paper.set_index(["dataset", "variant"])
    rows = []
    for dataset, of_dataset in runs.groupby("dataset", sort=False):
        for variant, cell in of_dataset.groupby("variant", sort=False):
            row = {"Data": dataset, "Model": variant, "n": cell["record"].notna().sum()}
            for metric in metrics:
                theirs = quoted[metric].get((dataset, variant), float("nan"))
                row[f"{TITLES[metric]} ours"] = mean_and_deviation(cell[metric])
                row[f"{TITLES[metric]} paper"] = figure(theirs) + (_caveat(variant) if metric == metrics[0] else "")
                row[f"{TITLES[metric]} gap"] = figure(cell[metric].mean() - theirs, "+.3f")
            if "standard" in cell:
                row["Hits@1 standard"] = figure(cell["standard"].mean())
            rows.append(row)
    return pd.DataFrame(rows)


def _caveat(variant: object) -> str:
    return " with attributes" if variant in WITH_ATTRIBUTES else ""


def figure(value: float, form: str = ".3f") -> str:
    """A number as text, or a dash for none."""
    return NOT_GIVEN if pd.isna(value) else f"{value:{form}}"


def quoted_grid(paper: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """Models by data sets, each cell `a / b / c`."""
    if paper.empty:
        return pd.DataFrame(columns=["Model"])
    cells = paper.assign(cell=paper[list(metrics)].map(figure).agg(" / ".join, axis=1))
    cells = cells.assign(variant=cells["variant"].map(lambda name: f"{name}{_caveat(name)} (quoted)"))
    return _grid(cells.set_index(["variant", "dataset"])["cell"], NOT_GIVEN, "Model")


def measured_grid(runs: pd.DataFrame, metric: str = "hits@1", heading: str = "Model") -> pd.DataFrame:
    """Variants by data sets, each cell `mean ± deviation (n)`."""
    cells = runs.groupby(["variant", "dataset"], sort=False)[metric].agg(
        lambda values: mean_and_deviation(values) + (f" (n={values.count()})" if values.count() else "")
    )
    grid = _grid(cells, NOT_RUN, heading)
    if "standard" not in runs:
        return grid
    beside = runs.groupby(["variant", "dataset"], sort=False)["standard"].mean().map(figure)
    return grid.join(_grid(beside, NOT_GIVEN, heading).iloc[:, 1:].add_suffix(", standard"))


def headline(runs: pd.DataFrame, paper: pd.DataFrame, variant: str, profile: str) -> pd.DataFrame:
    """One model's Hits@1 on each data set that was run: as quoted, under `profile`, and under `standard`."""
    cells = runs[runs["variant"] == variant].dropna(subset="record").groupby("dataset", sort=False)
    ours = cells["hits@1"].mean()
    rows = {"paper (quoted)": paper[paper["variant"] == variant].set_index("dataset")["hits@1"].reindex(ours.index)}
    rows[profile] = ours
    if "standard" in runs:
        rows["standard"] = cells["standard"].mean()
    return pd.DataFrame(rows).T.map(figure).rename_axis(columns=None).reset_index(names=variant)


def _grid(cells: pd.Series, missing: str, heading: str) -> pd.DataFrame:
    rows, columns = (cells.index.unique(level) for level in (0, 1))
    grid = cells.unstack().reindex(index=rows, columns=columns).fillna(missing)
    return grid.rename_axis(index=heading, columns=None).reset_index()


def with_decoder(runs: pd.DataFrame, decoder: str) -> pd.DataFrame:
    """The same runs under another decoder, and named for it."""
    done = runs[runs["record"].notna()]
    found = {metric: [record.decoders[decoder][metric] for record in done["record"]] for metric in TITLES}
    return done.assign(**found, variant=done["variant"].astype(str) + f", {decoder}")


def costs(runs: pd.DataFrame) -> pd.DataFrame:
    """Time and memory for each variant and data set, apart for each kind of machine."""
    rows = [
        (
            run.dataset,
            run.variant,
            f"{r.hardware}, {r.device}",
            r.threads,
            r.seconds,
            r.cpu_seconds,
            r.peak_memory_mb,
        )
        for run in runs.itertuples()
        if (r := run.record)
    ]
    keys = ["Data", "Model", "Machine", "Threads"]
    groups = pd.DataFrame(rows, columns=[*keys, "seconds", "cpu", "memory"]).groupby(keys, sort=False)
    table = {"n": groups.size(), "Mean seconds": groups["seconds"].mean().map("{:.1f}".format)}
    table["Mean CPU seconds"] = groups["cpu"].mean().map("{:.1f}".format)
    return pd.DataFrame(table | {"Peak MB": groups["memory"].max().map("{:,.0f}".format)}).reset_index()


def how_to_fill(runs: pd.DataFrame, notebook: str) -> str:
    """The command that trains the data sets that lack a run."""
    names = ",".join(runs.loc[runs["record"].isna(), "name"].unique())
    return f"To fill the cells that were not run: kgalign reproduce {notebook} -p datasets={names}" if names else ""


def noise_note(noise: Mapping[str, Noise]) -> str:
    """A sentence on how much runs that differ in their seed alone differ."""
    if not noise["hits@1"].freedom:
        return "The noise between seeds is unknown, since no run has a second seed."
    return f"Between seeds, Hits@1 has a deviation of {noise['hits@1'].deviation:.4f}."


def sizes(described: Mapping[str, Any]) -> Table:
    """From what `describe` says of each data set."""
    rows = [
        {"Data": title}
        | {n.title(): f"{found['source'][n]:,} / {found['target'][n]:,}" for n in ("entities", "relations", "triples")}
        | {f"{kind.title()} links": f"{count:,}" for kind, count in found["links"].items()}
        for title, found in described.items()
    ]
    return Table("Source / target", pd.DataFrame(rows))
