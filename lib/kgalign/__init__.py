"""Knowledge-graph entity alignment. The public names are imported on first use, so the command starts at once."""

from importlib import import_module
from typing import Any

_HOMES = {
    "run": "experiments.running",
    "align": "aligning.aligner",
    "evaluate": "aligning.evaluation",
    "read_graph": "aligning.graphs",
    "Study": "experiments.study",
    "Method": "methods.base",
    "Task": "data.graph",
    "EmbeddingScorer": "matching.scorers",
    "ListScorer": "matching.scorers",
    "KgalignError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kgalign' has no attribute '{name}'")
    return getattr(import_module(f"kgalign.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
