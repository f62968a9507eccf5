"""Measures `kgalign align` through its command, and writes results/align.csv and results/align-reliability.csv.

    python -m reproduction.align_benchmark SAMPLES [GROUP ...]

docs/align-accuracy.md says what the folder of samples holds.
"""

import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from kgalign.errors import lookup
from kgalign.experiments.checkout import require_checkout
from kgalign.experiments.machine import describe
from reproduction import align_cases
from reproduction.align_cases import Case

CUT = 0.5
BINS = 10


def outcome(case: Case, work: Path) -> tuple[pd.DataFrame, float]:
    """The command's best pairs at any confidence, each marked as right or not; and its seconds."""
    outputs = ["-o", work / "links.tsv", "--min-confidence", "0"] + ["--candidates", work / "ranks.tsv"] * case.ranks
    command = [sys.executable, "-m", "kgalign", "align", *case.arguments, *outputs]
    started = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    seconds = time.perf_counter() - started
    text = {"source": str, "target": str}
    found = pd.read_csv(
        work / ("ranks.tsv" if case.ranks else "links.tsv"), sep="\t", dtype=text, keep_default_na=False
    )
    if case.ranks:
        found = found[found["rank"] == 1]
    if case.sources is not None:
        found = found[found["source"].isin(case.sources)]
    pairs = list(zip(found["source"], found["target"], strict=True))
    found = found.assign(right=[pair in case.reference for pair in pairs])
    return found[[pair not in case.seeds for pair in pairs]], seconds


def measured(cases: Iterable[Case], work: Path) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """For each run of cases with one name: its measures, and its links' accuracy by confidence."""
    for (data, name), group in itertools.groupby(cases, lambda case: (case.data, case.name)):
        results = [(case, *outcome(case, work)) for case in group]
        first = results[0][0]
        found = pd.concat(table for _, table, _ in results)
        wanted = sum(len(case.reference) for case, _, _ in results)
        links = found[found["confidence"] >= CUT]
        right = links["right"].sum()
        measures = {"links a run": len(links) / len(results)}
        if first.ranks:
            measures = {"Hits@1": found["right"].sum() / wanted}
        elif wanted:
            measures |= {"precision": right / len(links), "estimated precision": links["confidence"].mean()}
            measures |= {"recall": right / wanted, "f1": 2 * right / (len(links) + wanted)}
        seconds = round(float(np.mean([seconds for _, _, seconds in results])), 1)
        table = pd.DataFrame({"data": data, "case": name, "measure": list(measures), "value": measures.values()})
        bins = found.groupby((found["confidence"] * BINS).astype(int).clip(upper=BINS - 1).rename("bin"))
        curve = bins.agg(links=("right", "size"), confidence=("confidence", "mean"), accuracy=("right", "mean"))
        is_judged = first.is_complete and wanted and not first.ranks
        yield table.assign(seconds=seconds), curve.assign(data=data, case=name).iloc[: BINS if is_judged else 0]


def _update(path: Path, rows: pd.DataFrame) -> None:
    """Replace the rows of the same data and case."""
    keys = ["data", "case"]
    if path.exists():
        earlier = pd.read_csv(path)
        rows = pd.concat([earlier[~earlier.set_index(keys).index.isin(rows.set_index(keys).index)], rows])
    rows.round(4).to_csv(path, index=False)


def main(samples: Path, wanted: list[str]) -> None:
    """Measure the named groups of cases, or all but the encoder's."""
    results = require_checkout("The benchmark") / "results"
    groups: dict[str, Callable[[Path], Iterator[Case]]] = {
        "overlaps": align_cases.overlaps,
        "ontologies": partial(align_cases.ontologies, samples=samples),
        "tables": partial(align_cases.tables, samples=samples),
        "instances": partial(align_cases.instances, samples=samples),
        "deleted": align_cases.deleted,
        "names": align_cases.names,
        "encoder": partial(align_cases.names, encoder=True),
    }
    machine = describe("cpu")
    for name in wanted or list(groups)[:-1]:
        with tempfile.TemporaryDirectory() as work:
            for table, curve in measured(lookup("group", name, groups)(Path(work)), Path(work)):
                print(table.round(4).to_string(header=False, index=False), flush=True)
                _update(
                    results / "align.csv",
                    table.assign(hardware=machine.hardware, threads=machine.threads, commit=machine.commit),
                )
                _update(results / "align-reliability.csv", curve)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
