"""The parameters of the notebook "Align your own graphs", converted and checked."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator

from kgalign.errors import KgalignError
from kgalign.experiments.checkout import output_folder, require_checkout
from kgalign.settings import Settings, Share, listed

Names = Annotated[list[str], BeforeValidator(listed)]
Pairs = Annotated[list[tuple[str, str]], BeforeValidator(listed)]
Optional = Annotated[Path | None, BeforeValidator(lambda path: path or None)]


class Inputs(Settings):
    source: Path
    target: Path
    seeds: Optional
    reference: Optional
    attributes: Names
    classes: Names
    accepted: Pairs
    rejected: Pairs
    min_confidence: Share
    device: str
    output_dir: Annotated[Path, AfterValidator(output_folder)]

    model_config = Settings.model_config | {"coerce_numbers_to_str": True}

    @classmethod
    def with_example(cls, **values: Any) -> Self:
        """If no graph is named, the example's files and verdicts fill what is empty."""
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
            "rejected": [("The Trial", "https://example.org/katalog/n163")],
        }
        return cls(**values | {name: value for name, value in example.items() if not values[name]})

    @property
    def options(self) -> dict[str, Any]:
        return self.model_dump(include={"attributes", "classes", "min_confidence", "device"})
