"""The places where a paper can be read in two ways, and the runs that measure both."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from kgalign.data import registry
from kgalign.report.comparisons import NOT_RUN


class Reading(NamedTuple):
    """One setting's two values."""

    method: str
    dataset: str
    setting: str
    taken: str
    """The value that the verdicts rest on."""
    other: str
    epochs: int | None = None
    """A shorter budget than `faithful`'s."""

    def variants(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each of the two values, with its changes to the settings."""
        budget = {"epochs": self.epochs} if self.epochs else {}
        for value in self.taken, self.other:
            yield value, budget | {self.setting: value}


READINGS = [
    Reading("rpalign", "dbp15k-zh-en", "relation_conflicts", "drop-attested", "keep", epochs=2),
    Reading("rpalign", "dbp15k-zh-en", "swap", "one-end", "both-ends", epochs=4),
    Reading("rpalign", "dbp15k-zh-en", "prediction", "circle-cosine", "cosine", epochs=4),
    Reading("gcn", "openea-en-de-15k", "random_negatives", "first-listed", "uniform"),
]


def table(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each reading, from runs whose variant is the reading and a value."""
    hits = {run.variant: f"{run.record.metrics['hits@1']:.3f}" for run in runs.itertuples() if run.record}
    return pd.DataFrame(
        {
            "Method": reading.method + (f", epochs={reading.epochs}" if reading.epochs else ""),
            "Data": registry.dataset(reading.dataset).title,
            "Setting": reading.setting,
            "Taken": reading.taken,
            "Hits@1": hits.get((reading, reading.taken), NOT_RUN),
            "Other": reading.other,
            "Its Hits@1": hits.get((reading, reading.other), NOT_RUN),
        }
        for reading in READINGS
    )
