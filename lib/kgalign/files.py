"""Writing files safely: never half of one, and no text that a spreadsheet would run."""

import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch file whose content becomes that of `path` once the block has succeeded.

    What `path` is stays as it was. A symbolic link is followed, a file keeps its permissions and its owner, and a
    pipe, a device or a file with several names is written into rather than replaced.
    """
    if path.exists() and (not path.is_file() or path.stat().st_nlink > 1):
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder, path.name)
            yield scratch
            with scratch.open("rb") as content, path.open("wb") as place:
                shutil.copyfileobj(content, place)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        scratch.touch(0o600 if path.exists() else 0o666)
        yield scratch
        if path.exists():
            _copy_access(path, scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _copy_access(old: Path, new: Path) -> None:
    owner = old.stat()
    with suppress(OSError, AttributeError):  # only root may give a file away, and Windows has no owners
        os.chown(new, -1, owner.st_gid)
        os.chown(new, owner.st_uid, -1)
    shutil.copymode(old, new)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 with Unix line ends, through `replacing`."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def spreadsheet_safe(cell: object) -> str:
    """Quote text that a spreadsheet would run as a formula. Signed figures, such as `+0.5 ± 0.1`, pass."""
    text = str(cell)
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not re.fullmatch(r"[+-][\d.,%/±+\- ]*", text)
    return "'" + text if is_formula else text
