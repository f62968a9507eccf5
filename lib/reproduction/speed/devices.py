"""The runs that were recorded on a GPU, beside the same runs on a CPU."""

from collections.abc import Iterable
from statistics import mean

import pandas as pd

from kgalign.data import registry
from kgalign.data.protocol import Protocol
from kgalign.experiments.record import Record
from kgalign.experiments.spec import settings_of
from kgalign.methods import PROFILES, method_class
from kgalign.report.comparisons import NOT_GIVEN, NOT_RUN, mean_and_deviation
from reproduction.speed.views import NAMES

COLUMNS = ["Method", "Profile", "Data", "GPU", "n", "GPU seconds", "GPU Hits@1"]
COLUMNS += ["CPU seconds", "CPU threads", "CPU Hits@1", "Ratio"]


def beside_cpu(records: Iterable[Record]) -> pd.DataFrame:
    """Means over the seeds and folds that ran on the GPU. Ablations and other protocols are left out."""
    plain = [(record, profile) for record in records if (profile := _profile_of(record))]
    on_cpu = {(r.method, profile, r.dataset, r.fold, r.seed): r for r, profile in plain if r.device == "cpu"}
    groups: dict[tuple[str, str, str, str], list[Record]] = {}
    for record, profile in plain:
        if record.device == "cuda":
            groups.setdefault((record.method, profile, record.dataset, record.hardware), []).append(record)
    rows = []
    for (method, profile, dataset, gpu), runs in groups.items():
        twins = [on_cpu[key] for r in runs if (key := (method, profile, dataset, r.fold, r.seed)) in on_cpu]
        title = registry.REMOTES[dataset].title if dataset in registry.REMOTES else dataset
        seconds = mean(run.seconds for run in runs)
        row = [NAMES[method], profile, title, gpu, len(runs), f"{seconds:.1f}", _hits(runs)]
        if twins:
            # A CPU record made beside other work is fairer to the CPU by its processor time.
            slower = mean(min(twin.seconds, twin.cpu_seconds) for twin in twins)
            threads = ", ".join(map(str, sorted({twin.threads for twin in twins})))
            row += [f"{slower:.1f}", threads, _hits(twins), f"{slower / seconds:.1f}"]
        rows.append(_filled(row))
    return pd.DataFrame(rows or [_filled([NAMES[method]]) for method in ("rpalign", "gaea")], columns=COLUMNS)


def _profile_of(record: Record) -> str | None:
    method = method_class(record.method)
    if record.revision != method.revision or Protocol(**record.protocol) != Protocol(fold=record.fold):
        return None
    return next((p for p in PROFILES if method.configured(p).model_dump(mode="json") == settings_of(record)), None)


def _hits(records: list[Record]) -> str:
    return mean_and_deviation(pd.Series([record.metrics["hits@1"] for record in records]))


def _filled(row: list) -> list:
    return [*row, NOT_RUN, *[NOT_GIVEN] * len(COLUMNS)][: len(COLUMNS)]
