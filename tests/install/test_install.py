"""Each route of docs/install.md, in a new environment. These download packages."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import nbformat
import pytest

from kgalign import evaluate

pytestmark = pytest.mark.slow


def call(*words, code=0):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(words, env=environment, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """The programs of one environment for both of pip's routes, so that the dependencies are installed once."""
    folder = tmp_path_factory.mktemp("venv")
    call(sys.executable, "-m", "venv", folder)
    yield folder / "bin"
    shutil.rmtree(folder)


def align_the_example(clone, *kgalign):
    example = shutil.copytree(clone / "notebooks/example", Path("example"))
    attributes = ["--attribute", "born on", "--attribute", "published"]
    call(*kgalign, "align", example / "shelf.csv", example / "katalog.ttl", *attributes, "-o", "links.tsv")
    assert evaluate("links.tsv", example / "reference.csv").f1 > 0.9


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_pip_installs_the_commands_outside_the_checkout(route, scripts, clone):
    pip, kgalign = scripts / "pip", scripts / "kgalign"
    call(pip, "uninstall", "--yes", "kgalign")
    source = f"git+{clone.as_uri()}"
    if route == "wheel":
        call(pip, "wheel", "--no-deps", "--wheel-dir", "dist", clone)
        (source,) = Path("dist").glob("kgalign-*.whl")
        assert all(name.startswith("kgalign") for name in zipfile.ZipFile(source).namelist())
    call(pip, "install", "--no-compile", "--constraint", clone / "constraints.txt", source)
    assert list(scripts.parent.glob("lib/*/site-packages/kgalign-*.dist-info/licenses/LICENSE"))

    record = json.loads(call(kgalign, "run", "evidence", "demo-300", "--json").stdout)
    assert record["metrics"]["hits@1"] > 0.5
    assert record["commit"] is None
    align_the_example(clone, kgalign)
    if route == "wheel":
        for command in ("reproduce", "verify"):
            assert "needs the notebooks and results of the repository" in call(kgalign, command, code=1).stderr


@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
def test_the_quickstart_runs_in_the_conda_environment(clone, tmp_path):
    prefix = tmp_path / "conda"
    try:
        call("micromamba", "create", "--yes", "--prefix", prefix, "--file", clone / "environment.yml")
        packages = [json.loads(path.read_bytes()) for path in prefix.glob("conda-meta/*.json")]
        assert {"conda-forge" in package["channel"] for package in packages} == {True}
        installers = prefix.glob("lib/*/site-packages/*.dist-info/INSTALLER")
        by_pip = {path.parent.name.split("-")[0] for path in installers if path.read_text().strip() == "pip"}
        assert by_pip == {"kgalign", "sparse_dot_topn"}

        inside = ["micromamba", "run", "--prefix", prefix]
        call(*inside, "papermill", clone / "notebooks/00-quickstart.ipynb", "out.ipynb")
        assert "Hits@1 is over twenty times chance: True" in Path("out.ipynb").read_text()
        (python,) = (package["version"] for package in packages if package["name"] == "python")
        assert nbformat.read("out.ipynb", as_version=4).metadata.language_info.version == python
        align_the_example(clone, *inside, "kgalign")
    finally:
        shutil.rmtree(prefix, ignore_errors=True)


@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba, for an old CPU build of torch")
def test_the_quickstart_installs_itself_among_the_lowest_versions_and_the_tests_pass_there(clone, tmp_path):
    needs = tomllib.loads((clone / "pyproject.toml").read_text())["project"]["dependencies"]
    floors = dict(need.split(">=") for need in needs)
    Path("lowest.txt").write_text("".join(f"{name}=={floor}.*\n" for name, floor in floors.items()))
    prefix = tmp_path / "hosted"
    python = prefix / "bin/python"
    try:
        hosts_own = ["python=3.11", "pip", f"pytorch-cpu={floors['torch']}", f"numpy={floors['numpy']}"]
        call("micromamba", "create", "--yes", "--prefix", prefix, "--channel", "conda-forge", *hosts_own)
        call(python, "-m", "pip", "install", "--no-compile", "--requirement", "lowest.txt", "pytest", "ipywidgets")
        before = set(call(python, "-m", "pip", "list", "--format", "freeze").stdout.split())

        shutil.copy(clone / "notebooks/00-quickstart.ipynb", "bare.ipynb")
        inside = ["micromamba", "run", "--prefix", prefix]
        call(*inside, "papermill", "bare.ipynb", "out.ipynb", "-p", "install_from", f"git+{clone.as_uri()}")
        assert "Hits@1 is over twenty times chance: True" in Path("out.ipynb").read_text()
        after = set(call(python, "-m", "pip", "list", "--format", "freeze").stdout.split())
        assert [package.split("==")[0] for package in before ^ after] == ["kgalign"]

        parts = [clone / "tests" / name for name in ("aligning", "data", "io", "matching", "methods", "nn")]
        pytest_there = ["python", "-m", "pytest", "-q", "-o", f"pythonpath={clone / 'lib'}"]
        call(*inside, *pytest_there, "-m", "not slow and not real_data", *parts)
    finally:
        shutil.rmtree(prefix, ignore_errors=True)
