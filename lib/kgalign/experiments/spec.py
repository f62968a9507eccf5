"""Everything that decides a run's result, and so finds its record again."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from kgalign.data.protocol import Protocol
from kgalign.data.registry import Dataset, digest
from kgalign.errors import KgalignError, unknown
from kgalign.experiments.code_digest import code_digest
from kgalign.experiments.record import Record
from kgalign.matching.decoders import DECODERS
from kgalign.methods import METHODS, method_class
from kgalign.methods.base import Method

SEEDS = range(2**32)


@dataclass(frozen=True, eq=False)
class RunSpec:
    """One run: a method with its settings, a data set, a protocol and a random seed."""

    method: Method
    dataset: Dataset
    protocol: Protocol = field(default_factory=Protocol)
    seed: int = 0

    def __post_init__(self) -> None:
        if self.protocol.fold not in self.dataset.folds:
            raise unknown(f"fold of {self.dataset.name}", self.protocol.fold, self.dataset.folds)
        if self.seed not in SEEDS:
            raise KgalignError(f"Bad seed {self.seed!r}. A seed is a whole number from 0 to {SEEDS[-1]}.")
        if self.decoder not in DECODERS:
            raise unknown("decoder", self.decoder, DECODERS)

    @property
    def method_name(self) -> str:
        """The method's `name`, or else that of its class."""
        return getattr(self.method, "name", type(self.method).__name__)

    @property
    def decoder(self) -> str:
        """The decoder of the run's main metrics."""
        return getattr(self.method, "decoder", "nearest")

    @property
    def is_builtin(self) -> bool:
        """Whether the method is the library's own. A user's class can change with no trace in its settings."""
        return _is_builtin(self.method)

    @cached_property
    def code(self) -> str | None:
        """A hash of a user's class, which tells it from its earlier self. None if it cannot be hashed."""
        return code_digest(self.method)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """The fields of a record that say which run it is of."""
        return {
            "method": self.method_name,
            "revision": getattr(self.method, "revision", 1),
            "settings": self.method.model_dump(mode="json") if isinstance(self.method, Method) else {},
            "fingerprint": self.dataset.fingerprint,
            "protocol": self.protocol.model_dump(mode="json", exclude_defaults=True),
            "seed": self.seed,
        }

    def made(self, record: Record) -> bool:
        """Whether `record` is of this run. A setting that it lacks did not exist yet, and is `assumed`."""
        identity = self.identity
        return (
            all(getattr(record, name) == identity[name] for name in ("seed", "fingerprint", "method", "revision"))
            and Protocol.defaults() | record.protocol == self.protocol.model_dump(mode="json")
            and self.method.assumed() | record.settings == identity["settings"]
        )

    @cached_property
    def key(self) -> str:
        """A short hash of the identity, for the names of files."""
        settings = self.method.identifying() if isinstance(self.method, Method) else {}
        return digest(self.identity | {"settings": settings})

    @property
    def stem(self) -> Path:
        """Where the run's files lie within a folder such as `runs/`, without their ending."""
        return Path(self.method_name, f"{self.dataset.name}-{self.key}")

    def __str__(self) -> str:
        fold = f", fold {self.protocol.fold}" if len(self.dataset.folds) > 1 else ""
        return f"{title_of(self.method)} on {self.dataset.name}{fold}, seed {self.seed}"


def title_of(method: object) -> str:
    """What to call a method in tables and messages. A subclass does not go by the name of its base."""
    kind: Any = type(method)
    return kind.name if _is_builtin(method) or isinstance(vars(kind).get("name"), str) else kind.__name__


def _is_builtin(method: object) -> bool:
    name = getattr(method, "name", None)
    return name in METHODS and type(method) is method_class(name)


def settings_of(record: Record) -> dict[str, Any]:
    """A record's settings, with those that its method has gained since."""
    return (method_class(record.method).assumed() if record.method in METHODS else {}) | record.settings
