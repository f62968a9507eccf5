"""What a run gives its user: metrics, each test link's rank, the analysis of its errors, and a file to keep."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path

import pandas as pd

from kgalign.data.graph import Task
from kgalign.experiments import error_analysis, saving
from kgalign.experiments.record import Record
from kgalign.experiments.scoring import Trained
from kgalign.matching.scorers import Scorer


@dataclass(frozen=True, eq=False)
class Result:
    """A run's record and its model.

    A reused record holds no model. The first call that needs one trains the run again, and says so.

    >>> import kgalign
    >>> result = kgalign.run("gcn", "demo-300", profile="smoke")
    >>> result.ranks.columns.tolist()[:6]
    ['source', 'target', 'rank', 'prediction', 'source_degree', 'target_degree']
    """

    record: Record
    title: str
    """The method's name or, for a class of the user's, that of the class."""
    model: Trained | Callable[[], Trained]
    """The trained model, or how to train it again."""

    @property
    def metrics(self) -> dict[str, float]:
        """Hits@1, Hits@5, Hits@10 and MRR under the method's published decoder."""
        return self.record.metrics

    @property
    def reused(self) -> bool:
        """Whether the result comes from a record."""
        return callable(self.model)

    @property
    def history(self) -> pd.DataFrame:
        """A row for each iteration or check of the training."""
        return pd.DataFrame(self.record.history)

    @cached_property
    def _trained(self) -> Trained:
        if not callable(self.model):
            return self.model
        print(f"A record holds no model, so {self.title} is trained again.", file=sys.stderr)
        return self.model()

    @property
    def task(self) -> Task:
        """What the method was given."""
        return self._trained.task

    @property
    def scorer(self) -> Scorer:
        """What the method returned. An `EmbeddingScorer` has the embeddings as `source` and `target`."""
        return self._trained.scorer

    def top(self, source: str, k: int = 5) -> pd.DataFrame:
        """The k best candidates of one source entity, given by its IRI, name or label."""
        ranking = self.scorer.top_k(self.task.source.find(source), self.task.target_candidates, k)
        listed = ranking.targets[0] >= 0
        names = self.task.target.names[ranking.targets[0, listed]]
        return pd.DataFrame({"target": names, "score": ranking.scores[0, listed]}, range(1, len(names) + 1))

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """A row for each test link. `error_analysis.link_table` describes the columns."""
        return error_analysis.link_table(self._trained, self.record.decoder)

    def by_degree(self) -> pd.DataFrame:
        """Hits@1 by the number of triples of a link's sparser end."""
        return error_analysis.by_degree(self.ranks)

    def by_distance(self) -> pd.DataFrame:
        """Hits@1 by the number of edges between a link's source and the nearest seed."""
        return error_analysis.by_distance(self.ranks)

    def against(self, other: "Result") -> error_analysis.Disagreement:
        """This method's errors against those of another, on the same test links."""
        return error_analysis.Disagreement.of((self.title, other.title), self.ranks, other.ranks)

    def neighbourhoods(self, source: str) -> pd.DataFrame:
        """The triples of a test source, of its answer and of its prediction, side by side."""
        return error_analysis.neighbourhoods(self.task, self.ranks, source)

    def save(self, folder: str | Path) -> None:
        """Keep the record, the model and the task in a folder, for `kgalign.load`."""
        saving.write(Path(folder).expanduser(), self.record, self.title, self._trained)

    def _summary(self) -> tuple[str, pd.DataFrame]:
        record = self.record
        title = f"{self.title} on {record.dataset}, fold {record.fold}, seed {record.seed}, trained on {record.device}"
        title += f"; its published decoder is {record.decoder}" + (" (record reused)" if self.reused else "")
        return title, pd.DataFrame(record.decoders).T.map("{:.3f}".format)

    def __repr__(self) -> str:
        title, table = self._summary()
        return f"{title}\n{table}"

    def _repr_html_(self) -> str:
        title, table = self._summary()
        return f"<p>{escape(title)}</p>{table.to_html(border=0)}"


def load(folder: str | Path) -> Result:
    """The result that `Result.save` kept in this folder, on the CPU. Loading runs no code from the file."""
    return Result(*saving.read(Path(folder).expanduser()))
