"""`kgalign align` on the public samples, each beside what it is held against. docs/speed.md says what they are."""

import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import kgalign
from kgalign.errors import KgalignError
from reproduction.speed.interfaces import KGALIGN
from reproduction.speed.launcher import in_turns, launch

PEOPLE_SEED = 3  # not one that was watched while tuning


def persons(repeats: int, folder: str) -> dict[str, Any]:
    """The whole command on OAEI's persons, in turns with a process that only imports torch. Both are medians."""
    files = [Path(folder, f"oaei-persons/person{side}.ttl") for side in (1, 2)]
    with TemporaryDirectory() as work:
        ours: list[str | Path] = [*KGALIGN, "align", *files, "--class", "Person", "-o", Path(work, "links.tsv")]
        own, other = in_turns([ours, [sys.executable, "-c", "import torch"]], repeats)
        f1 = kgalign.evaluate(Path(work, "links.tsv"), Path(folder, "oaei-persons/person-gold.ttl")).f1
    return own | {"f1": f1, "other": other | {"program": "import torch"}}


def people(rows: int, folder: str) -> dict[str, Any]:
    """The command and then Splink, each from two files to a file of links. Every unlisted link counts as wrong."""
    if not find_spec("splink"):
        raise KgalignError("The peer needs Splink: install kgalign with the extra `benchmark`.")
    with TemporaryDirectory() as name:
        work = Path(name)
        launch([sys.executable, Path(folder, "records/people.py"), str(rows), work, str(PEOPLE_SEED)])

        def scored(*words: str | Path) -> dict[str, Any]:
            cost = launch([*words, work / "links.tsv"])[0]
            return cost | {"f1": kgalign.evaluate(work / "links.tsv", work / "reference.csv", complete=True).f1}

        own = scored(*KGALIGN, "align", work / "a.csv", work / "b.csv", "-o")
        other = scored(sys.executable, "-m", "reproduction.speed.splink_peer", work)
    return own | {"other": other | {"program": f"Splink {version('splink')}"}}
