"""Archives of several files, and the limit on what any packed file may unpack to."""

import shutil
import tarfile
import tempfile
import zipfile
import zlib
from functools import cache
from lzma import LZMAError
from pathlib import Path

from kgalign.errors import KgalignError

MOST_BYTES = 16 * 2**30
ALWAYS_UNPACKED = 2**29
MOST_GROWTH = 100  # real dumps shrink 10 to 50 times
MOST_MEMBERS = 100_000
ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
DAMAGED = (OSError, EOFError, zlib.error, LZMAError, zipfile.BadZipFile, tarfile.TarError, RuntimeError)
"""What the standard library raises for a file that it cannot unpack. The last is for a password."""


def require_small_enough(unpacked: int, packed: int, origin: object) -> None:
    """Refuse a file of `packed` bytes that has come to `unpacked` bytes, if that is past a limit."""
    if unpacked > MOST_BYTES:
        raise KgalignError(f"{origin} is too large: the limit is {MOST_BYTES // 2**30} GB a file, once unpacked.")
    if unpacked > max(ALWAYS_UNPACKED, MOST_GROWTH * packed):
        raise KgalignError(
            f"{origin} unpacks to more than {MOST_GROWTH} times its size, which is the limit past "
            f"{ALWAYS_UNPACKED // 2**20} MB. If the file is sound, unpack it first."
        )


def split_at_file(path: Path) -> tuple[Path, str]:
    """A path that may lead into a file, as `data.zip/zh_en` does: that file, and the rest."""
    holder = next((parent for parent in path.parents if parent.is_file()), path)
    return holder, "" if holder == path else path.relative_to(holder).as_posix()


def unpacked(path: Path) -> Path:
    """Where `path` is found if it is, or leads into, an archive. Any other path is returned as it is."""
    archive, inner = split_at_file(path)
    if not (archive.name.lower().endswith(ARCHIVES) and archive.is_file()):
        return path
    root = Path(_unpack(archive, archive.stat().st_mtime_ns).name)
    if inner and not (root / inner).exists():
        # The user may have left out the folders that only wrap the content.
        found = [member for member in sorted(root.rglob("*")) if member.as_posix().endswith(f"/{inner}")]
        if len(found) != 1:
            raise KgalignError(f"{archive} holds no single '{inner}'. It holds: {listing(members(root), root)}.")
        return found[0]
    return root / inner


def members(folder: Path) -> list[Path]:
    """The files below a folder, less what an operating system adds, and less licences and notes."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and "__MACOSX" not in path.parts)
    return [path for path in files if not path.name.lower().startswith((".", "readme", "licen"))]


def listing(paths: list[Path], root: Path) -> str:
    """The first few paths, from `root` on, for a message."""
    names = [path.relative_to(root).as_posix() for path in paths]
    return ", ".join(names[:12] + ["..."] * (len(names) > 12)) or "nothing"


@cache
def _unpack(archive: Path, modified: int) -> tempfile.TemporaryDirectory:
    """The cache keeps the folder until the process ends."""
    folder = tempfile.TemporaryDirectory(prefix="kgalign-")
    packed = archive.stat().st_size

    def require_fitting(size: int, count: int) -> None:
        require_small_enough(size, packed, archive)
        if count > MOST_MEMBERS:
            raise KgalignError(f"{archive} holds more than {MOST_MEMBERS:,} files, which is the limit.")

    try:
        if archive.suffix.lower() == ".zip":
            with zipfile.ZipFile(archive) as bundle:
                require_fitting(sum(member.file_size for member in bundle.filelist), len(bundle.filelist))
                bundle.extractall(folder.name)
        else:
            with tarfile.open(archive) as tape:
                size = 0
                for count, entry in enumerate(tape, 1):
                    size += entry.size
                    require_fitting(size, count)
                    if entry.isfile():
                        _extract(tape, entry, Path(folder.name))
    except DAMAGED as error:
        raise KgalignError(f"Cannot unpack {archive}: {str(error).splitlines()[0].rstrip(':')}.") from None
    return folder


def _extract(tape: tarfile.TarFile, entry: tarfile.TarInfo, folder: Path) -> None:
    """Copy a file to below `folder`, whatever its name. Debian 12's Python lacks tarfile's own filter for that."""
    parts = [part for part in Path(entry.name).parts if part != ".." and not Path(part).anchor]
    path = folder.joinpath(*parts)
    path.parent.mkdir(parents=True, exist_ok=True)
    content = tape.extractfile(entry)
    assert content
    with path.open("wb") as copy:
        shutil.copyfileobj(content, copy)
