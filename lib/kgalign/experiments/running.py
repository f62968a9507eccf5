"""Training one run, or finding its record."""

import sys
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from kgalign.data import registry
from kgalign.data.benchmark import make_task
from kgalign.data.protocol import Protocol
from kgalign.experiments import estimates, machine
from kgalign.experiments.checkout import output_folder
from kgalign.experiments.record import Record
from kgalign.experiments.result import Result
from kgalign.experiments.scoring import Trained, evaluate, history_line
from kgalign.experiments.spec import RunSpec, title_of
from kgalign.experiments.store import Store
from kgalign.matching.search import EmbeddingScorer
from kgalign.methods import chosen_method
from kgalign.methods.base import Method, fit
from kgalign.methods.checkpoints import Checkpoint, LoopState
from kgalign.methods.devices import explained_memory_errors, resolve_device
from kgalign.methods.interrupts import INTERRUPTS
from kgalign.methods.runtime import Runtime, Step
from kgalign.progress import progress_bar, show

CHANCE_MARGIN = 5  # Hits@1 below this many times a blind guess's is reported as chance


def run(
    method: str | Method,
    dataset: str | Path,
    *,
    profile: str = "standard",
    fold: int = 1,
    pool: str = "test",
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    output_dir: str | Path = "output",
    retrain: bool = False,
    **protocol: Any,
) -> Result:
    """Train a method on a benchmark and score it, or reuse the record of that run.

    >>> result = run("gcn", "demo-300", profile="smoke", settings={"epochs": 8})
    >>> sorted(result.metrics)
    ['hits@1', 'hits@10', 'hits@5', 'mrr']

    Args:
        method: A name from `METHODS`, or a Method object, which is always trained.
        dataset: A benchmark's name, `demo`, `demo-SIZE`, or a benchmark folder.
        profile: A name from `PROFILES`.
        fold: Which of the benchmark's splits to use.
        pool: The candidates: `test` or `all`.
        seed: Of the random numbers.
        settings: Changes to the method's settings. `method_class(name)?` lists them.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        output_dir: Where records are looked for and written.
        retrain: Whether to train even if the run has a record.
        **protocol: The other fields of a `Protocol`: `seed_ratio`, `wrong_seeds` and `scored_on`.
    """
    retrain = retrain or not isinstance(method, str)
    method = chosen_method(method, profile, settings)
    protocol.update(fold=fold, pool=pool)
    spec = RunSpec(method, registry.dataset(dataset), Protocol(**protocol), seed)
    store = Store(output_folder(output_dir))
    if not retrain and (record := store.find(spec, device)):
        return Result(record, title_of(method), partial(_trained_again, spec, device))
    estimates.announce([spec], resolve_device(device))
    return train_and_save(spec, store, device)


def _trained_again(spec: RunSpec, device: str) -> Trained:
    estimates.announce([spec], resolve_device(device))
    model = train(spec, device).model
    assert isinstance(model, Trained)
    return model


def find_or_train(
    specs: Sequence[RunSpec], store: Store, device: str, keep_models: Container[str] = (), retrain: bool = False
) -> list[Record]:
    """The record of each run. Those that the store lacks are announced, and then trained and saved one by one.

    `keep_models` has the keys of the runs whose embeddings are to be saved too.
    """
    names = [(spec.key, spec.is_builtin or spec.code or id(spec.method)) for spec in specs]
    distinct = dict(zip(names, specs, strict=True))
    found = {name: record for name, spec in distinct.items() if not retrain and (record := store.find(spec, device))}
    reused = Counter(f"{record.hardware} ({record.device})" for record in found.values())
    missing = {name: spec for name, spec in distinct.items() if name not in found}
    if missing:
        estimates.announce(list(missing.values()), resolve_device(device))
        with progress_bar("Runs", unit="run", total=len(missing)) as bar:
            for name, spec in missing.items():
                found[name] = train_and_save(spec, store, device, spec.key in keep_models).record
                bar.update()
    origins = "; ".join(f"{count} from {hardware}" for hardware, count in sorted(reused.items()))
    print(f"Runs reused: {reused.total()}" + (f" ({origins})" if origins else "") + f". Runs trained: {len(missing)}.")
    return [found[name] for name in names]


def train_and_save(spec: RunSpec, store: Store, device: str, keep_model: bool = False) -> Result:
    """Train with checkpoints, and put the record in the store; with `keep_model`, the embeddings too."""
    store.prepare()
    checkpoint = store.checkpoint_path(spec, resolve_device(device))
    with INTERRUPTS.handled():
        result = train(spec, device, checkpoint)
        if keep_model:
            assert isinstance(result.scorer, EmbeddingScorer)
            store.save_model(spec, result.scorer)
        store.save(spec, result.record)
        if checkpoint:
            checkpoint.unlink(missing_ok=True)
    return result


def train(spec: RunSpec, device: str, checkpoint: Path | None = None) -> Result:
    """Train and score. With a `checkpoint`, the run saves its state there every minute, and goes on from it."""
    device = resolve_device(device)
    ran_on = machine.describe(device)
    benchmark = spec.dataset.load()  # outside the meter, since it may download
    log = LoopState(history=[])
    with machine.Meter() as meter, progress_bar(f"{spec}, on {device}") as bar, explained_memory_errors(spec.method):
        task, answers = make_task(benchmark, spec.protocol)

        def observe(step: Step) -> None:
            if step.values:
                log["history"].append(history_line(step, answers) | {"seconds": meter.elapsed})
            show(bar, step.number, step.total)

        saved = Checkpoint(checkpoint, (meter, log)) if checkpoint else None
        runtime = Runtime(spec.seed, device, observe, checkpoint=saved)
        scorer = fit(spec.method, task, runtime)
        measured = evaluate(scorer, spec.decoder, task, answers)
    if measured["metrics"]["hits@1"] * len(answers.targets) < CHANCE_MARGIN:
        print(f"Warning: {spec} ended at about chance level.", file=sys.stderr)
    identity: dict[str, Any] = spec.identity | {"protocol": spec.protocol.model_dump()}
    record = Record(
        **identity,
        **dict(ran_on),
        **measured,
        dataset=spec.dataset.name,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        seconds=meter.seconds,
        cpu_seconds=meter.cpu_seconds,
        peak_memory_mb=meter.peak_memory_mb,
        facts=runtime.facts,
        history=log["history"],
    )
    # As a later reader will see it, so that a fresh and a reused run agree to the last digit.
    return Result(Record.model_validate_json(record.to_json()), title_of(spec.method), Trained(task, answers, scorer))
