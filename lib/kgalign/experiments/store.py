"""Where records, kept models and derived files are looked for and written."""

import json
import uuid
from dataclasses import dataclass, fields
from functools import lru_cache
from glob import escape
from itertools import product
from pathlib import Path
from typing import Any

import torch

from kgalign.data.registry import digest
from kgalign.errors import KgalignError
from kgalign.experiments.checkout import checkout
from kgalign.experiments.record import Record
from kgalign.experiments.spec import RunSpec
from kgalign.files import replacing, write_text
from kgalign.matching.search import EmbeddingScorer
from kgalign.methods.devices import device_kind


@lru_cache(maxsize=4096)
def _readable(path: Path, modified: int) -> Record | None:
    """None for a damaged file, which must not stop the search for another run's record."""
    try:
        return Record.read(path)
    except KgalignError:
        return None


@dataclass(frozen=True)
class Store:
    """Reads from `results/` while `use_committed` holds, then from `output_dir`; writes to `output_dir`."""

    output_dir: Path
    use_committed: bool = False

    @property
    def _folders(self) -> list[Path]:
        return [*([root / "results"] if self.use_committed and (root := checkout()) else []), self.output_dir]

    def _existing(self, *names: str) -> Path | None:
        paths = (folder / name for folder in self._folders for name in names)
        return next((path for path in paths if path.is_file()), None)

    def prepare(self) -> None:
        """Fail before the training, not after it."""
        try:
            with replacing(self.output_dir / ".writable") as scratch:
                scratch.touch()
            (self.output_dir / ".writable").unlink(missing_ok=True)
        except OSError as error:
            raise KgalignError(f"Cannot write to the output folder {self.output_dir}: {error.strerror}.") from None

    def find(self, spec: RunSpec, device: str = "auto") -> Record | None:
        """The record of this run, told by what it stores. So a setting added since it was written orphans nothing."""
        kinds = ("cpu", "cuda") if device_kind(device) == "auto" else (device_kind(device),)
        if not spec.is_builtin:
            return self._find_own(spec, kinds)
        for folder, kind in product(self._folders, kinds):
            expected = folder / f"runs/{spec.stem}-{kind}.json"
            if expected.is_file():
                return Record.read(expected)
            for path in sorted(expected.parent.glob(f"{escape(spec.dataset.name)}-*-{kind}.json")):
                record = _readable(path, path.stat().st_mtime_ns)
                if record and spec.made(record):
                    return record
        return None

    def _find_own(self, spec: RunSpec, kinds: tuple[str, ...]) -> Record | None:
        """The newest record of a user's class with the same code."""
        start = escape(f"own-runs/{spec.stem}-{spec.code}")
        paths = [path for kind in kinds for path in self.output_dir.glob(f"{start}-*-{kind}.json")]
        return Record.read(max(paths, key=lambda path: path.stat().st_mtime_ns)) if paths and spec.code else None

    def records(self, method: str) -> list[Record]:
        """All records of `method` in the first folder that has any."""
        listed = (sorted(folder.glob(f"runs/{method}/*.json")) for folder in self._folders)
        return [Record.read(path) for path in next(filter(None, listed), [])]

    def save(self, spec: RunSpec, record: Record) -> None:
        """Write the record of a run."""
        if spec.is_builtin:
            record.write(self.output_dir / f"runs/{spec.stem}-{record.device}.json")
        else:
            name = f"{spec.stem}-{spec.code or 'unhashed'}-{uuid.uuid4().hex[:8]}-{record.device}"
            record.write(self.output_dir / f"own-runs/{name}.json")

    def checkpoint_path(self, spec: RunSpec, device: str) -> Path | None:
        """Where an unfinished run keeps its state. A user's class that cannot be hashed keeps none."""
        if not (spec.is_builtin or spec.code):
            return None
        stem = spec.stem if spec.is_builtin else f"{spec.stem}-{spec.code}"
        return self.output_dir / f"checkpoints/{stem}-{device_kind(device)}.pt"

    def model_path(self, spec: RunSpec) -> Path:
        """Where a run's embeddings are kept, if they are."""
        return self.output_dir / f"models/{spec.stem}.pt"

    def save_model(self, spec: RunSpec, scorer: EmbeddingScorer) -> None:
        """Keep a run's embeddings, as tensors alone."""
        with replacing(self.model_path(spec)) as scratch:
            torch.save({field.name: getattr(scorer, field.name) for field in fields(scorer)}, scratch)

    def load_model(self, spec: RunSpec) -> EmbeddingScorer:
        """The embeddings that `save_model` kept, on the CPU."""
        return EmbeddingScorer(**torch.load(self.model_path(spec), map_location="cpu", weights_only=True))

    def find_derived(self, name: str, depends_on: Any) -> Any:
        """The JSON value that was saved under this name for this input, or None."""
        path = self._existing(f"derived/{name}-{digest(depends_on)}.json")
        return json.loads(path.read_bytes()) if path else None

    def save_derived(self, name: str, depends_on: Any, value: Any) -> None:
        """Keep a small JSON value that took data or models to compute. `depends_on` is all that decides it."""
        write_text(
            self.output_dir / f"derived/{name}-{digest(depends_on)}.json",
            json.dumps(value, ensure_ascii=False) + "\n",
        )
