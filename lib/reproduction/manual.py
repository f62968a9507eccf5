"""The parts of the README and the manual that come from the code and the records.

`python -m reproduction.manual` rewrites what stands between `<!-- NAME -->` and `<!-- end -->`. A test checks that
it would change nothing.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import mean

import pandas as pd

from kgalign.aligning.options import Options
from kgalign.data import registry
from kgalign.data.protocol import Protocol
from kgalign.experiments.checkout import require_checkout
from kgalign.experiments.spec import RunSpec
from kgalign.experiments.store import Store
from kgalign.experiments.study import Parameters
from kgalign.methods import METHODS, PROFILES, method_class
from kgalign.report.comparisons import published
from kgalign.settings import Settings, spelt

DBP15K = [f"dbp15k-{pair}-en" for pair in ("zh", "ja", "fr")]
OPENEA = [f"openea-{pair}-15k" for pair in ("en-fr", "en-de", "d-w", "d-y")]
FLAGS = {"attributes": "attribute", "classes": "class"}


def headline(results: Path) -> str:
    """Hits@1 as the papers give it, and as the mean of the records of up to five seeds or folds."""
    store = Store(results)
    titles = [registry.dataset(name).title for name in DBP15K + OPENEA]

    def quoted(table: str, variant: str) -> dict[str, float]:
        return published(table).query("variant == @variant").set_index("dataset")["hits@1"].to_dict()

    def measured(method: str, profile: str, names: Sequence[str]) -> dict[str, float]:
        configured = method_class(method).configured(profile)
        found = {}
        for data in map(registry.dataset, names):
            repeats = [(fold, 0) for fold in data.folds] if len(data.folds) > 1 else [(1, seed) for seed in range(5)]
            records = (store.find(RunSpec(configured, data, Protocol(fold=fold), seed)) for fold, seed in repeats)
            found[data.title] = mean(record.metrics["hits@1"] for record in records if record)
        return found

    rows = {
        "RpAlign and GAEA, as published (quoted)": quoted("rpalign-table-2", "RpAlign") | quoted("gaea-overall", "GAEA")
    }
    for profile, meaning in (("faithful", "their own algorithms"), ("standard", "our improved versions")):
        rows[f"`{profile}`: {meaning}"] = measured("rpalign", profile, DBP15K) | measured("gaea", profile, OPENEA)
    rows["LightEA, its authors' program (quoted)"] = quoted("later-results", "LightEA, Sinkhorn")
    rows["**`evidence`**"] = measured("evidence", "standard", DBP15K + OPENEA)
    cells = ([name, *(_figure(row.get(title)) for title in titles)] for name, row in rows.items())
    return _table(["Hits@1, structure only", *titles], cells)


def own_data(results: Path) -> str:
    """The F1 of `align`, with no options and no seeds."""
    scores = pd.read_csv(results / "align.csv").query("measure == 'f1'").set_index(["data", "case"])["value"]
    peers = published("align-peers").set_index("data")
    titles = {"abt-buy": "Abt-Buy", "walmart-amazon": "Walmart-Amazon", "people": "100,000 people"}
    titles |= {"oaei-anatomy": "OAEI Anatomy", "oaei-conference": "OAEI Conference"}
    ours = ["`kgalign align`", *(_figure(scores[data].item()) for data in titles)]
    theirs = ["A peer (quoted)", *(f"{peers.at[data, 'f1']:g}"[1:] + f" {peers.at[data, 'peer']}" for data in titles)]
    return _table(["F1, no options", *titles.values()], [ours, theirs])


def align_options() -> str:
    """The options of `align`, as the command spells them."""
    rows = ((f"`--{FLAGS.get(name, name).replace('_', '-')}`", text) for name, text in Options.descriptions().items())
    return _table(["Option", "Meaning"], rows)


def method_settings() -> str:
    """A table for each method, with its values under each profile that it defines."""
    parts = []
    for name in METHODS:
        method = method_class(name)
        profiles = [
            profile
            for profile in PROFILES
            if profile == "standard" or (profile != "smoke" and profile in method.profiles)
        ]
        values = [method.configured(profile).model_dump(mode="json") for profile in profiles]
        rows = (
            [f"`{key}`", *(spelt(each[key]) for each in values), text] for key, text in method.descriptions().items()
        )
        parts += [f"### {name}", _table(["Setting", *(f"`{profile}`" for profile in profiles), "Meaning"], rows)]
    return "\n\n".join(parts)


def refreshed(text: str, results: Path) -> str:
    """The text with its generated parts as they should be."""
    makers = {
        "headline": lambda: headline(results),
        "own data": lambda: own_data(results),
        "align options": align_options,
        "method settings": method_settings,
        "notebook parameters": lambda: _described(Parameters),
        "protocol": lambda: _described(Protocol),
    }
    pattern = r"<!-- ([a-z ]+) -->\n.*?<!-- end -->"
    return re.sub(pattern, lambda part: f"<!-- {part[1]} -->\n{makers[part[1]]()}\n<!-- end -->", text, flags=re.DOTALL)


def pages(root: Path) -> list[Path]:
    """The README, the index of the notebooks, and the manual."""
    return [root / "README.md", root / "notebooks/README.md", *sorted(root.glob("docs/*.md"))]


def _described(settings: type[Settings]) -> str:
    return _table(["Name", "Meaning"], ((f"`{name}`", text) for name, text in settings.descriptions().items()))


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}".removeprefix("0")


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *rest = ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in [header, *rows])
    return "\n".join([first, "|---" * len(header) + "|", *rest])


if __name__ == "__main__":
    checkout = require_checkout("The manual")
    for page in pages(checkout):
        page.write_text(refreshed(page.read_text(encoding="utf-8"), checkout / "results"), encoding="utf-8")
