import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from kgalign import KgalignError, Study
from kgalign.experiments.record import Record

PARAMETERS = 'profile = "smoke"\nseeds = [0]\ndevice = "auto"\noutput_dir = "output"\nuse_committed = True'
STUDY = "from kgalign import Study\nstudy = Study(profile=profile, device=device, output_dir=output_dir, seeds=seeds)"


def notebook(name, plan, last="study.run()"):
    cells = [
        nbformat.v4.new_code_cell(source, metadata={"tags": tags})
        for source, tags in ((PARAMETERS, ["parameters"]), (f"{STUDY}\n{plan}", ["plan"]), (last, []))
    ]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), f"{name}.ipynb")
    return f"{name}.ipynb"


def records():
    return {path: path.stat().st_mtime_ns for path in Path("output").glob("runs/*/*.json")}


def test_a_dry_run_counts_shared_runs_once_and_writes_nothing(command):
    names = notebook("a", "study.plan(1, 'gcn')"), notebook("b", "study.plan(1, 'gcn'); study.plan(2, 'gat')")
    code, out, _ = command("reproduce", *names, "--profile", "smoke", "--dry-run", "-p", "seeds=[0,1]")
    assert code == 0
    assert "4 runs are needed; 0 have a record and 4 are to train" in out
    assert not Path("output").exists()


def test_a_dry_run_of_the_repository_estimates_the_time(command):
    code, out, _ = command("reproduce", "table-2", "--dry-run")
    assert code == 0
    assert "16 runs are needed; 0 have a record" in out
    assert "minutes at the committed records' pace." in out


def test_an_unknown_parameter_or_notebook_is_refused(command):
    assert "Unknown parameter 'seedz'" in command("reproduce", "table-2", "-p", "seedz=1")[2]
    assert "Unknown notebook 'table-99'. Valid: 00-quickstart" in command("reproduce", "table-99")[2]


def test_a_failing_notebook_does_not_stop_the_others(command):
    names = (
        notebook("bad-plan", "study.plan(1, 'nothing')"),
        notebook("bad-run", "study.plan(1, 'gat', {'rate': 1e30})"),
        notebook("bad-cell", "", "1 / 0"),
        notebook("good", "study.plan(1, 'gcn')"),
    )
    code, out, _ = command("reproduce", *names, "--profile", "smoke")
    assert code == 1
    assert [line.split()[1] for line in out.splitlines() if line.startswith("FAILED")] == [
        "bad-plan:",
        "bad-run:",
        "bad-cell:",
    ]
    assert "Runs trained: 0" in Path("output/executed/good.ipynb").read_text()
    assert len(records()) == 1


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_killed_batch_goes_on_from_where_it_was(command, jobs):
    name = notebook("many", "study.plan(1, 'rpalign', seeds=range(6))")
    words = ["reproduce", name, "--profile", "smoke", "--jobs", str(jobs)]
    with subprocess.Popen([sys.executable, "-m", "kgalign", *words], stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if line.startswith("[2/6]"))
        process.kill()
        process.stdout.read()  # ends when the workers have ended too
    done = records()
    assert 2 <= len(done) < 6
    assert command(*words)[0] == 0
    assert done.items() <= records().items()
    assert sorted(Record.read(path).seed for path in records()) == list(range(6))


def test_parameters_are_converted_from_what_papermill_hands_over():
    study = Study(datasets="demo,demo-300", seeds="[1, 2]", folds=3, settings="{rate: 1e-3}", use_committed="false")
    assert ([data.name for data in study.datasets], study.seeds, study.folds) == (
        ["demo", "demo-300"],
        [1, 2],
        [3],
    )
    assert not study.store.use_committed
    assert study.plan("x", "gcn")[0].method.rate == 0.001
    with pytest.raises(KgalignError, match="seeds"):
        Study(seeds="[one]")


@pytest.mark.parametrize(
    ("use_committed", "device", "found"),
    [(True, "auto", True), (True, "cpu", True), (True, "cuda", False), (False, "auto", False)],
)
def test_which_committed_records_are_reused(use_committed, device, found):
    study = Study(datasets="openea-d-y-15k", use_committed=use_committed, device=device)
    study.plan("x", "gcn", required=False)
    assert study.run()["record"].notna().tolist() == [found]
