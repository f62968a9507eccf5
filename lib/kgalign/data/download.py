"""Fetching a benchmark's files into the cache, and checking them."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import pooch

from kgalign.errors import KgalignError
from kgalign.files import replacing
from kgalign.progress import progress_bar


@dataclass(frozen=True)
class Remote:
    """Where a benchmark is published, and the checksum of each of its files."""

    title: str
    url: str
    folds: int
    algorithm: str  # "sha256", or "git-blob" where only git's object ids are known
    files: dict[str, str]  # path below `url`: checksum
    entities: int = 0  # of both graphs, roughly, to foretell a run's time


def cache_folder() -> Path:
    """`KGALIGN_DATA` if it is set, and else the user's cache folder."""
    return Path(os.environ.get("KGALIGN_DATA") or pooch.os_cache("kgalign")).expanduser()


def checksum(path: Path, algorithm: str = "sha256") -> str:
    """The file's SHA-256 or, for `git-blob`, the id that git gives it."""
    content = path.read_bytes()
    if algorithm == "git-blob":
        return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    return hashlib.sha256(content).hexdigest()


def fetch(remote: Remote, folder: Path) -> Path:
    """Make `folder` hold every file of `remote`. A file that is there already is checked, never replaced."""
    for name, expected in remote.files.items():
        path = folder / name
        url = remote.url + name
        if not path.exists():
            _download(url, path, remote.algorithm, expected)
        elif checksum(path, remote.algorithm) != expected:
            raise KgalignError(
                f"{path} does not match its checksum, so it is damaged or from another release. "
                f"Move it away, and it will be downloaded from {url} into {path.parent}."
            )
    return folder


def _download(url: str, path: Path, algorithm: str, expected: str) -> None:
    try:
        with replacing(path) as scratch, progress_bar(path.name, unit="B", unit_scale=True, total=1) as bar:
            pooch.HTTPDownloader(progressbar=bar, timeout=30, chunk_size=2**16)(url, scratch, None)
            if checksum(scratch, algorithm) != expected:
                raise OSError("what arrived does not match its checksum")
    except OSError as error:  # the errors of `requests` are among these
        raise KgalignError(
            f"Could not download {path.name} from {url}. Fetch it another way and put it in {path.parent}, "
            f"or point KGALIGN_DATA at a folder that has it. The cause: {error}"
        ) from None
