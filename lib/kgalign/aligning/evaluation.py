"""Precision, recall and F1 of links against a reference."""

from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote

from kgalign.errors import KgalignError
from kgalign.io.links import LinkInput, Links, read_links


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Counts of links against a reference."""

    right: int
    wrong: int
    unjudged: int
    """The links of which the reference has neither entity."""
    reference: int
    skipped: int = 0
    """The bad lines that were left out."""

    @property
    def precision(self) -> float:
        """right/(right + wrong)."""
        return self.right / max(1, self.right + self.wrong)

    @property
    def recall(self) -> float:
        """right/reference."""
        return self.right / self.reference

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return 2 * self.right / (self.right + self.wrong + self.reference)

    def __repr__(self) -> str:
        scores = f"precision {self.precision:.4f}\nrecall    {self.recall:.4f}\nF1        {self.f1:.4f}\n"
        scores += f"{self.right:,} right and {self.wrong:,} wrong, against {self.reference:,} reference links."
        unjudged = f"\n{self.unjudged:,} links were not judged, since the reference has neither of their entities."
        skipped = f"\nBad lines skipped: {self.skipped:,}."
        return scores + unjudged * bool(self.unjudged) + skipped * bool(self.skipped)


def evaluate(
    links: LinkInput,
    reference: LinkInput,
    *,
    seeds: LinkInput | None = None,
    complete: bool = False,
    format: str | None = None,
    skip_bad_lines: bool = False,
) -> Evaluation:
    """Score links against a reference. A link is judged only if the reference has its source or its target.

    >>> evaluate([("a", "x"), ("b", "z"), ("c", "w")], [("a", "x"), ("b", "y")]).precision
    0.5

    Args:
        links: An Alignment, a file, a DataFrame or a list of pairs.
        reference: The right links, likewise.
        seeds: Links to leave out of both.
        complete: Whether every link that the reference lacks is wrong.
        format: Of a file whose ending names none or the wrong one.
        skip_bad_lines: Whether to leave out the lines that cannot be read, and count them.
    """
    skipped: list[int] = []
    read = partial(read_links, named_format=format, skipped=skipped if skip_bad_lines else None)
    found = _pairs(read(getattr(links, "links", links), "link"))
    stated = read(reference, "reference")
    truth = _pairs(stated)
    sources, targets = ({pair[side] for pair in truth} | set(map(_plain, stated.unmatched[side])) for side in (0, 1))
    if not found & truth and found & {pair[::-1] for pair in truth}:
        raise KgalignError("The reference has its columns swapped: its sources are the links' targets.")
    known = set() if seeds is None else _pairs(read(seeds, "seed"))
    found -= known
    truth -= known
    if not truth:
        raise KgalignError("The reference holds no links" + (" besides the seeds." if known else "."))
    judged = {pair for pair in found if complete or pair[0] in sources or pair[1] in targets}
    return Evaluation(len(judged & truth), len(judged - truth), len(found - judged), len(truth), len(skipped))


def _pairs(links: Links) -> set[tuple[str, ...]]:
    return {tuple(map(_plain, row)) for row in links.pairs.to_numpy(dtype=object)}


def _plain(name: str) -> str:
    """IRIs are compared after percent-decoding, since RDF files must encode some characters."""
    return unquote(name.strip("<>")) if "://" in name else name
