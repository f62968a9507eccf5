"""Finding the notebooks, and reading from each the runs that it needs."""

import contextlib
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import nbformat

from kgalign.errors import KgalignError, unknown
from kgalign.experiments.checkout import checkout, require_checkout
from kgalign.experiments.study import Study


@dataclass(frozen=True)
class Notebook:
    """A notebook's file, read for its parameters and its plan."""

    path: Path

    @property
    def name(self) -> str:
        """The file's name without its ending."""
        return self.path.stem

    @cached_property
    def cells(self) -> list[Any]:
        """Its code cells."""
        try:
            return [cell for cell in nbformat.read(self.path, as_version=4).cells if cell.cell_type == "code"]
        except ValueError as error:
            raise KgalignError(f"{self.path} is not a notebook: {error}") from None

    def _tagged(self, tag: str) -> int | None:
        return next((n for n, cell in enumerate(self.cells) if tag in cell.metadata.get("tags", [])), None)

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """The values that its cell tagged `parameters` sets."""
        values: dict[str, Any] = {}
        if (place := self._tagged("parameters")) is not None:
            exec(self.cells[place].source, {}, values)
        return values

    def own(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """Those of `parameters` that this notebook has."""
        return {name: value for name, value in parameters.items() if name in self.defaults}

    def evaluate(self, parameters: Mapping[str, Any], last: int | None = None) -> dict[str, Any]:
        """The variables after the code cells up to `last`, run in this process with their output dropped."""
        variables: dict[str, Any] = {}
        with contextlib.redirect_stdout(io.StringIO()):
            for place, cell in enumerate(self.cells[: None if last is None else last + 1]):
                exec(compile(cell.source, f"{self.name}, code cell {place + 1}", "exec"), variables)
                if place == self._tagged("parameters"):
                    variables |= self.own(parameters)
        return variables

    def study(self, parameters: Mapping[str, Any]) -> Study | None:
        """Its `study` as the cell tagged `plan` leaves it: with all runs named and none trained."""
        last = self._tagged("plan")
        return None if last is None else self.evaluate(parameters, last)["study"]


def find_notebooks(names: Sequence[str]) -> list[Notebook]:
    """By path, by name, or by a part of the name that only one has. No names means all."""
    root = checkout() if names and all(Path(name).is_file() for name in names) else require_checkout("This command")
    known = {path.stem: path for path in sorted(root.glob("notebooks/*.ipynb"))} if root else {}
    paths = []
    for name in names or known:
        stem = Path(name).name.removesuffix(".ipynb")
        matches = [stem] if stem in known else [other for other in known if stem in other]
        if not Path(name).is_file() and len(matches) != 1:
            raise unknown("notebook", name, matches or known)
        paths.append(Path(name).resolve() if Path(name).is_file() else known[matches[0]])
    return [Notebook(path) for path in dict.fromkeys(paths)]
