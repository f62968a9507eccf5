"""The parameters of the notebook "Align your own graphs", converted and checked."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator

from kgalign.data.registry import digest
from kgalign.errors import KgalignError
from kgalign.experiments.checkout import output_folder, require_checkout
from kgalign.io.links import read_links
from kgalign.settings import Settings, Share, listed

Names = Annotated[list[str], BeforeValidator(listed)]
Pairs = Annotated[list[tuple[str, str]], BeforeValidator(listed)]
Optional = Annotated[Path | None, BeforeValidator(lambda path: path or None)]


class Inputs(Settings):
    """The notebook's parameters."""

    source: Path
    target: Path
    seeds: Optional
    reference: Optional
    attributes: Names
    classes: Names
    accepted: Pairs
    rejected: Pairs
    min_confidence: Share
    decisions_file: str
    device: str
    output_dir: Annotated[Path, AfterValidator(output_folder)]

    model_config = Settings.model_config | {"coerce_numbers_to_str": True}

    @classmethod
    def with_example(cls, **values: Any) -> Self:
        """If no graph is named, the example's files fill what is empty."""
        if bool(values["source"]) != bool(values["target"]):
            raise KgalignError("Name both a source and a target, or neither for the example.")
        if values["source"]:
            return cls(**values)
        folder = require_checkout("The example") / "notebooks/example"
        example: dict[str, Any] = {
            "source": folder / "shelf.csv",
            "target": folder / "katalog.ttl",
            "reference": folder / "reference.csv",
            "attributes": ["born on", "published"],
        }
        return cls(**values | {name: value for name, value in example.items() if not values[name]})

    def known_links(self) -> Path | list[tuple[str, str]] | None:
        """The seeds of the file, and the accepted pairs. They are read afresh, so a withdrawn pair is gone."""
        if not self.accepted:
            return self.seeds  # as a file, so that a message can name its lines
        listed = read_links(self.seeds, "seed").pairs.to_numpy().tolist() if self.seeds else []
        return [*map(tuple, listed), *self.accepted]

    @property
    def options(self) -> dict[str, Any]:
        """The keywords of `align`."""
        graphs = digest([str(path.expanduser().resolve()) for path in (self.source, self.target)])
        decisions = self.output_dir / (self.decisions_file or f"decisions-{graphs}.tsv")
        given = self.model_dump(include={"attributes", "classes", "rejected", "min_confidence", "device"})
        return given | {"decisions": decisions}
