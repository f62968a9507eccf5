"""Each way into kgalign, on the files that `inputs.py` wrote to `folder`."""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

import kgalign
from kgalign.experiments.checkout import require_checkout
from reproduction.speed.inputs import FILES, WARM_UP_SIZE, write_pair
from reproduction.speed.launcher import in_turns, launch

ROLES = ("source", "target", "seeds")
KGALIGN = (sys.executable, "-m", "kgalign")


def read(reader: str, folder: str) -> dict[str, Any]:
    path = Path(folder, FILES[reader])
    read_graph = kgalign.read_graph
    given = pd.read_parquet(path) if reader == "DataFrame" else path
    started = time.perf_counter()
    graph = read_graph(given).graph
    return {"seconds": time.perf_counter() - started, "triples": len(graph.triples)}


def call(folder: str) -> dict[str, Any]:
    """`kgalign.align` in a process that has imported it."""
    align = kgalign.align
    links = Path(folder, "call.tsv")
    started = time.perf_counter()
    align(*_files(folder), device="cpu").write(links)
    return {"seconds": time.perf_counter() - started} | _found(links)


def command(folder: str) -> dict[str, Any]:
    return launch(_command(folder))[0] | _found(Path(folder, "command.tsv"))


def first_command(folder: str) -> dict[str, Any]:
    """The command as it runs after installing, with no compiled kernel in the cache."""
    with TemporaryDirectory() as empty:
        return launch(["env", f"NUMBA_CACHE_DIR={empty}", *_command(folder)])[0] | _found(Path(folder, "command.tsv"))


def beside_release(commit: str, repeats: int, folder: str) -> dict[str, Any]:
    """The command in turns with that of an earlier commit, whose kernels a small pair has compiled."""
    with TemporaryDirectory() as work:
        archive = Path(work, "code.tar")
        root = require_checkout("Timing a release")
        subprocess.run(["git", "archive", "--output", archive, commit, "lib"], cwd=root, check=True)
        shutil.unpack_archive(archive, work)
        released = ["env", f"PYTHONPATH={work}/lib"]
        write_pair(WARM_UP_SIZE, Path(work))
        launch([*released, *_command(work)])
        other, own = in_turns([[*released, *_command(folder)], _command(folder)], repeats)
    return own | {"other": other | {"program": f"kgalign align of {commit}"}}


def notebook(folder: str) -> dict[str, Any]:
    path = require_checkout("Timing a notebook") / "notebooks/15-align-your-own-graphs.ipynb"
    given = dict(zip(ROLES, map(str, _files(folder)), strict=True))
    given |= {"device": "cpu", "output_dir": folder, "links_file": "notebook.tsv"}
    options = [word for name, value in given.items() for word in ("-r", name, value)]
    words: list[str | Path] = [sys.executable, "-m", "papermill", path, Path(folder, "executed.ipynb"), *options]
    return launch(words)[0] | _found(Path(folder, "notebook.tsv"))


def usage(repeats: int) -> dict[str, Any]:
    """The median start of `kgalign --help`."""
    return in_turns([[*KGALIGN, "--help"]], repeats)[0]


def _command(folder: str) -> list[str | Path]:
    source, target, seeds = _files(folder)
    return [*KGALIGN, "align", source, target, "--seeds", seeds, "--device", "cpu", "-o", Path(folder, "command.tsv")]


def _files(folder: str) -> list[Path]:
    return [Path(folder, f"{role}.tsv") for role in ROLES]


def _found(links: Path) -> dict[str, float]:
    """The share of the reference that was written, which shows that the timed work was done."""
    reference = pd.read_csv(links.with_name("reference.tsv"), sep="\t", names=["source", "target"])
    return {"recall": len(reference.merge(pd.read_csv(links, sep="\t"))) / len(reference)}
