import os
from pathlib import Path

import numpy as np
import pytest
import torch

from kgalign.data.benchmark import make_task
from kgalign.data.generated import generate
from kgalign.data.graph import Graph, distinct_rows
from kgalign.data.protocol import Protocol

ROOT = Path(__file__).parents[1]

if os.environ.get("KGALIGN_DATA"):  # tests change folder
    os.environ["KGALIGN_DATA"] = str(Path(os.environ["KGALIGN_DATA"]).expanduser().resolve())


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    if item.get_closest_marker("real_data") and not os.environ.get("KGALIGN_DATA"):
        pytest.skip("needs the benchmarks: set KGALIGN_DATA")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def root():
    return ROOT


@pytest.fixture(scope="session")
def small_task():
    """A small generated task and its answers."""
    return make_task(generate(300), Protocol())


@pytest.fixture
def graph_of():
    def build(triples, size=None, prefix="e"):
        triples = distinct_rows(np.array(triples).reshape(-1, 3))
        names = np.array([f"{prefix}{n}" for n in range(size or triples[:, [0, 2]].max() + 1)], dtype=object)
        relations = np.array([f"r{n}" for n in range(triples[:, 1].max() + 1)], dtype=object)
        return Graph(triples, names, names, relations)

    return build


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs `kgalign ...` in this process; returns the exit code, standard output and standard error."""
    from kgalign.cli import main

    def run(*words):
        monkeypatch.setattr("sys.argv", ["kgalign", *map(str, words)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capsys.readouterr()
        code = ending.value.code
        return (1, out, err + code) if isinstance(code, str) else (code, out, err)

    return run
