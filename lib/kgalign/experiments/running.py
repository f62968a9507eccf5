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
from kgalign.data.benchmark import Protocol, pose
from kgalign.data.graph import Task
from kgalign.errors import KgalignError
from kgalign.experiments import machine
from kgalign.experiments.checkout import output_folder
from kgalign.experiments.evaluation import evaluate, history_line
from kgalign.experiments.record import Record
from kgalign.experiments.spec import RunSpec
from kgalign.experiments.store import Store
from kgalign.matching.scorers import EmbeddingScorer, Scorer
from kgalign.methods import Method, chosen_method
from kgalign.methods.base import fit
from kgalign.parts.checkpoints import Checkpoint, Kept
from kgalign.parts.runtime import Runtime, Step, resolve_device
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
        return self.record.metrics

    @property
    def reused(self) -> bool:
        return self.scorer is None

    @property
    def history(self) -> pd.DataFrame:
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
    """Train `method` on `dataset` and score it, or reuse the record that `output_dir` has of that run.

    `method` is a name or a Method object, which is always trained. `protocol` takes `seed_ratio`,
    `wrong_seeds` and `scored_on`.
    """
    retrain, method = retrain or not isinstance(method, str), chosen_method(method, profile, settings)
    protocol.update(fold=fold, pool=pool)
    spec = RunSpec(method, registry.dataset(dataset), Protocol(**protocol), seed)
    store = Store(output_folder(output_dir))
    if not retrain and (record := store.find(spec, device)):
        return Result(record)
    return train_and_save(spec, store, device)


def train_and_save(spec: RunSpec, store: Store, device: str, keep_model: bool = False) -> Result:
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
    """With a `checkpoint`, the run saves its state there every minute, and goes on from it if it exists."""
    device = resolve_device(device)
    ran_on = machine.describe(device)
    benchmark = spec.dataset.load()  # outside the meter, since it may download
    log = Kept(history=[])
    if checkpoint and checkpoint.exists():
        print(f"Resuming {spec} from {checkpoint}.", file=sys.stderr)
    with machine.Meter() as meter, progress_bar(str(spec)) as bar:
        task, answers = pose(benchmark, spec.protocol)

        def observe(step: Step) -> None:
            if step.values:
                log["history"].append(history_line(step, answers) | {"seconds": meter.elapsed})
            show(bar, step.number, step.total)

        runtime = Runtime(
            spec.seed, device, observe, checkpoint=Checkpoint(checkpoint, (meter, log)) if checkpoint else None
        )
        scorer = fit(spec.method, task, runtime)
        measured = evaluate(scorer, getattr(spec.method, "decoder", "nearest"), task, answers)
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
