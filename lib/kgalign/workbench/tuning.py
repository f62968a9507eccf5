"""A search of a method's settings with Optuna, which sees validation links alone."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import optuna
import pandas as pd
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from kgalign.data import registry
from kgalign.data.protocol import Protocol
from kgalign.errors import DivergedError, KgalignError, unknown
from kgalign.experiments import estimates
from kgalign.experiments.checkout import output_folder
from kgalign.experiments.running import train_and_save
from kgalign.experiments.spec import RunSpec
from kgalign.experiments.store import Store
from kgalign.matching.metrics import METRICS
from kgalign.methods import chosen_method
from kgalign.methods.base import Method
from kgalign.methods.devices import resolve_device
from kgalign.progress import progress_bar
from kgalign.settings import spelt

RANDOM_TRIALS = 5  # before Optuna's TPE begins to follow the good ones


@dataclass(frozen=True, eq=False)
class Tuning:
    """What `tune` returns."""

    best: Method
    """The method with the best settings, ready for `run` or `compare`."""
    settings: dict[str, Any]
    """Its values of the settings that were searched."""
    trials: pd.DataFrame
    """A row for each trial, in order: its settings, and its metrics on the validation links. Trial 0 is the start."""

    def _title(self) -> str:
        settings = ", ".join(f"{name}={spelt(value)}" for name, value in self.settings.items())
        return f"Best of {len(self.trials)} trials, on validation links: {settings}"

    def __repr__(self) -> str:
        return f"{self._title()}\n{self.trials}"

    def _repr_html_(self) -> str:
        return f"<p>{escape(self._title())}</p>{self.trials.to_html(border=0, float_format='{:.3g}'.format)}"


def tune(
    method: str | Method,
    dataset: str | Path,
    space: Mapping[str, Any],
    *,
    trials: int = 20,
    metric: str = "mrr",
    profile: str = "standard",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    output_dir: str | Path = "output",
    **protocol: Any,
) -> Tuning:
    """Search `space` for the settings that score best on the validation links.

    The first trial has the method's own settings, so the best is never worse than those. Each trial is saved as a run,
    and the search follows `seed`. So the same call resumes after an interruption, and more `trials` extend it.

    >>> tune("gcn", "demo-300", {"rate": (0.001, 0.1), "layers": [1, 2]}, trials=3, profile="smoke").trials.shape
    (3, 6)

    Args:
        method: A name from `METHODS`, or a Method object.
        dataset: A benchmark's name, `demo`, `demo-SIZE`, or a folder. One without validation links holds out seeds.
        space: For each setting, a list of choices, a tuple `(low, high)`, or an Optuna distribution. A range of whole
            numbers gives whole numbers, and one that spans a factor of ten or more is searched on a log scale.
        trials: How many settings to try in all.
        metric: What to maximise: `hits@1`, `hits@5`, `hits@10` or `mrr`.
        profile: For a method that is given by name.
        settings: Changes to such a method that hold in all trials.
        seed: Of the search, and of each run.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        output_dir: Where the trials' records are looked for and written.
        **protocol: Fields of a `Protocol`, such as `fold`. `scored_on` is always `validation`.
    """
    start = chosen_method(method, profile, settings)
    if not isinstance(start, Method):
        raise KgalignError("Only a subclass of kgalign.Method has settings to tune.")
    if metric not in METRICS:
        raise unknown("metric", metric, METRICS)
    if protocol.pop("scored_on", "validation") != "validation":
        raise KgalignError("Settings are tuned on validation links only.")
    if not (isinstance(space, Mapping) and space and isinstance(trials, int) and trials > 0):
        raise KgalignError("A search needs at least one trial, and a space such as {'rate': (0.001, 0.1)}.")
    distributions = {name: _distribution(start, name, values) for name, values in space.items()}
    data = registry.dataset(dataset)
    store = Store(output_folder(output_dir))

    def spec_of(values: dict[str, Any]) -> RunSpec:
        return RunSpec(start.changed(**values), data, Protocol(scored_on="validation", **protocol), seed)

    def scored(values: dict[str, Any]) -> dict[str, float]:
        try:
            spec = spec_of(values)
            return (store.find(spec, device) or train_and_save(spec, store, device).record).metrics
        except DivergedError as error:
            print(f"{values}: {error}", file=sys.stderr)
            return dict.fromkeys(METRICS, 0.0)

    if not store.find(spec_of({}), device):
        estimates.announce([spec_of({})] * trials, resolve_device(device))
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    search = optuna.create_study(
        direction="maximize", sampler=optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed)
    )
    tried = [{name: getattr(start, name) for name in space}]
    with progress_bar("Trials", unit="trial", total=trials, initial=1) as bar:
        scores = [scored({})]
        for _ in range(1, trials):
            trial = search.ask(distributions)
            tried.append(trial.params)
            scores.append(scored(trial.params))
            search.tell(trial, scores[-1][metric])
            bar.update()
    table = pd.DataFrame(tried).join(pd.DataFrame(scores)).rename_axis("trial")
    best = tried[table[metric].argmax()]
    return Tuning(start.changed(**best), best, table)


def _distribution(method: Method, name: str, values: Any) -> BaseDistribution:
    """One setting's part of the space. Its choices, or its two ends, are checked before anything is trained."""
    if isinstance(values, BaseDistribution):
        return values
    is_range = isinstance(values, tuple) and len(values) == 2 and all(type(end) in (int, float) for end in values)
    if not (isinstance(values, list | tuple | range) and values) or (is_range and values[0] >= values[1]):
        raise KgalignError(f"Bad space {values!r} for '{name}'. Give a list of choices, or a tuple (low, high).")
    checked = [getattr(method.changed(**{name: value}), name) for value in values]
    if not is_range:
        return CategoricalDistribution(checked)
    low, high = checked
    kind = IntDistribution if isinstance(low, int) else FloatDistribution
    return kind(low, high, log=low > 0 and high >= 10 * low)
