"""Precision, recall and F1 of links against a reference."""

from dataclasses import dataclass
from urllib.parse import unquote

from kgalign.aligning.links import LinkInput, read_links
from kgalign.errors import KgalignError


@dataclass(frozen=True, repr=False)
class Evaluation:
    right: int
    wrong: int
    unjudged: int
    reference: int

    @property
    def precision(self) -> float:
        return self.right / max(1, self.right + self.wrong)

    @property
    def recall(self) -> float:
        return self.right / self.reference

    @property
    def f1(self) -> float:
        return 2 * self.right / (self.right + self.wrong + self.reference)

    def __repr__(self) -> str:
        scores = f"precision {self.precision:.4f}\nrecall    {self.recall:.4f}\nF1        {self.f1:.4f}\n"
        scores += f"{self.right:,} right and {self.wrong:,} wrong, against {self.reference:,} reference links."
        unjudged = f"\n{self.unjudged:,} links were not judged, since the reference has neither of their entities."
        return scores + (unjudged if self.unjudged else "")


def evaluate(
    links: LinkInput, reference: LinkInput, *, seeds: LinkInput | None = None, complete: bool = False
) -> Evaluation:
    """A reference is taken as partial: a link is judged only if the reference has its source or its target.

    With `complete`, every link that the reference lacks is wrong. `seeds` are left out of both.
    """
    found, truth = _pairs(getattr(links, "links", links), "link"), _pairs(reference, "reference")
    sources, targets = ({pair[side] for pair in truth} for side in (0, 1))
    if not found & truth and found & {pair[::-1] for pair in truth}:
        raise KgalignError("The reference has its columns swapped: its sources are the links' targets.")
    known = set() if seeds is None else _pairs(seeds, "seed")
    found, truth = found - known, truth - known
    if not truth:
        raise KgalignError("The reference holds no links" + (" besides the seeds." if known else "."))
    judged = {pair for pair in found if complete or pair[0] in sources or pair[1] in targets}
    return Evaluation(len(judged & truth), len(judged - truth), len(found - judged), len(truth))


def _pairs(given: LinkInput, role: str) -> set[tuple[str, ...]]:
    """IRIs are compared after percent-decoding, since RDF and SSSOM files must encode some characters."""
    rows = read_links(given, role).pairs.to_numpy(dtype=object)
    return {tuple(unquote(name.strip("<>")) if "://" in name else name for name in row) for row in rows}
