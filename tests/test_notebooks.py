import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import papermill
import pytest

from kgalign.experiments.notebooks import find_notebooks
from kgalign.report.pages import write_report

NOTEBOOKS = find_notebooks([])
each_notebook = pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda notebook: notebook.name)


@each_notebook
def test_it_is_stored_with_its_outputs(notebook):
    # nbval skips the comparison of a cell that has no execution count.
    assert [cell.execution_count for cell in notebook.cells] == list(range(1, len(notebook.cells) + 1))
    assert not [output for cell in notebook.cells for output in cell.outputs if output.get("name") == "stderr"]
    assert papermill.inspect_notebook(notebook.path).keys() == notebook.defaults.keys()


@pytest.mark.parametrize(
    "notebook",
    [pytest.param(n, id=n.name, marks=() if n.name[:2] in ("02", "10") else pytest.mark.slow) for n in NOTEBOOKS],
)
def test_it_trains_through_papermill_under_the_smoke_profile(notebook, tmp_path_factory):
    shared = tmp_path_factory.getbasetemp() / "smoke"  # so that the notebooks' common runs are trained once
    given = {"profile": "smoke", "use_committed": "false", "output_dir": str(shared)}
    executed = papermill.execute_notebook(notebook.path, "out.ipynb", notebook.own(given), progress_bar=False)
    outputs = [output for cell in executed.cells for output in cell.get("outputs", [])]
    assert any("text/html" in output.get("data", {}) for output in outputs)


def test_nbval_fails_when_a_stored_number_is_changed(root):
    stored = nbformat.read(root / "notebooks/02-rpalign-table-2.ipynb", as_version=4)
    (table,) = (o.data for c in stored.cells for o in c.get("outputs", []) if "Hits@1 ours" in str(o.get("data")))
    before, found, after = table["text/html"].partition(">0.7")
    assert found
    table["text/html"] = before + ">0.9" + after
    nbformat.write(stored, "changed.ipynb")
    words = ["-m", "pytest", "--nbval", "--nbval-current-env", "-p", "no:cacheprovider", "changed.ipynb"]
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    assert done.returncode == 1
    assert "1 failed" in done.stdout
    assert "mismatch 'text/html'" in done.stdout


def test_the_report_is_in_step_with_the_records(root, tmp_path):
    for notebook in NOTEBOOKS:
        if "use_committed" in notebook.defaults:
            notebook.evaluate({"output_dir": str(tmp_path)})
    assert not list(tmp_path.glob("runs/*")), "a notebook trained a run that has no committed record"
    write_report(tmp_path, "../notebooks")

    def texts(folder):
        paths = [*folder.glob("*.md"), *folder.glob("tables/*"), *folder.glob("sections/*")]
        return {path.relative_to(folder): path.read_text(encoding="utf-8") for path in paths}

    assert texts(tmp_path) == texts(root / "results"), "run `make notebooks`"
    assert {path.name for path in tmp_path.glob("figures/*")} == {path.name for path in root.glob("results/figures/*")}


def test_the_reports_first_page_is_short_and_its_verdicts_are_of_the_papers_algorithms(root):
    assert len((root / "results/README.md").read_text(encoding="utf-8").splitlines()) <= 150
    assert set(pd.read_csv(root / "results/tables/claims.csv")["Profile"]) == {"faithful"}


def test_the_results_stay_small(root):
    kept = [path for path in Path(root, "results").rglob("*.*") if not {"models", "executed"} & set(path.parts)]
    assert sum(path.stat().st_size for path in kept) < 25e6
