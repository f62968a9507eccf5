import json
import multiprocessing
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest

from kgalign import KgalignError, Study
from kgalign.experiments.record import Record
from kgalign.experiments.store import Store
from kgalign.experiments.workers import Job, Processes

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
    code, out, _ = command("reproduce", "table-2", "--dry-run", "-p", "seeds=0")
    assert code == 0
    assert re.search(r"\d+ runs are needed; 0 have a record", out)
    assert "minutes on a CPU." in out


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


def smoke_jobs(seeds):
    study = Study(profile="smoke")
    return [Job(spec, study.store, False) for spec in study.plan(1, "gcn", seeds=seeds)]


class Fatal(Job):
    def __reduce__(self):
        return os._exit, (1,)  # ends the process that unpickles it


@pytest.mark.slow
def test_a_killed_process_is_replaced_and_a_run_that_kills_its_own_fails_alone(capsys):
    *jobs, last = smoke_jobs(range(7))
    fatal = Fatal(last.spec, last.store, False)
    outcomes = Processes(2).train([*jobs, fatal], "cpu")
    ended = [next(outcomes)]
    for process in multiprocessing.active_children():
        process.kill()
    ended += outcomes
    assert sorted(outcome.seed for job, outcome in ended if job is not fatal) == list(range(6))
    assert [outcome[:25] for job, outcome in ended if job is fatal] == ["Its process died 2 times."]
    assert len(records()) == 6
    assert capsys.readouterr().out.count("will be tried again") >= 2


class LoopbackCluster:
    """A real scheduler and its workers, each a process in a folder of its own."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []

    def start(self, program, *words, **environment):
        place = self.folder / str(len(self.processes))
        place.mkdir()
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        words = [sys.executable, "-m", "dask", program, *local, "--scheduler-file", self.folder / "scheduler", *words]
        environment = os.environ | {"OMP_NUM_THREADS": "1", "DASK_TEMPORARY_DIRECTORY": str(place)} | environment
        self.processes.append(subprocess.Popen(words, cwd=place, env=environment))
        return self.processes[-1]

    def add_worker(self, *words, **environment):
        return self.start("worker", "--no-nanny", "--nthreads", "1", *words, **environment)

    @property
    def address(self):
        return json.loads((self.folder / "scheduler").read_text())["address"]


@pytest.fixture
def cluster(tmp_path_factory):
    """Its scheduler cannot import kgalign. `cluster.bare` is the environment that sees to that."""
    distributed = pytest.importorskip("distributed")
    cluster = LoopbackCluster(tmp_path_factory.mktemp("cluster"))
    (cluster.folder / "kgalign.py").write_text("raise ImportError('no kgalign here')")
    cluster.bare = {"PYTHONPATH": str(cluster.folder)}
    try:
        cluster.scheduler = cluster.start("scheduler", "--port", "0", **cluster.bare)
        while not (cluster.folder / "scheduler").exists():
            assert cluster.scheduler.poll() is None
            time.sleep(0.1)
        with distributed.Client(scheduler_file=cluster.folder / "scheduler", set_as_default=False) as cluster.client:
            yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()


def after_each_save(monkeypatch, then):
    """Calls `then` with the records that this process has saved so far."""
    saved, save = [], Store.save

    def watched(store, spec, record):
        save(store, spec, record)
        saved.append(record)
        then(saved)

    monkeypatch.setattr(Store, "save", watched)
    return saved


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_records_each_run_once(command, cluster, monkeypatch):
    workers = [cluster.add_worker() for _ in range(2)]
    cluster.client.wait_for_workers(2, timeout=120)
    pids, killed = cluster.client.run(os.getpid), []

    def kill_a_busy_worker(saved):
        if len(saved) == 3:
            busy = next(address for address, tasks in cluster.client.processing().items() if tasks)
            killed.append(next(worker for worker in workers if worker.pid == pids[busy]))
            killed[0].kill()

    saved = after_each_save(monkeypatch, kill_a_busy_worker)
    plan = "first, *_ = study.plan(1, 'rpalign', seeds=range(10)); study.models_wanted.add(first.key)"
    code, out, _ = command("reproduce", notebook("many", plan), "--profile", "smoke", "--scheduler", cluster.address)
    assert (code, killed[0].wait()) == (0, -9)
    assert "Workers on the cluster: 2." in out
    assert sorted(record.seed for record in saved) == list(range(10))
    assert sorted(Record.read(path).seed for path in records()) == list(range(10))
    assert "Runs trained: 0" in Path("output/executed/many.ipynb").read_text()
    study = Study(profile="smoke")
    spec = study.plan(1, "rpalign")[0]
    assert len(list(Path("output").glob("models/*/*"))) == 1
    assert study.store.load_model(spec).source.isfinite().all()
    here = Job(spec, Store(Path("here")), False).attempt("cpu")
    assert study.store.find(spec).metrics == pytest.approx(here.metrics, abs=0.02)


@pytest.mark.slow
def test_a_worker_with_threads_trains_one_run_at_a_time(cluster):
    from kgalign.experiments.cluster import Cluster

    cluster.add_worker("--nthreads", "2")
    (job,) = smoke_jobs([0])
    first, second = (record for _, record in Cluster(cluster.client).train([job, job], "cpu"))
    assert (first.threads, first.history[-1]["loss"]) == (2, pytest.approx(second.history[-1]["loss"], rel=1e-4))


@pytest.mark.slow
def test_a_worker_says_what_it_lacks(command, cluster, monkeypatch):
    def reproduce(*names):
        code, out, _ = command("reproduce", *names, "--scheduler", cluster.address)
        assert code == 1
        return out

    bare = cluster.add_worker(**cluster.bare)
    assert "Install the same kgalign on every worker" in reproduce(notebook("a", "study.plan(1, 'gcn')"))
    bare.kill()
    cluster.add_worker()
    for folder in map(Path, ("gone", "changed")):
        folder.mkdir()
        for name in ("triples_1", "triples_2", "sup_pairs", "ref_pairs"):
            (folder / name).write_text(folder.name)
    plan = "import pathlib; study = Study(datasets='{}', output_dir=output_dir); study.plan(1, 'gcn'); pathlib.{}"
    monkeypatch.setattr("kgalign.methods.gaea.method.Gaea.revision", 99)
    out = reproduce(
        notebook("gone", plan.format("gone", "Path('gone').rename('elsewhere')")),
        notebook("changed", plan.format("changed", "Path('changed/ref_pairs').write_text('')")),
        notebook("newer", "study.plan(1, 'gaea')"),
    )
    assert f"lacks the folder {Path.cwd() / 'gone'}" in out
    assert f"has other files in {Path.cwd() / 'changed'}" in out
    assert "has another revision of gaea" in out
    assert not records()


@pytest.mark.slow
def test_a_lost_scheduler_ends_the_batch_with_its_records_kept(command, cluster, monkeypatch):
    import dask

    cluster.add_worker()
    saved = after_each_save(monkeypatch, lambda saved: cluster.scheduler.kill())
    name = notebook("many", "study.plan(1, 'rpalign', seeds=range(10))")
    with dask.config.set({"distributed.comm.timeouts.connect": "3s"}):
        code, _, err = command("reproduce", name, "--profile", "smoke", "--scheduler", cluster.address)
    assert code == 1
    assert "Error: The Dask scheduler went away" in err
    assert 0 < len(records()) == len(saved) < 10


@pytest.mark.slow
@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{port}", "nonsense://127.0.0.1:{port}", "tcp://127.0.0.1:x", ""])
def test_a_scheduler_that_cannot_be_reached_is_named(command, address):
    dask = pytest.importorskip("dask")
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        deaf.bind(("127.0.0.1", 0))
        address = address.format(port=deaf.getsockname()[1])
        code, _, err = command("reproduce", "table-2", "--scheduler", address)
    assert code == 1
    assert f"Cannot reach a Dask scheduler at '{address}'" in err


def test_a_scheduler_needs_dask_and_goes_without_jobs(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "kgalign.experiments.cluster", raising=False)
    assert "pip install distributed" in command("reproduce", "--scheduler", "unused")[2]
    assert "not both" in command("reproduce", "--scheduler", "unused", "--jobs", "2")[2]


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
