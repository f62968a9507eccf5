"""A table of text, for a notebook, a Markdown page, a spreadsheet or LaTeX. Text stays text in each."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd
from anyascii import anyascii

from kgalign.files import spreadsheet_safe

LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "−": "$-$",
    "×": r"$\times$",
} | {character: "\\" + character for character in "&%$#_{}"}


def markdown_text(text: str) -> str:
    """The text with all that Markdown, HTML or MathJax would act on escaped."""
    return re.sub(r"([\\`*_\[\]|$~])", r"\\\1", escape(" ".join(text.split()), quote=False))


def latex_text(text: str) -> str:
    """In ASCII, so that plain pdflatex compiles names in any script."""
    plain = "".join(character if character in LATEX else anyascii(character) for character in " ".join(text.split()))
    return "".join(LATEX.get(character, character) for character in plain)


@dataclass(frozen=True, eq=False)
class Table:
    """A titled table of text. Its frame's index is not shown."""

    title: str
    frame: pd.DataFrame
    note: str = ""
    bold: pd.DataFrame | None = None
    """True for the cells that LaTeX and a notebook set in bold; of the frame's shape."""

    @property
    def _rows(self) -> list[list[str]]:
        """The header, then the body."""
        return [[str(cell) for cell in row] for row in [self.frame.columns, *self.frame.to_numpy(dtype=object)]]

    def _marked(self, text_of: Callable[[str], str], bold: str) -> list[list[str]]:
        """The rows, escaped by `text_of`, with the bold cells put into the pattern `bold`."""
        rows = [list(map(text_of, row)) for row in self._rows]
        for row, column in np.argwhere(self.bold) if self.bold is not None else ():
            rows[row + 1][column] = bold % rows[row + 1][column]
        return rows

    def markdown(self) -> str:
        """The table and its note, for a page of the report."""
        header, *body = ("| " + " | ".join(map(markdown_text, row)) + " |" for row in self._rows)
        return "\n".join([header, "|---" * self.frame.shape[1] + "|", *body, "", markdown_text(self.note)]).strip()

    def csv(self) -> str:
        """The table for a spreadsheet."""
        return self.frame.map(spreadsheet_safe).to_csv(index=False, lineterminator="\n")

    def latex(self) -> str:
        """A `table` that needs the packages booktabs and adjustbox."""
        # The empty group keeps a row that starts with [ or * from being read as an option of \\.
        header, *body = ("{}" + " & ".join(row) + r" \\" for row in self._marked(latex_text, r"\textbf{%s}"))
        lines = [r"\begin{table}", r"\centering", rf"\caption{{{latex_text(f'{self.title}. {self.note}')}}}"]
        lines += [
            r"\begin{adjustbox}{max width=\linewidth}",
            rf"\begin{{tabular}}{{{'l' * self.frame.shape[1]}}}",
        ]
        lines += [r"\toprule", header, r"\midrule", *body, r"\bottomrule"]
        return "\n".join([*lines, r"\end{tabular}", r"\end{adjustbox}", r"\end{table}", ""])

    def __repr__(self) -> str:
        return self.title

    def _repr_html_(self) -> str:
        def row(tag: str, cells: list[str]) -> str:
            return "<tr>" + "".join(f'<{tag} style="text-align:left">{c}</{tag}>' for c in cells) + "</tr>"

        header, *body = self._marked(escape, "<b>%s</b>")
        lines = [
            f"<p><b>{escape(self.title)}</b></p>",
            "<table>",
            f"<thead>{row('th', header)}</thead>",
            "<tbody>",
        ]
        lines += [
            *(row("td", cells) for cells in body),
            "</tbody>",
            "</table>",
            f"<p>{escape(self.note)}</p>",
        ]
        return '<div class="tex2jax_ignore mathjax_ignore">\n' + "\n".join(lines) + "\n</div>"
