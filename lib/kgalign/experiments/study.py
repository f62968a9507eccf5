"""A notebook's parameters, the runs that it asks for, and where its tables and figures go."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Annotated, Any, TypeVar

import pandas as pd
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, TypeAdapter, ValidationError

from kgalign.data import registry
from kgalign.data.benchmark import Benchmark, Protocol
from kgalign.errors import KgalignError, unknown
from kgalign.experiments.checkout import output_folder
from kgalign.experiments.noise import Noise, seed_noise
from kgalign.experiments.record import Record
from kgalign.experiments.running import train_and_save
from kgalign.experiments.spec import RunSpec
from kgalign.experiments.store import Store
from kgalign.matching.metrics import METRICS
from kgalign.methods import method_class
from kgalign.methods.base import PROFILES
from kgalign.parts.runtime import device_kind
from kgalign.settings import Settings, listed, parsed

T = TypeVar("T")
SMOKE_DATASET = "demo-300"


Several = Annotated[list[T], BeforeValidator(listed), Field(min_length=1)]


class Parameters(Settings):
    profile: str = "standard"
    datasets: Several[Annotated[str, BeforeValidator(str)]] = ["demo"]  # noqa: RUF012
    seeds: Several[NonNegativeInt] = [0]  # noqa: RUF012
    folds: Several[PositiveInt] = [1]  # noqa: RUF012
    settings: Annotated[dict[str, Any], BeforeValidator(lambda value: parsed(value) or {})] = {}  # noqa: RUF012
    device: str = "auto"
    output_dir: Annotated[str, BeforeValidator(str)] = "output"
    use_committed: bool = True


@dataclass(frozen=True)
class Planned:
    variant: Any  # the row or curve of the notebook that the run belongs to
    spec: RunSpec
    required: bool  # or else shown only if it has a record


class Study:
    """Converts and checks a notebook's parameters. `plan` names runs, and `run` reuses or trains them."""

    def __init__(self, **values: Any) -> None:
        given = Parameters(**values)
        if given.profile not in PROFILES:
            raise unknown("profile", given.profile, PROFILES)
        device_kind(given.device)
        self.profile, self.settings, self.device = given.profile, given.settings, given.device
        self.smoke = given.profile == "smoke"
        self.seeds, self.folds = (values[: 2 if self.smoke else None] for values in (given.seeds, given.folds))
        self.datasets = [registry.dataset(name) for name in ([SMOKE_DATASET] if self.smoke else given.datasets)]
        self.store = Store(output_folder(given.output_dir), given.use_committed)
        self.planned: list[Planned] = []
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
        **protocol: Any,
    ) -> list[RunSpec]:
        """Ask for `method` on each data set (or those in `only`), seed and fold.

        The data sets in `if_recorded`, and all runs that are not `required`, are shown where they have a
        record and never trained. `overridden` says whether the notebook's `settings` apply to this method.
        """
        configured = method_class(method).configured(
            self.profile, **(self.settings if overridden else {}) | dict(settings or {})
        )
        wanted = [data for data in self.datasets if self.smoke or only is None or data.name in only]
        named = {data.name for data in self.datasets}
        extra = [registry.dataset(name) for name in if_recorded if name not in named and not self.smoke]
        found = []
        for data, seed in product(wanted + extra, seeds or self.seeds):
            for fold in (folds or self.folds) if len(data.folds) > 1 else data.folds:
                found.append(RunSpec(configured, data, Protocol(fold=fold, **protocol), seed))
                self.planned.append(Planned(variant, found[-1], required and data not in extra))
        return found

    def run(self) -> pd.DataFrame:
        """A row for each planned run: its metrics and record, or NaN and None if it was not run."""
        records: dict[str, Record | None] = {}
        reused, trained = Counter[str](), 0
        for planned in sorted(self.planned, key=lambda planned: not planned.required):
            spec = planned.spec
            if spec.key in records:
                continue
            records[spec.key] = record = self.store.find(spec, self.device)
            if record:
                reused[f"{record.hardware} ({record.device})"] += 1
            elif planned.required:
                keep_model = spec.key in self.models_wanted
                records[spec.key] = train_and_save(spec, self.store, self.device, keep_model).record
                trained += 1
        origins = "; ".join(f"{count} from {hardware}" for hardware, count in sorted(reused.items()))
        print(f"Runs reused: {reused.total()}" + (f" ({origins})" if origins else "") + f". Runs trained: {trained}.")
        return pd.DataFrame([_row(planned, records[planned.spec.key]) for planned in self.planned])

    def seed_noise(self, method: str) -> dict[str, Noise]:
        """Each metric's deviation between seeds, pooled over the recorded runs of `method` in this profile."""
        settings = method_class(method).configured(self.profile).model_dump(mode="json")
        records = [record for record in self.store.records(method) if record.settings == settings]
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
