"""The record of one run: a small JSON file. docs/records.md describes the fields."""

import json
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from kgalign.errors import KgalignError
from kgalign.files import write_text

FORMAT = 1
Metrics = dict[str, float]


class Machine(BaseModel):
    """Where a run was made, and with which code."""

    model_config = ConfigDict(frozen=True)

    device: str
    """`cpu` or `cuda`."""
    hardware: str
    threads: int
    commit: str | None
    versions: dict[str, str]


class Record(Machine):
    """What identifies one run, what it scored and what it cost."""

    format: int = FORMAT
    method: str
    revision: int
    settings: dict[str, Any]
    dataset: str
    fingerprint: str
    protocol: dict[str, Any]
    seed: int
    created: str
    seconds: float
    cpu_seconds: float
    peak_memory_mb: float
    decoder: str
    metrics: Metrics
    decoders: dict[str, Metrics]
    analysis: dict[str, Any]
    facts: dict[str, Any]
    history: list[Metrics]

    @property
    def fold(self) -> int:
        """The fold of its protocol."""
        return self.protocol["fold"]

    def to_json(self) -> str:
        """One field a line, so that a record is short and its diff readable."""
        fields = self.model_dump()
        order = [name for name in fields if name not in Machine.model_fields] + list(Machine.model_fields)
        lines = (f" {json.dumps(name)}: {json.dumps(_rounded(fields, name), allow_nan=False)}" for name in order)
        return "{\n" + ",\n".join(lines) + "\n}\n"

    def write(self, path: Path) -> None:
        """Write the record in one step."""
        write_text(path, self.to_json())

    @classmethod
    def read(cls, path: Path) -> Self:
        """The record in a file, or an error that names the file and the cause."""
        try:
            record = cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            problem = error.errors()[0]
            cause = " ".join([*map(str, problem["loc"]), problem["msg"]])
            raise KgalignError(f"{path} is not a readable record: {cause}. Move it away to train again.") from None
        if record.format > FORMAT:
            raise KgalignError(f"{path} has format {record.format}, from a later kgalign. Upgrade to read it.")
        return record


def _rounded(fields: dict[str, Any], name: str) -> Any:
    """Measurements keep six digits; what identifies the run stays exact."""
    if name in ("settings", "protocol"):
        return fields[name]
    return json.loads(json.dumps(fields[name]), parse_float=lambda text: float(f"{float(text):.6g}"))
