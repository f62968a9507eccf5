"""What every alignment method is: frozen settings, and a `fit` that turns a Task into a Scorer."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any, ClassVar, Self

from kgalign.data.graph import Task
from kgalign.errors import KgalignError, unknown
from kgalign.host import reused_memory
from kgalign.matching.scorers import Scorer
from kgalign.methods import PROFILES
from kgalign.methods.runtime import Runtime
from kgalign.settings import Settings


class Method(Settings):
    """The base of all methods. The fields are the settings, and their defaults the `standard` profile.

    An ablation changes a field. A new idea overrides `fit`, or one step of an existing method.

    >>> import kgalign
    >>> class ByDegree(kgalign.Method):
    ...     power: float = 0.5
    ...
    ...     def fit(self, task, runtime):
    ...         source = task.source.degrees[:, None] ** self.power
    ...         target = task.target.degrees[:, None] ** self.power
    ...         return kgalign.EmbeddingScorer(source, target, "l1")
    >>> kgalign.run(ByDegree(), "demo-300").metrics["hits@10"] > 0.1
    True
    """

    name: ClassVar[str]
    """What `kgalign run` and the records call the method."""
    revision: ClassVar[int] = 1
    """Raise it when the algorithm changes, so that no stale record is reused."""
    decoder: ClassVar[str] = "nearest"
    """The decoder of its published figures: `nearest`, `csls` or `sinkhorn`."""
    profiles: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """The settings that each profile changes."""
    uses_torch: ClassVar[bool] = True
    """A method that does not is spared the second or more that importing torch takes."""

    @classmethod
    def configured(cls, profile: str = "standard", /, **settings: Any) -> Self:
        """The method under a profile, with `settings` changed on top of it."""
        if profile not in PROFILES:
            raise unknown("profile", profile, PROFILES)
        return cls(**{**cls.profiles.get(profile, {}), **settings})

    def fit(self, task: Task, runtime: Runtime) -> Scorer:
        """Learn from the task's graphs and seeds, and return what ranks targets for any source."""
        raise NotImplementedError


def fit(method: Any, task: Task, runtime: Runtime) -> Scorer:
    """Fit any object that has `fit(task, runtime)` or, if it needs no device and no history, `fit(task)`.

    Torch's random numbers follow the runtime's seed meanwhile. The caller's are as they were afterwards.
    """
    takes_runtime = len(inspect.signature(method.fit).parameters) > 1
    with reused_memory(), seeded_torch(runtime) if getattr(method, "uses_torch", True) else nullcontext():
        scorer = method.fit(task, runtime) if takes_runtime else method.fit(task)
    if not hasattr(scorer, "top_k"):
        raise KgalignError(f"`fit` must return an EmbeddingScorer or a ListScorer; got {type(scorer).__name__}.")
    return scorer


@contextmanager
def seeded_torch(runtime: Runtime) -> Iterator[None]:
    """Seed torch's generators of the host and of the runtime's device for the block, and restore them after it."""
    import torch

    gpus = [] if runtime.device == "cpu" else [torch.device(runtime.device)]
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(runtime.seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(runtime.seed)
        yield
