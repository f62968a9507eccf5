import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pandas as pd
import papermill
import pytest

from kgalign import Study
from kgalign.experiments.notebooks import find_notebooks
from kgalign.report.pages import write_report
from reproduction import rehearsal
from reproduction.lab import keep_unedited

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


@each_notebook
def test_it_opens_with_a_question_is_in_the_index_and_its_links_lead_somewhere(notebook):
    texts = [cell.source for cell in nbformat.read(notebook.path, as_version=4).cells if cell.cell_type == "markdown"]
    assert re.search(r"\*\*[^*]+\?", texts[0])
    assert f"({notebook.path.name})" in notebook.path.with_name("README.md").read_text(encoding="utf-8")
    for target, heading in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", "\n".join(texts)):
        assert (notebook.path.parent / target).exists()
        if heading:
            page = (notebook.path.parent / target).read_text(encoding="utf-8")
            titles = re.findall(r"(?m)^#+ (.*)", page)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_smoke_keeps_a_generated_pair_and_says_what_it_leaves_out(capsys):
    study = Study(profile="smoke", datasets=["demo-500", "dbp15k-zh-en"])
    assert [data.name for data in study.datasets] == ["demo-500"]
    assert "runs on demo-500 and not dbp15k-zh-en" in capsys.readouterr().out


def test_jupyterlab_saves_an_edit_but_not_a_mere_run(tmp_path):
    def notebook(source, count):
        return nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source, execution_count=count)])

    def saved(content, name="a.ipynb"):
        model = {"type": "notebook", "content": content}
        keep_unedited(model, name, SimpleNamespace(root_dir=tmp_path))
        return model["content"]["cells"][0]["execution_count"]

    nbformat.write(notebook("x = 1", 1), "a.ipynb")
    for words in (["init", "-q"], ["add", "a.ipynb"]):
        subprocess.run(["git", *words], check=True)
    assert saved(notebook("x = 1", 7)) == 1
    assert saved(notebook("x = 2", 7)) == 7
    assert saved(notebook("x = 1", 7), "own.ipynb") == 7


@pytest.mark.slow
def test_a_pair_in_the_layout_of_dwy100k_goes_from_a_server_to_the_table():
    _, record, table = rehearsal.rehearse(500, "{width: 64, iterations: 6}")
    assert record.dataset == "dwy100k-dbp-wd"
    assert float(table["DBP-WD"][1]) == round(record.metrics["hits@1"], 3) > 0.05
