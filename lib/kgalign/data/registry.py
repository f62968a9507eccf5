"""Data sets by name: a registered benchmark, the generated pair, or a folder."""

import hashlib
import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.resources import files
from pathlib import Path

from kgalign.data import archives, generated
from kgalign.data.benchmark import Benchmark
from kgalign.data.download import Remote, cache_folder, checksum, fetch
from kgalign.data.layouts import benchmark_folder, files_of, layout_of, read_benchmark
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
    folder: Path | None = None
    """Where it lies, if it was given as a folder."""

    def entities(self) -> int:
        """About how many entities its two graphs have. Only a folder is read for that."""
        if self.folder:
            benchmark = self.load()
            return benchmark.source.size + benchmark.target.size
        return REMOTES[self.name].entities if self.name in REMOTES else 2 * int(self.name[5:] or DEMO_SIZE)


def digest(value: object) -> str:
    """Twelve hexadecimal digits that identify a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def dataset(name: str | Path) -> Dataset:
    """`name` is a registered benchmark, `demo`, `demo-SIZE` (entities a side), or a folder or archive."""
    if isinstance(name, str) and name in REMOTES:
        remote = REMOTES[name]
        folds = tuple(range(1, remote.folds + 1))
        return Dataset(name, remote.title, digest(remote.files), folds, partial(_download_and_read, name))
    if isinstance(name, str) and (match := re.fullmatch(r"demo(?:-(\d+))?", name)):
        size = int(match[1] or DEMO_SIZE)
        if size not in DEMO_SIZES:
            raise KgalignError(f"A generated pair has {DEMO_SIZES[0]} to {DEMO_SIZES[-1]:,} entities a side.")
        fingerprint = digest(["generated", generated.REVISION, size])
        folds = tuple(range(1, generated.FOLDS + 1))
        return Dataset(name, name, fingerprint, folds, partial(generated.generate, size))
    path = Path(name).expanduser().resolve()
    if not archives.unpacked(path).is_dir():
        raise unknown(
            "data set", name, [*REMOTES, "demo", "demo-SIZE", "or a benchmark folder's path (.zip and .tar too)"]
        )
    folder = benchmark_folder(path)
    layout = layout_of(folder)
    assert layout
    fingerprint = digest({file.relative_to(folder).as_posix(): checksum(file) for file in files_of(folder, layout)})
    folds = tuple(layout.fold_folders(folder))
    return Dataset(path.name, path.name, fingerprint, folds, partial(read_benchmark, path), path)


def _download_and_read(name: str) -> Benchmark:
    return read_benchmark(fetch(REMOTES[name], cache_folder() / name))


def datasets(names: Sequence[str | Path]) -> list[Dataset]:
    """Several data sets, each with a title of its own, since tables tell data sets apart by that.

    A folder that shares its name with another of the sets is titled by as much of its path as differs, such as
    `x/data` and `y/data`. One named like a benchmark's title is never taken for that benchmark.
    """
    found = {(data.name, data.fingerprint): data for data in map(dataset, names)}.values()
    taken = Counter(data.title for data in found)
    taken.update({remote.title for remote in REMOTES.values()} - {data.title for data in found if not data.folder})
    folders = [data.folder for data in found if data.folder]
    return [
        replace(data, title=_telling_part(data.folder, folders)) if data.folder and taken[data.title] > 1 else data
        for data in found
    ]


def _telling_part(folder: Path, folders: Sequence[Path]) -> str:
    """The shortest end of the path, of two parts or more, that no other of `folders` has."""
    length = 2
    while any(other != folder and other.parts[-length:] == folder.parts[-length:] for other in folders):
        length += 1
    return Path(*folder.parts[-length:]).as_posix()
