"""Parameter sharing, as JAPE and IPTransE use it: what is known to be one thing in both graphs has one row."""

from typing import Annotated

import numpy as np
from torch import Tensor

from kgalign.data.graph import Ids, Task
from kgalign.methods.baselines.translation import TranslationEncoder, TranslationMethod
from kgalign.methods.runtime import Runtime
from kgalign.settings import Earlier


class SharingMethod(TranslationMethod):
    """A translation baseline in which both ends of a seed link are one row."""

    shared_relations: Annotated[bool, Earlier(False)] = True
    """Whether two relations whose IRIs end alike are one row too, as in the authors' programs but not OpenEA's."""


def relation_row_ids(task: Task) -> Ids:
    """For each relation in joint ids, its row: that of its namesake in the source graph, or else its own.

    Namesakes are IRIs that are equal after their host and the first part of their path, such as `/property/` or
    `/terms#`. A bare number says nothing of what a relation means.
    """
    names = [*task.source.relations, *task.target.relations]
    endings = [name.replace("#", "/").split("/", 4)[-1] if "://" in name else None for name in map(str, names)]
    count = len(task.source.relations)
    in_source = {ending: row for row, ending in enumerate(endings[:count]) if ending}
    return np.array([in_source.get(ending or "", row) if row >= count else row for row, ending in enumerate(endings)])


class SharingEncoder(TranslationEncoder):
    """Reads a target seed's row, and a shared relation's, at its counterpart in the source graph."""

    def __init__(self, settings: SharingMethod, task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        self.row_of[self.seeds[:, 1]] = self.seeds[:, 0]
        rows = relation_row_ids(task) if settings.shared_relations else np.arange(task.relation_count)
        self.relation_row_of = runtime.tensor(rows)

    def relation_rows(self) -> Tensor:
        return self.relations.index_select(0, self.relation_row_of)
