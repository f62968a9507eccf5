"""A curator's decisions on pairs, in a file that outlives the notebook."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from kgalign.files import replacing
from kgalign.io import export
from kgalign.io.links import ENDS, Links, read_links

Pair = tuple[str, str]


@dataclass(frozen=True)
class Decisions:
    """A table of source, target and decision, which is `accept` or `reject`. A file that is not there yet has none.

    It is written at each change, and parsed again whenever its content has changed.
    """

    path: Path
    _parsed: dict[bytes | None, dict[bool, Links]] = field(default_factory=dict, compare=False, repr=False)

    @property
    def version(self) -> bytes | None:
        """What changes with every decision: the file's content. Its time stamp is too coarse for that."""
        return self.path.read_bytes() if self.path.is_file() else None

    def links(self, accepted: bool) -> Links:
        """The accepted pairs, or the rejected ones."""
        version = self.version
        if version not in self._parsed:
            self._parsed.clear()
            self._parsed[version] = {verdict: self._links(verdict) for verdict in (True, False)}
        return self._parsed[version][accepted]

    def _links(self, accepted: bool) -> Links:
        if not self.path.exists():
            return Links(str(self.path), pd.DataFrame(columns=ENDS))
        return read_links(self.path, "decision", negative=not accepted, needs_verdicts=True)

    def read(self) -> dict[Pair, bool]:
        """Whether each decided pair was accepted."""
        return {
            (source, target): verdict
            for verdict in (True, False)
            for source, target in self.links(verdict).pairs.to_numpy()
        }

    def decide(self, pair: Pair, verdict: bool | None, many_to_one: bool = False) -> None:
        """Accept a pair, reject it, or withdraw the decision with None. Accepting withdraws any accepted rival."""

        def is_replaced(other: Pair, accepted: bool) -> bool:
            is_rival = other[0] == pair[0] or (other[1] == pair[1] and not many_to_one)
            return other == pair or bool(verdict and accepted and is_rival)

        decided = {other: accepted for other, accepted in self.read().items() if not is_replaced(other, accepted)}
        if verdict is not None:
            decided[pair] = verdict
        rows = [(*other, "accept" if accepted else "reject") for other, accepted in decided.items()]
        table = pd.DataFrame(rows, columns=[*ENDS, "decision"], dtype=object)
        content = export.rendered(table, self.path, export.TABLES, (export.Side("source"), export.Side("target")))
        with replacing(self.path) as scratch:
            scratch.write_bytes(content)
