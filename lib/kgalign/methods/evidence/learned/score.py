"""The learned score of pairs, and its terms for any one pair."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kgalign.data.graph import Ids
from kgalign.methods.evidence.learned.features import Features, Side
from kgalign.methods.evidence.learned.network import Network
from kgalign.methods.evidence.structure import Floats
from kgalign.methods.evidence.terms import NEIGHBOURS, Round

START = "start for any pair"
HINTS = "faint likeness"
HEAD_START = 4.0  # nats over no match; the learner raises the scores only as far as its choices need
BLOCK = 2**19  # pairs whose features are held at once
MOST_BLOCKS = 12  # each costs a pass over the edges


@dataclass(frozen=True, eq=False)
class LearnedScore:
    """A trained network, with what its features need of the two graphs."""

    sides: list[Side]
    network: Network
    hints: Callable[[Ids], np.ndarray] | None = None
    """The task's, which are added as they are. Sure links would overrate them, since a likeness made them sure."""

    def of(self, read: Round, pairs: Ids, plain: Floats) -> Floats:
        """The scores in one round of `pairs` (n, 2), whose plain scores are `plain` (n,)."""
        features = Features(self.sides, read)
        blocks = np.array_split(np.arange(len(pairs)), min(len(pairs) // BLOCK + 1, MOST_BLOCKS))
        scores = [self.network.scores(features.of(pairs[block], plain[block])[1]) for block in blocks]
        return np.concatenate(scores) + HEAD_START + (self.hints(pairs) if self.hints else 0)

    def rows(self, read: Round, pair: tuple[int, int], plain_rows: list[tuple]) -> list[tuple]:
        """The terms of one pair's score, given those of its plain score, as rows for `term_table`.

        The neighbours' term is shared out among the neighbours as the plain one is.
        """
        plain = np.array([sum(row[0] for row in plain_rows)])
        names, features = Features(self.sides, read).of(np.array([pair]), plain)
        parts, constant = self.network.parts(features[0])
        terms = defaultdict(float, {START: constant + HEAD_START})
        if self.hints:
            terms[HINTS] = self.hints(np.array([pair])).item()
        for name, part in zip(names, parts, strict=True):
            terms[name] += part
        neighbours = [row for row in plain_rows if row[1] == NEIGHBOURS]
        scale = terms.pop(NEIGHBOURS) / sum(row[0] for row in neighbours) if neighbours else 0
        return [(scale * value, *edges) for value, *edges in neighbours] + [
            (part, name) for name, part in terms.items()
        ]
