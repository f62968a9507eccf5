"""`kgalign reproduce`: plan the notebooks' runs, train each once, then execute the notebooks."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import papermill

from kgalign.errors import unknown
from kgalign.experiments import estimates
from kgalign.experiments.checkout import share_checkout_code
from kgalign.experiments.notebooks import Notebook, find_notebooks
from kgalign.experiments.record import Record
from kgalign.experiments.store import Store
from kgalign.experiments.study import Study
from kgalign.experiments.workers import Job, Workers

COMMON = ("profile", "device", "output_dir", "use_committed")
PAPER_COST = "At the papers' budgets an RpAlign run takes weeks on a CPU, and a GAEA run hours."


def reproduce(names: Sequence[str], parameters: Mapping[str, Any], workers: Workers, dry_run: bool) -> bool:
    """Train what the notebooks need and lack, then execute them. Returns whether every notebook ran to its end.

    Args:
        names: Paths or parts of names of notebooks. None at all means all.
        parameters: Each goes to the notebooks that have it. `device` and `output_dir` are required.
        workers: Where to train.
        dry_run: Whether only to say what would be trained.
    """
    parameters = {"use_committed": False, **parameters}
    notebooks = find_notebooks(names)
    device = parameters["device"]
    share_checkout_code()
    valid = dict.fromkeys([*COMMON, *(name for notebook in notebooks for name in notebook.defaults)])
    for name in parameters.keys() - valid.keys():
        raise unknown("parameter", name, valid)
    Study(**{name: parameters[name] for name in COMMON if name in parameters})
    failures: dict[str, str] = {}
    needs, missing = _plan(notebooks, parameters, failures)
    _announce(needs, missing, parameters.get("profile"), max(1, workers.count))
    if not dry_run:
        store = Store(Path(parameters["output_dir"]))
        store.prepare()
        outcomes = workers.train(list(missing.values()), device) if missing else ()
        for number, (job, outcome) in enumerate(outcomes, 1):
            if isinstance(outcome, Record):
                news = f"Hits@1 {outcome.metrics['hits@1']:.3f} in {outcome.seconds:.0f} s"
            else:
                news = f"failed: {outcome}"
                failures |= {name: f"{job.spec}: {outcome}" for name, keys in needs.items() if job.spec.key in keys}
            print(f"[{number}/{len(missing)}] {job.spec}: {news}", flush=True)
        for notebook in notebooks:
            if notebook.name not in failures and (problem := _execute(notebook, parameters, store.output_dir)):
                failures[notebook.name] = problem
        print(f"Executed {len(notebooks) - len(failures)} of {len(notebooks)} notebooks.")
    for name, problem in failures.items():
        print(f"FAILED {name}: {problem}")
    return not failures


def _plan(
    notebooks: Sequence[Notebook], parameters: Mapping[str, Any], failures: dict[str, str]
) -> tuple[dict[str, set[str]], dict[str, Job]]:
    """The keys of the runs that each notebook needs, and a job for each run that has no record."""
    needs: dict[str, set[str]] = {}
    missing: dict[str, Job] = {}
    for notebook in notebooks:
        try:
            study = notebook.study(parameters)
            specs = [planned.spec for planned in study.planned if planned.required] if study else []
            needs[notebook.name] = {spec.key for spec in specs}
            for spec in specs:
                assert study
                keep_model = spec.key in study.models_wanted
                if (keep_model or spec.key not in missing) and not study.store.find(spec, study.device):
                    missing[spec.key] = Job(spec, study.store, keep_model)
        except Exception as error:  # one failing notebook must not stop the others
            failures[notebook.name] = f"{type(error).__name__}: {error}"
    return needs, missing


def _announce(needs: Mapping[str, set[str]], missing: Mapping[str, Job], profile: str | None, at_once: int) -> None:
    for name, keys in needs.items():
        print(f"  {name}: {len(keys)} runs, {len(keys & missing.keys())} to train")
    total = len(set().union(*needs.values()))
    print(f"{total} runs are needed; {total - len(missing)} have a record and {len(missing)} are to train.")
    if missing:
        specs = [job.spec for job in missing.values()]
        print(PAPER_COST if profile == "paper" else estimates.duration(specs, at_once)[1], flush=True)


def _execute(notebook: Notebook, parameters: Mapping[str, Any], output_dir: Path) -> str | None:
    """What went wrong, if anything. The executed copy is kept either way."""
    print(f"Executing {notebook.name}", flush=True)
    logging.getLogger("papermill").setLevel(logging.ERROR)
    executed = output_dir / "executed" / notebook.path.name
    executed.parent.mkdir(exist_ok=True)
    try:
        papermill.execute_notebook(notebook.path, executed, notebook.own(parameters), progress_bar=False)
    except papermill.PapermillExecutionError as error:
        return f"{error.ename}: {error.evalue}"
    except Exception as error:  # a dead kernel, say
        return f"{type(error).__name__}: {error}"
    return None
