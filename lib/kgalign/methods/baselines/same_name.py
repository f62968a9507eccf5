"""A baseline that only compares names for equality, to show how much a benchmark gives away."""

from typing import ClassVar
from urllib.parse import unquote

import numpy as np
import pandas as pd

from kgalign.data.graph import Graph, Ids, Task
from kgalign.matching.scorers import ListScorer
from kgalign.methods.base import Method
from kgalign.methods.runtime import Runtime

MOST_NAMESAKES = 100  # a name that more targets share tells nothing, and its pairs would be quadratic


class SameName(Method):
    """Scores a pair 1 if the last parts of its two IRIs are equal, apart from case and underscores.

    It reads no triple and no seed. A method that uses names has shown nothing until it beats this one.
    """

    name: ClassVar = "same-name"
    uses_torch: ClassVar = False

    def fit(self, task: Task, runtime: Runtime) -> ListScorer:
        """Join the candidates of the two graphs by name."""
        sources = _named(task.source, task.source_candidates)
        targets = _named(task.target, task.target_candidates)
        targets = targets[targets.groupby("name")["entity"].transform("size") <= MOST_NAMESAKES]
        pairs = sources.merge(targets, on="name")[["entity_x", "entity_y"]].to_numpy()
        return ListScorer(pairs, np.ones(len(pairs)))


def local_name(iri: str) -> str:
    """The name in an IRI. DBpedia's names may hold a slash.

    >>> local_name("http://fr.dbpedia.org/resource/AC/DC"), local_name("http://example.org/city#Le_Mans")
    ('ac/dc', 'le mans')
    """
    name = iri.split("/resource/", 1)[-1]
    if "://" in name:
        name = name.rstrip("/").replace("#", "/").rsplit("/", 1)[-1]
    return unquote(name).replace("_", " ").casefold()


def _named(graph: Graph, entities: Ids) -> pd.DataFrame:
    return pd.DataFrame({"entity": entities, "name": [local_name(name) for name in graph.names[entities]]})
