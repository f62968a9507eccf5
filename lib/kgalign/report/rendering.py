"""Each notebook writes a section of tables, figures and claims; the report gathers the sections."""

import io
import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from kgalign.experiments.study import Study
from kgalign.files import replacing, write_text
from kgalign.report.claims import SIZE_TOLERANCE, Claim
from kgalign.report.figures import theme
from kgalign.report.tables import Table, markdown_text

VERDICTS = (
    "Verdicts are computed from the runs. What was measured is a mean over the cells that were run, with its 95% "
    "interval. A claim holds if that interval meets the condition, does not hold if it misses it, and is undecided "
    f"otherwise. A claimed size holds within {SIZE_TOLERANCE:.0%} of itself."
)


def _rendered(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    with theme():
        figure.savefig(buffer, format=kind, metadata={"CreationDate": None} if kind == "pdf" else None, dpi=110)
    return buffer.getvalue()


@dataclass(frozen=True)
class Picture:
    """A figure as a notebook shows it. Its text is the caption, which nbval compares."""

    caption: str
    png: bytes

    @classmethod
    def of(cls, figure: Figure, caption: str) -> "Picture":
        """Render a figure."""
        return cls(caption, _rendered(figure, "png"))

    def __repr__(self) -> str:
        return self.caption

    def _repr_png_(self) -> bytes:
        return self.png


@dataclass
class Section:
    """What one notebook adds to the report. Each method writes its files and returns what to display."""

    study: Study
    notebook: str
    title: str
    _blocks: dict[str, str] = field(default_factory=dict)
    _front: dict[str, str] = field(default_factory=dict)
    _claims: list[dict[str, str]] = field(default_factory=list)

    @property
    def output_dir(self) -> Path:
        """Where the report lies."""
        return self.study.store.output_dir

    def table(self, name: str, title: str, frame: pd.DataFrame, *notes: str, front: bool = False) -> Table:
        """Add a table of text, as Markdown, CSV and LaTeX. With `front`, the report's first page shows it too."""
        table = Table(title, frame, " ".join(filter(None, notes)))
        links = write_table(table, self.output_dir, name)
        self._add(name, f"### {markdown_text(title)}\n\n{table.markdown()}\n\n{links}", front)
        return table

    def figure(self, name: str, caption: str, figure: Figure, front: bool = False) -> Picture:
        """Add a figure, as PNG and PDF."""
        picture = Picture.of(figure, caption)
        for kind, content in (("png", picture.png), ("pdf", _rendered(figure, "pdf"))):
            with replacing(self.output_dir / f"figures/{name}.{kind}") as scratch:
                scratch.write_bytes(content)
        text = markdown_text(caption)
        self._add(f"figure {name}", f"![{text}](figures/{name}.png)\n\n{text} ([PDF](figures/{name}.pdf))", front)
        return picture

    def claims(self, claims: Iterable[Claim]) -> Table:
        """Add the verdicts. Only a run of the paper's own algorithm decides a claim."""
        profile = self.study.profile
        if profile not in ("faithful", "paper"):
            claims = [replace(claim, doubt=f"{profile} is not the paper's algorithm") for claim in claims]
        self._claims = [claim.row() for claim in claims]
        self._save()
        return Table(f"Claims, under the {profile} profile", pd.DataFrame(self._claims), VERDICTS)

    def _add(self, name: str, block: str, front: bool) -> None:
        self._blocks[name] = block
        if front:
            self._front[name] = block
        self._save()

    def _save(self) -> None:
        content = {
            "title": self.title,
            "profile": self.study.profile,
            "claims": self._claims,
            "blocks": [*self._blocks.values()],
            "front": [*self._front.values()],
        }
        text = json.dumps(content, indent=1, ensure_ascii=False)
        write_text(self.output_dir / f"sections/{self.notebook}.json", text + "\n")


def write_table(table: Table, output_dir: Path, name: str) -> str:
    """Save a table as CSV and LaTeX, and return the links to those files."""
    write_text(output_dir / f"tables/{name}.csv", table.csv())
    write_text(output_dir / f"tables/{name}.tex", table.latex())
    return f"[CSV](tables/{name}.csv) · [LaTeX](tables/{name}.tex)"
