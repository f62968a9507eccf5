"""A notebook's parameters, the runs that it asks for, and where its tables and figures go."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Annotated, Any, TypeVar

import pandas as pd
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, TypeAdapter, ValidationError

from kgalign.data import registry
from kgalign.data.benchmark import Benchmark
from kgalign.data.protocol import Protocol
from kgalign.errors import KgalignError, unknown
from kgalign.experiments.checkout import output_folder
from kgalign.experiments.noise import Noise, seed_noise
from kgalign.experiments.record import Record
from kgalign.experiments.running import find_or_train
from kgalign.experiments.spec import RunSpec, settings_of
from kgalign.experiments.store import Store
from kgalign.matching.metrics import METRICS
from kgalign.methods import PROFILES, method_class
from kgalign.methods.devices import device_kind
from kgalign.settings import Settings, listed, parsed

T = TypeVar("T")
SMOKE_DATASET = "demo-300"


Several = Annotated[list[T], BeforeValidator(listed), Field(min_length=1)]


class Parameters(Settings):
    """What every notebook's `parameters` cell may set."""

    profile: str = "standard"
    """`faithful`, `standard` or `paper`. `smoke` takes seconds, and puts a generated pair in place of benchmarks."""
    datasets: Several[Annotated[str, BeforeValidator(str)]] = ["demo"]  # noqa: RUF012
    """Names or folders. Some notebooks also show further sets where these have records; name one to train it."""
    seeds: Several[NonNegativeInt] = [0]  # noqa: RUF012
    """The random seeds to run."""
    folds: Several[PositiveInt] = [1]  # noqa: RUF012
    """The folds to run, on a data set that has several."""
    settings: Annotated[dict[str, Any], BeforeValidator(lambda value: parsed(value) or {})] = {}  # noqa: RUF012
    """Changes to the notebook's main method, such as `{width: 500}`."""
    device: str = "auto"
    """`auto`, `cpu`, `cuda` or `cuda:N`. Naming one reuses only records made on that kind of device."""
    output_dir: Annotated[str, BeforeValidator(str)] = "output"
    """Where everything is written. From `notebooks/`, a relative path starts at the repository."""
    use_committed: bool = True
    """Whether the records in `results/` are reused."""


@dataclass(frozen=True)
class Planned:
    """A run that a notebook has asked for."""

    variant: Any
    """The row or curve of the notebook that the run belongs to."""
    spec: RunSpec
    required: bool
    """Whether it is trained if it has no record. If not, it is shown only where it has one."""
    standard: RunSpec
    """The same run under the `standard` profile."""


class Study:
    """The runs of one notebook. It takes the fields of `Parameters`.

    `plan` names runs, and `run` reuses or trains them.

    >>> study = Study(profile="smoke", datasets=["demo-300"], seeds=[0, 1])
    >>> _ = study.plan("GCN", "gcn")
    >>> study.run()[["variant", "dataset", "seed"]]
    Runs reused: 0. Runs trained: 2.
      variant   dataset  seed
    0     GCN  demo-300     0
    1     GCN  demo-300     1
    """

    def __init__(self, **values: Any) -> None:
        given = Parameters(**values)
        if given.profile not in PROFILES:
            raise unknown("profile", given.profile, PROFILES)
        device_kind(given.device)
        self.profile = given.profile
        self.settings = given.settings
        self.device = given.device
        self.smoke = given.profile == "smoke"
        self.seeds = given.seeds[:2] if self.smoke else given.seeds
        self.folds = given.folds[:2] if self.smoke else given.folds
        self.datasets = registry.datasets(_without_benchmarks(given.datasets) if self.smoke else given.datasets)
        self.store = Store(output_folder(given.output_dir), given.use_committed)
        self.planned: list[Planned] = []
        self.budget: dict[str, Any] = {}
        """Settings that shorten the main method's `faithful` runs, for a sweep. The user's `settings` overrule them."""
        self.models_wanted: set[str] = set()

    @staticmethod
    def several(kind: Any, name: str, value: Any) -> list[Any]:
        """A notebook's own list parameter, converted and checked like the common ones."""
        try:
            return TypeAdapter(Several[kind]).validate_python(value)
        except ValidationError as error:
            raise KgalignError(f"Bad value {value!r} for '{name}'. {error.errors()[0]['msg']}.") from None

    def plan(
        self,
        variant: Any,
        method: str,
        settings: Mapping[str, Any] | None = None,
        *,
        only: Iterable[str] | None = None,
        seeds: Sequence[int] | None = None,
        folds: Sequence[int] | None = None,
        if_recorded: Sequence[str] = (),
        required: bool = True,
        overridden: bool = True,
        profile: str | None = None,
        **protocol: Any,
    ) -> list[RunSpec]:
        """Ask for a method on each data set, seed and fold, and return those runs.

        Args:
            variant: The row or curve that the runs belong to.
            method: The method's name.
            settings: Changes to its settings.
            only: The names of the data sets to use, if not all of the study's.
            seeds: In place of the study's.
            folds: In place of the study's.
            if_recorded: Further data sets, which are shown where they have records and never trained.
            required: If false, that holds for all these runs.
            overridden: Whether the notebook's `settings` apply to this method.
            profile: In place of the study's, unless that is `smoke`.
            **protocol: Fields of a `Protocol`.
        """
        changes = (self.settings if overridden else {}) | dict(settings or {})
        profile = profile if profile and not self.smoke else self.profile
        budget = self.budget if overridden and profile == "faithful" else {}
        configured = method_class(method).configured(profile, **budget | changes)
        standard = method_class(method).configured(**changes)
        wanted = [data for data in self.datasets if self.smoke or only is None or data.name in only]
        named = {data.name for data in self.datasets}
        extra = [registry.dataset(name) for name in if_recorded if name not in named and not self.smoke]
        found = []
        for data, seed in product(wanted + extra, seeds or self.seeds):
            for fold in (folds or self.folds) if len(data.folds) > 1 else data.folds:
                found.append(RunSpec(configured, data, Protocol(fold=fold, **protocol), seed))
                self.planned.append(
                    Planned(variant, found[-1], required and data not in extra, replace(found[-1], method=standard))
                )
        return found

    def run(self) -> pd.DataFrame:
        """A row for each planned run: its metrics and record, or NaN and None if it was not run.

        Under `faithful`, the column `standard` has the Hits@1 of the same run under that profile, if recorded.
        """
        optional = {
            each.spec.key: self.store.find(each.spec, self.device) for each in self.planned if not each.required
        }
        specs = [each.spec for each in self.planned if each.required or optional[each.spec.key]]
        found = find_or_train(specs, self.store, self.device, self.models_wanted)
        records = {spec.key: record for spec, record in zip(specs, found, strict=True)}
        runs = pd.DataFrame([_row(planned, records.get(planned.spec.key)) for planned in self.planned])
        if self.profile == "faithful":
            runs["standard"] = [self._standard_hits(planned) for planned in self.planned]
        return runs

    def _standard_hits(self, planned: Planned) -> float:
        record = self.store.find(planned.standard, self.device) if planned.standard.key != planned.spec.key else None
        return record.metrics["hits@1"] if record else float("nan")

    def seed_noise(self, method: str) -> dict[str, Noise]:
        """Each metric's deviation between seeds, pooled over the recorded runs of `method` in this profile."""
        budgets = [{}, self.budget] if self.profile == "faithful" else [{}]
        settings = [method_class(method).configured(self.profile, **each).model_dump(mode="json") for each in budgets]
        records = [record for record in self.store.records(method) if settings_of(record) in settings]
        records = [record for record in records if self.smoke or record.dataset in registry.REMOTES]
        return {metric: seed_noise(records, metric) for metric in METRICS}

    def of_data(self, name: str, compute: Callable[[Benchmark], T], if_recorded: Sequence[str] = ()) -> dict[str, T]:
        """`compute` of each data set, by its title, kept as a derived value."""
        found = {
            data.title: self.derived(name, data.fingerprint, partial(lambda d: compute(d.load()), data))
            for data in self.datasets
        }
        for data in map(registry.dataset, () if self.smoke else if_recorded):
            if kept := self.store.find_derived(name, data.fingerprint):
                found[data.title] = kept
        return found

    def derived(self, name: str, depends_on: Any, compute: Callable[[], T]) -> T:
        """A small JSON value that takes data or models to compute, reused by the same rule as a record."""
        if self.store.find_derived(name, depends_on) is None:
            self.store.save_derived(name, depends_on, compute())
        return self.store.find_derived(name, depends_on)


def _without_benchmarks(names: list[str]) -> list[str]:
    """`smoke` downloads nothing. It keeps the folders and generated pairs, and says what it leaves out."""
    kept = [name for name in names if name not in registry.REMOTES] or [SMOKE_DATASET]
    if left_out := [name for name in names if name in registry.REMOTES]:
        print(f"The smoke profile downloads nothing, so it runs on {', '.join(kept)} and not {', '.join(left_out)}.")
    return kept


def _row(planned: Planned, record: Record | None) -> dict[str, Any]:
    spec = planned.spec
    return {
        "variant": planned.variant,
        "dataset": spec.dataset.title,
        "name": spec.dataset.name,
        "fold": spec.protocol.fold,
        "seed": spec.seed,
        **(record.metrics if record else dict.fromkeys(METRICS, float("nan"))),
        "record": record,
    }
