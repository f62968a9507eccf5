"""Knowledge-graph entity alignment.

`run` trains a method on a benchmark, and `align` links two graphs of your own:

>>> import kgalign
>>> result = kgalign.run("evidence", "demo-300")
>>> result.metrics["hits@1"] > 0.9
True

Each subpackage imports only from those before it: `data`, `matching`, `nn`, `methods`, `io`, `aligning`,
`experiments`, `report`, `workbench`. The names below are imported on first use, so that the command starts at once.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "run": "experiments.running",
    "load": "experiments.result",
    "compare": "workbench.comparison",
    "tune": "workbench.tuning",
    "align": "aligning.aligner",
    "evaluate": "aligning.evaluation",
    "read_graph": "io.graphs",
    "Study": "experiments.study",
    "Method": "methods.base",
    "Task": "data.graph",
    "EmbeddingScorer": "matching.search",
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
