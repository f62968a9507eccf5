"""Training one run, or finding its record."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from kgalign.data import registry
from kgalign.data.benchmark import make_task
from kgalign.data.graph import Task
from kgalign.data.protocol import Protocol
from kgalign.errors import KgalignError
from kgalign.experiments import machine
from kgalign.experiments.checkout import output_folder
from kgalign.experiments.record import Record
from kgalign.experiments.scoring import evaluate, history_line
from kgalign.experiments.spec import RunSpec
from kgalign.experiments.store import Store
from kgalign.matching.scorers import Scorer
from kgalign.matching.search import EmbeddingScorer
from kgalign.methods import chosen_method
from kgalign.methods.base import Method, fit
from kgalign.methods.checkpoints import Checkpoint, LoopState
from kgalign.methods.runtime import Runtime, Step, resolve_device
from kgalign.progress import progress_bar, show

CHANCE_MARGIN = 5  # Hits@1 below this many times a blind guess's is reported as chance


@dataclass(frozen=True, eq=False)
class Result:
    """A run's record and, if it was trained just now, its task and scorer."""

    record: Record
    task: Task | None = None
    scorer: Scorer | None = None

    @property
    def metrics(self) -> dict[str, float]:
        """Hits@1, Hits@5, Hits@10 and MRR under the method's published decoder."""
        return self.record.metrics

    @property
    def reused(self) -> bool:
        """Whether the result comes from a record, and so holds no model."""
        return self.scorer is None

    @property
    def history(self) -> pd.DataFrame:
        """A row for each iteration or check of the training."""
        return pd.DataFrame(self.record.history)

    def top(self, source: str, k: int = 5) -> pd.DataFrame:
        """The k best candidates of one source entity, given by its IRI, name or label."""
        if self.task is None or self.scorer is None:
            raise KgalignError("This result comes from a record, which holds no model. Run it with retrain=True.")
        ranking = self.scorer.top_k(self.task.source.find(source), self.task.target_candidates, k)
        listed = ranking.targets[0] >= 0
        names = self.task.target.names[ranking.targets[0, listed]]
        return pd.DataFrame({"target": names, "score": ranking.scores[0, listed]}, range(1, len(names) + 1))

    def _summary(self) -> tuple[str, pd.DataFrame]:
        record = self.record
        title = f"{record.method} on {record.dataset}, fold {record.fold}, seed {record.seed}"
        title += f"; its published decoder is {record.decoder}" + (" (record reused)" if self.reused else "")
        return title, pd.DataFrame(record.decoders).T.map("{:.3f}".format)

    def __repr__(self) -> str:
        title, table = self._summary()
        return f"{title}\n{table}"

    def _repr_html_(self) -> str:
        title, table = self._summary()
        return f"<p>{escape(title)}</p>{table.to_html(border=0)}"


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
        return Result(record)
    return train_and_save(spec, store, device)


def train_and_save(spec: RunSpec, store: Store, device: str, keep_model: bool = False) -> Result:
    """Train with checkpoints, and put the record in the store; with `keep_model`, the embeddings too."""
    store.prepare()
    checkpoint = store.checkpoint_path(spec, resolve_device(device))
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
    with machine.Meter() as meter, progress_bar(str(spec)) as bar:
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
    return Result(Record.model_validate_json(record.to_json()), task, scorer)
