"""Several methods on several data sets, as a table for a paper."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.stats import ttest_rel

from kgalign.data import registry
from kgalign.data.protocol import Protocol
from kgalign.errors import KgalignError, lookup
from kgalign.experiments.checkout import output_folder
from kgalign.experiments.noise import Noise
from kgalign.experiments.running import find_or_train
from kgalign.experiments.spec import RunSpec, title_of
from kgalign.experiments.store import Store
from kgalign.experiments.study import Study
from kgalign.matching.metrics import METRICS
from kgalign.methods import chosen_method
from kgalign.methods.base import Method
from kgalign.report.comparisons import TITLES, figure
from kgalign.report.tables import Table
from kgalign.settings import listed, spelt

SHOWN = ("hits@1", "hits@10", "mrr")
NOTE = (
    "Means of n runs, with 95% intervals. The best is in bold. p is that of a two-sided t-test of {metric} against "
    "the best, paired by seed and fold, and not corrected for the number of tests."
)


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare` returns. A notebook shows it as a table."""

    runs: pd.DataFrame
    """A row for each run: its data set, method, fold, seed and metrics."""

    def to_frame(self) -> pd.DataFrame:
        """A row for each data set and method: n, and for each metric its mean, `±` and `p`.

        `±` is the half width of the mean's 95% interval. `p` is that of a paired t-test against the method with the
        best mean on that data set. Both need two runs or more, and the best has no p.
        """
        rows: dict[tuple[Any, str], dict[str, float]] = {}
        for dataset, runs in self.runs.groupby("dataset", sort=False):
            for metric in METRICS:
                values = runs.pivot(index=["fold", "seed"], columns="method", values=metric)
                best = values[values.mean().idxmax()]
                for method in runs["method"].unique():
                    row = rows.setdefault((dataset, method), {"n": len(values)})
                    row[metric] = values[method].mean()
                    row[f"{metric} ±"] = half_width(values[method])
                    row[f"{metric} p"] = math.nan if method == best.name else paired_p(values[method], best)
        return pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows, names=["dataset", "method"]))

    def to_latex(self, metrics: Sequence[str] = SHOWN, caption: str = "Entity alignment") -> str:
        """A `table` that needs the packages booktabs and adjustbox. The test is of the first of `metrics`."""
        return self._table(metrics, caption).latex()

    def _table(self, metrics: Sequence[str] = SHOWN, caption: str = "Entity alignment") -> Table:
        titles = {metric: lookup("metric", metric, TITLES) for metric in listed(metrics)}
        tested = next(iter(titles))
        frame = self.to_frame()
        cells = frame[["n"]].copy()
        for metric, title in titles.items():
            intervals = frame[f"{metric} ±"].map(lambda width: "" if math.isnan(width) else f" ± {width:.3f}")
            cells[title] = frame[metric].map(figure) + intervals
        cells["p"] = frame[f"{tested} p"].map(lambda p: "< 0.001" if p < 0.001 else figure(p))
        means = frame[list(titles)]
        is_best = (means == means.groupby("dataset").transform("max")).rename(columns=titles)
        shown = cells.reset_index(names=["Data", "Method"])
        bold = is_best.reset_index(drop=True).reindex(columns=shown.columns, fill_value=False)
        return Table(caption, shown, NOTE.format(metric=titles[tested]), bold)

    def __repr__(self) -> str:
        return self._table().frame.to_string(index=False)

    def _repr_html_(self) -> str:
        return self._table()._repr_html_()


def half_width(values: pd.Series) -> float:
    """Of the 95% interval of a mean: t(0.975, n − 1)·s/√n."""
    return Noise.pooled([values]).half_width(len(values) ** -0.5) if len(values) > 1 else math.nan


def paired_p(values: pd.Series, best: pd.Series) -> float:
    """The p of a two-sided paired t-test. There is none if the differences do not vary, as with one run."""
    return float(ttest_rel(values, best).pvalue) if (values - best).std() > 1e-9 else math.nan


def compare(
    methods: Sequence[str | Method] | Mapping[str, str | Method],
    datasets: Sequence[str | Path],
    *,
    seeds: Sequence[int] = (0,),
    folds: Sequence[int] = (1,),
    profile: str = "standard",
    device: str = "auto",
    output_dir: str | Path = "output",
    retrain: bool = False,
    **protocol: Any,
) -> Comparison:
    """Run each method on each data set, seed and fold, under one protocol.

    Each run is saved as it ends, and a run that has a record is reused. So after an interruption the same call goes on
    where it stopped. A class of your own is trained again when its code or its settings have changed.

    >>> compare(["gcn", "gaea"], ["demo-300"], seeds=[0, 1], profile="smoke").to_frame()["n"].tolist()
    Runs reused: 0. Runs trained: 4.
    [2, 2]

    Args:
        methods: Names from `METHODS` and Method objects, or a mapping from titles to those.
        datasets: Benchmarks' names, `demo`, `demo-SIZE`, or benchmark folders.
        seeds: Of the random numbers.
        folds: The splits to use, on a data set that has several.
        profile: For the methods that are given by name.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        output_dir: Where records are written. They are looked for there, and in a checkout's `results/`.
        retrain: Whether to train even the runs that have a record.
        **protocol: The other fields of a `Protocol`, such as `pool` and `seed_ratio`.
    """
    titled = _titled(methods, profile)
    data_sets = registry.datasets([datasets] if isinstance(datasets, str | Path) else list(datasets))
    if not (titled and data_sets):
        raise KgalignError("A comparison needs at least one method and one data set.")
    folds = Study.several(int, "folds", folds)
    planned = [
        (title, RunSpec(method, data, Protocol(fold=fold, **protocol), seed))
        for data, (title, method), seed in product(data_sets, titled.items(), Study.several(int, "seeds", seeds))
        for fold in (folds if len(data.folds) > 1 else data.folds)
    ]
    store = Store(output_folder(output_dir), use_committed=True)
    records = find_or_train([spec for _, spec in planned], store, device, retrain=retrain)
    rows = [
        {"dataset": spec.dataset.title, "method": title, "fold": record.fold, "seed": record.seed, **record.metrics}
        for (title, spec), record in zip(planned, records, strict=True)
    ]
    return Comparison(pd.DataFrame(rows))


def _titled(methods: Any, profile: str) -> dict[str, Method]:
    """Each method under a title of its own. Namesakes are told apart by the settings in which they differ."""
    if isinstance(methods, Mapping):
        return {str(title): _chosen(method, profile) for title, method in methods.items()}
    chosen = [_chosen(method, profile) for method in (methods if isinstance(methods, list | tuple) else [methods])]
    titles = []
    for method in chosen:
        namesakes = [vars(other) for other in chosen if title_of(other) == title_of(method)]
        notes = [
            f"{name}={spelt(value)}"
            for name, value in vars(method).items()
            if any(repr(other.get(name)) != repr(value) for other in namesakes)
        ]
        if (decoder := getattr(method, "decoder", "nearest")) != "nearest":
            notes.append(decoder)
        titles.append(title_of(method) + (f" ({', '.join(notes)})" if notes else ""))
    for title, count in Counter(titles).items():
        if count > 1:
            raise KgalignError(f"{count} methods would be titled '{title}'. Pass a dict from titles to methods.")
    return dict(zip(titles, chosen, strict=True))


def _chosen(method: str | Method, profile: str) -> Method:
    return chosen_method(method, profile if isinstance(method, str) else "standard", None)
