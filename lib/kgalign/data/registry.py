"""Data sets by name: a registered benchmark, the generated pair, or a folder."""

import hashlib
import json
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from pathlib import Path

from kgalign.data import generated
from kgalign.data.benchmark import Benchmark
from kgalign.data.download import Remote, cache_folder, checksum, fetch
from kgalign.data.layouts import files_of, layout_of, read_benchmark
from kgalign.errors import KgalignError, unknown

REMOTES = {
    name: Remote(**entry)
    for name, entry in tomllib.loads(files(__package__).joinpath("benchmarks.toml").read_text()).items()
}
DEMO_SIZE = 1000
DEMO_SIZES = range(50, 5_000_001)


@dataclass(frozen=True)
class Dataset:
    """A data set that is not loaded yet. Its fingerprint finds records without the data."""

    name: str
    title: str
    fingerprint: str
    folds: tuple[int, ...]
    load: Callable[[], Benchmark]


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def dataset(name: str | Path) -> Dataset:
    """`name` is a registered benchmark, `demo`, `demo-SIZE` (entities a side), or a folder."""
    if isinstance(name, str) and name in REMOTES:
        remote = REMOTES[name]
        folds = tuple(range(1, remote.folds + 1))
        return Dataset(name, remote.title, digest(remote.files), folds, partial(_download_and_read, name))
    if isinstance(name, str) and (match := re.fullmatch(r"demo(?:-(\d+))?", name)):
        size = int(match[1] or DEMO_SIZE)
        if size not in DEMO_SIZES:
            raise KgalignError(f"A generated pair has {DEMO_SIZES[0]} to {DEMO_SIZES[-1]:,} entities a side.")
        fingerprint, folds = (
            digest(["generated", generated.REVISION, size]),
            tuple(range(1, generated.FOLDS + 1)),
        )
        return Dataset(name, name, fingerprint, folds, partial(generated.generate, size))
    folder = Path(name).expanduser().resolve()
    if not folder.is_dir():
        raise unknown("data set", name, [*REMOTES, "demo", "demo-SIZE", "or a benchmark folder's path"])
    fingerprint = digest({path.relative_to(folder).as_posix(): checksum(path) for path in files_of(folder)})
    folds = tuple(layout_of(folder).fold_folders(folder))
    return Dataset(folder.name, folder.name, fingerprint, folds, partial(read_benchmark, folder))


def _download_and_read(name: str) -> Benchmark:
    return read_benchmark(fetch(REMOTES[name], cache_folder() / name))
