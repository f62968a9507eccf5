"""Everything that decides a run's result, and so finds its record again."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from kgalign.data.benchmark import Protocol
from kgalign.data.registry import Dataset, digest
from kgalign.errors import KgalignError, unknown
from kgalign.experiments.record import Record
from kgalign.methods import METHODS, Method, method_class

SEEDS = range(2**32)


@dataclass(frozen=True, eq=False)
class RunSpec:
    method: Method
    dataset: Dataset
    protocol: Protocol = field(default_factory=Protocol)
    seed: int = 0

    def __post_init__(self) -> None:
        if self.protocol.fold not in self.dataset.folds:
            raise unknown(f"fold of {self.dataset.name}", self.protocol.fold, self.dataset.folds)
        if self.seed not in SEEDS:
            raise KgalignError(f"Bad seed {self.seed!r}. A seed is a whole number from 0 to {SEEDS[-1]}.")

    @property
    def method_name(self) -> str:
        return getattr(self.method, "name", type(self.method).__name__)

    @property
    def reusable(self) -> bool:
        """A user's own class can change from one cell to the next without any trace in its settings."""
        return self.method_name in METHODS and type(self.method) is method_class(self.method_name)

    @cached_property
    def identity(self) -> dict[str, Any]:
        return {
            "method": self.method_name,
            "revision": getattr(self.method, "revision", 1),
            "settings": self.method.model_dump(mode="json") if isinstance(self.method, Method) else {},
            "fingerprint": self.dataset.fingerprint,
            "protocol": self.protocol.model_dump(mode="json", exclude_defaults=True),
            "seed": self.seed,
        }

    def made(self, record: Record) -> bool:
        """Whether `record` is of this run. A setting that it lacks did not exist yet, and counts at its default."""
        identity = self.identity
        return (
            all(getattr(record, name) == identity[name] for name in ("seed", "fingerprint", "method", "revision"))
            and Protocol.defaults() | record.protocol == self.protocol.model_dump(mode="json")
            and self.method.defaults() | record.settings == identity["settings"]
        )

    @cached_property
    def key(self) -> str:
        return digest(self.identity)

    @property
    def stem(self) -> Path:
        return Path(self.method_name, f"{self.dataset.name}-{self.key}")

    def __str__(self) -> str:
        fold = f", fold {self.protocol.fold}" if len(self.dataset.folds) > 1 else ""
        return f"{self.method_name} on {self.dataset.name}{fold}, seed {self.seed}"
