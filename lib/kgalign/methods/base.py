"""What every alignment method is: frozen settings, and a `fit` that turns a Task into a Scorer."""

import inspect
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import torch

from kgalign.data.graph import Task
from kgalign.errors import KgalignError, unknown
from kgalign.matching.scorers import Scorer
from kgalign.parts.runtime import Runtime
from kgalign.parts.tuning import reused_memory
from kgalign.settings import Settings

PROFILES = ("standard", "faithful", "paper", "smoke")


class Method(Settings):
    """The fields are the settings, and their defaults the `standard` profile. An ablation changes a field."""

    name: ClassVar[str]
    revision: ClassVar[int] = 1  # raise it when the algorithm changes, so that no stale record is reused
    decoder: ClassVar[str] = "nearest"  # the one that its published figures use
    profiles: ClassVar[Mapping[str, Mapping[str, Any]]] = {}  # what each changes; a missing one, nothing

    @classmethod
    def configured(cls, profile: str = "standard", /, **settings: Any) -> Self:
        if profile not in PROFILES:
            raise unknown("profile", profile, PROFILES)
        return cls(**{**cls.profiles.get(profile, {}), **settings})

    def fit(self, task: Task, runtime: Runtime) -> Scorer:
        raise NotImplementedError


def fit(method: Any, task: Task, runtime: Runtime) -> Scorer:
    """Fit any object that has `fit(task, runtime)` or, if it needs no device and no history, `fit(task)`."""
    if not callable(getattr(method, "fit", None)) or isinstance(method, type):
        raise KgalignError(f"A method is a name, or an object with `fit(task)`; got {method!r}.")
    torch.manual_seed(runtime.seed)
    with reused_memory():
        return method.fit(task, runtime) if len(inspect.signature(method.fit).parameters) > 1 else method.fit(task)
