"""The speed notebook's tables. A measurement that is absent shows as `not run`."""

import math
from collections.abc import Iterable, Iterator
from importlib.resources import files
from typing import Any

import pandas as pd

from kgalign.data import registry
from kgalign.report.comparisons import NOT_GIVEN, NOT_RUN, published
from reproduction.speed.bench import Measured
from reproduction.speed.measurement import Measurement

NAMES = {"rpalign": "RpAlign", "gaea": "GAEA", "evidence": "evidence"}
WAYS = {
    "usage": "kgalign --help",
    "call": "Python call",
    "command": "kgalign align",
    "first_command": "kgalign align, first after installing",
    "notebook": "notebook, papermill",
}
GROWTH = ("growth", "million")
CASES = {"samples:persons": "OAEI persons", "samples:people": "People", "interfaces:beside_release": "Generated graphs"}
FORMS = {"Seconds": ",.1f", "Peak MB": ",.0f", "Hits@1": ".3f", "Entities a side": ",.0f"}


def shown(frame: pd.DataFrame, **forms: str) -> pd.DataFrame:
    """Numbers as text. A row's first missing number reads `not run`."""
    forms = {name: form for name, form in (FORMS | forms).items() if name in frame}
    missing = frame.isna()
    text = frame.assign(**{name: frame[name].map(f"{{:{form}}}".format) for name, form in forms.items()})
    return text.astype(object).mask(missing, NOT_GIVEN).mask(missing & (missing.cumsum(axis=1) == 1), NOT_RUN)


def conditions(measured: Measured) -> str:
    taken = [found for _, found in measured if found]
    if not taken:
        return "Nothing has been measured."
    machines = "; ".join(sorted({f"{found.hardware}, threads: {found.threads}" for found in taken}))
    load = max(found.other_load for found in taken)
    return f"Measured on {machines}. Other work kept at most {load:.2f} cores busy during a measurement."


def _of(measured: Measured, *parts: str) -> Iterator[tuple[Any, Measurement | None]]:
    return ((probe, found) for probe, found in measured if probe.part in parts)


def _cost(found: Measurement | None) -> dict[str, float]:
    return {"Seconds": found.seconds if found else math.nan, "Peak MB": found.peak_memory_mb if found else math.nan}


def _value(found: Measurement | None, name: str) -> Any:
    return found.values[name] if found else math.nan


def runs(measured: Measured, parts: Iterable[str] = ("methods",)) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Method": NAMES[probe.arguments["method"]],
            "Data": registry.dataset(probe.arguments["dataset"]).title,
            "Changed settings": ", ".join(f"{k}={v}" for k, v in probe.arguments["settings"].items()) or "none",
            **_cost(found),
            "Hits@1": _value(found, "hits@1"),
        }
        for probe, found in _of(measured, *parts)
    )


def accuracy(measured: Measured) -> pd.DataFrame:
    """Test Hits@1 by seconds: from a run's history where that has it, and from the end of each run."""
    rows = [
        (NAMES[probe.arguments["method"]], registry.dataset(probe.arguments["dataset"]).title, *point)
        for probe, found in _of(measured, "methods")
        if found and "exact_pairs" not in probe.arguments["settings"]
        for point in found.values["history"] or [(found.seconds, found.values["hits@1"])]
    ]
    return pd.DataFrame(rows, columns=["Method", "Data", "Seconds", "Hits@1"]).sort_values("Seconds")


def goals() -> pd.DataFrame:
    """For each method and data set, a quoted Hits@1 to reach, and the quoted time of another program."""
    papers = pd.concat([published("rpalign-table-2"), published("gaea-overall")])
    with files(__package__).joinpath("authors.csv").open(encoding="utf-8") as file:
        own = pd.read_csv(file, comment="#").merge(papers).assign(of="its paper")
    light = published("later-results").query("variant.str.startswith('LightEA') and dataset in @own.dataset")
    light = light.assign(variant="evidence", of="LightEA", program="LightEA's authors' program")
    return pd.concat([own, light], ignore_index=True).rename(columns={"hits@1": "goal"})


def time_to_goal(points: pd.DataFrame, quoted: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for goal in quoted.itertuples():
        curve = points[(points["Method"] == goal.variant) & (points["Data"] == goal.dataset)]
        seconds = curve.loc[curve["Hits@1"] >= goal.goal, "Seconds"].min()
        reached = pd.notna(seconds)
        rows.append(
            {
                "Method": goal.variant,
                "Data": goal.dataset,
                "Hits@1 to reach (quoted)": f"{goal.goal:.3f}, {goal.of}",
                "Reached by second": f"{seconds:.1f}" if reached else "not reached" if len(curve) else NOT_RUN,
                "Other program": goal.program,
                "Its seconds (quoted)": f"{goal.seconds:,.0f}",
                "Ratio": f"{float(f'{goal.seconds / seconds:.2g}'):,.0f}" if reached else NOT_GIVEN,
            }
        )
    return pd.DataFrame(rows)


def growth(measured: Measured) -> pd.DataFrame:
    """With the powers p of cost ∝ sizeᵖ, from each size to the next."""
    frame = runs(measured, GROWTH).rename(columns={"Data": "Entities a side"})
    frame["Entities a side"] = frame["Entities a side"].str.removeprefix("demo-").astype(int)
    frame = frame.sort_values(["Method", "Entities a side"], ignore_index=True)
    steps = frame[["Entities a side", "Seconds", "Peak MB"]].map(math.log).groupby(frame["Method"]).diff()
    for name, column in (("Power of time", "Seconds"), ("Power of memory", "Peak MB")):
        powers = steps[column] / steps["Entities a side"]
        frame[name] = [NOT_GIVEN if math.isnan(power) else f"{power:.2f}" for power in powers]
    return frame


def peer(measured: Measured) -> pd.DataFrame:
    _, found = next(_of(measured, "peer"))
    columns = ["Program", "Width", "Negatives", "Batch", "Triples a second"]
    rows: list[tuple[Any, ...]]
    if found:
        values = found.values
        shape = (values["width"], values["negatives"])
        name = f"PyKEEN {values['version']}, RotatE"
        rows = [("RpAlign", *shape, values["batch"], values["ours"])]
        rows += [(name, *shape, int(batch), speed) for batch, speed in values["theirs"].items()]
    else:
        rows = [(name, *[math.nan] * 4) for name in ("RpAlign", "PyKEEN, RotatE")]
    frame = pd.DataFrame(rows, columns=columns)
    return frame.assign(**{"Times slower": frame["Triples a second"][0] / frame["Triples a second"]})


def loops(measured: Measured) -> pd.DataFrame:
    rows = []
    for probe, found in _of(measured, "loops"):
        seconds = _cost(found)["Seconds"]
        row = {"Loop": probe.arguments["name"], "Milliseconds": 1000 * seconds}
        for unit, work, rate, share in (
            ("GFLOP/s", "operations", "product_rate", "Share of products"),
            ("GB/s", "bytes", "bandwidth", "Share of bandwidth"),
        ):
            ours = _value(found, work) / seconds / 1e9
            machine = _value(found, rate) / 1e9
            row |= {unit: ours, f"Machine's {unit}": machine, share: ours / machine}
        rows.append(row)
    return pd.DataFrame(rows)


def interfaces(measured: Measured) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Interface": WAYS[probe.function.partition(":")[2]],
            "Input": f"{probe.files:,} entities a side" if probe.files else NOT_GIVEN,
            **_cost(found),
            "Links found": f"{found.values['recall']:.1%}" if found and probe.files else NOT_GIVEN,
        }
        for probe, found in _of(measured, "interfaces")
    )


def samples(measured: Measured) -> pd.DataFrame:
    """Two rows for each input: `kgalign align`, and what it is held against."""
    rows = []
    for probe, found in _of(measured, "samples"):
        size = probe.arguments.get("rows", probe.files)
        case = CASES[probe.function] + (f", {size:,} a side" if size else "")
        other = found.values["other"] if found else {"program": "the other"}
        rows.append(
            [case, WAYS["command"], *_cost(found).values(), (found.values if found else {}).get("f1", math.nan)]
        )
        rows.append(
            [case, other["program"], *(other.get(key, math.nan) for key in ("seconds", "peak_memory_mb", "f1"))]
        )
    return pd.DataFrame(rows, columns=["Input", "Program", "Seconds", "Peak MB", "F1"])


def readers(measured: Measured) -> pd.DataFrame:
    frame = pd.DataFrame(
        {"Reader": probe.arguments["reader"], "Entities": probe.files, **_cost(found)}
        | {"Triples": _value(found, "triples")}
        for probe, found in _of(measured, "readers")
    )
    return frame.assign(**{"Triples a second": frame["Triples"] / frame["Seconds"]})


def targets(measured: Measured) -> pd.DataFrame:
    """The project's goals for speed, each beside what was measured."""
    rows = []

    def hold(goal: str, value: float, limit: float, unit: str, at_least: bool = False) -> None:
        met = value >= limit if at_least else value <= limit
        outcome = (
            (NOT_RUN, NOT_GIVEN) if math.isnan(value) else (f"{value:,.2f} {unit}".strip(), "met" if met else "missed")
        )
        rows.append((goal, f"at {'least' if at_least else 'most'} {limit:g} {unit}".strip(), *outcome))

    persons, importing, people, splink, graphs, released = samples(measured).to_dict("records")
    hold("align on OAEI persons, over importing torch", persons["Seconds"] / importing["Seconds"], 1, "times")
    hold("align on a million people, over Splink", people["Seconds"] / splink["Seconds"], 0.5, "times")
    hold("Its F1, less Splink's", 100 * (people["F1"] - splink["F1"]), 0, "points", at_least=True)
    hold("align on 100,000 a side, over the first release", graphs["Seconds"] / released["Seconds"], 0.5, "times")
    hold("Its memory, over the first release's", graphs["Peak MB"] / released["Peak MB"], 1, "times")
    hold(WAYS["usage"], interfaces(measured).set_index("Interface").at[WAYS["usage"], "Seconds"], 0.5, "s")

    hold("RpAlign's training over PyKEEN's best", peer(measured)["Times slower"][1:].min(), 200, "times", at_least=True)
    share = loops(measured).set_index("Loop").at["GAEA's epoch", "Share of products"]
    hold("GAEA's epoch, of the machine's product rate", 100 * share, 45, "%", at_least=True)
    for method, part in growth(measured).groupby("Method"):
        size, seconds = (math.log(part[name].iloc[-1] / part[name].iloc[0]) for name in ("Entities a side", "Seconds"))
        hold(f"{method}, power of time from the smallest pair to the largest", seconds / size, 1.15, "")
    exact, proposed = runs(measured).query("Method == 'RpAlign'")["Hits@1"]
    hold("RpAlign, Hits@1 lost by labelling proposed pairs alone", 100 * (exact - proposed), 0.5, "points")
    return pd.DataFrame(rows, columns=["Goal", "Limit", "Measured", "Verdict"])
