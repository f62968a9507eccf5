"""The repository that the library runs from, if it runs from one."""

import os
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from kgalign.errors import KgalignError


@cache
def checkout() -> Path | None:
    """The checkout that holds this file or, for an installed wheel, the working folder."""
    folders = (*Path(__file__).resolve().parents[3:4], Path.cwd(), *Path.cwd().parents)
    return next((f for f in folders if (f / "lib/kgalign").is_dir() and (f / "notebooks").is_dir()), None)


def require_checkout(what: str) -> Path:
    """The checkout, or an error that says that `what` needs one."""
    if root := checkout():
        return root
    raise KgalignError(f"{what} needs the notebooks and results of the repository. Clone it and run this there.")


def output_folder(path: str | Path) -> Path:
    """The folder that a relative path means. From `notebooks/` it starts at the checkout, as for the commands."""
    root = checkout()
    base = root if root and Path.cwd() == root / "notebooks" else Path.cwd()
    return base / Path(path).expanduser()


@cache
def commit() -> str | None:
    """The commit of the running code, with `+` if the library differs from it."""
    library = Path(__file__).resolve().parents[1]
    if checkout() != library.parents[1]:
        return None
    try:
        head = _git(library, "rev-parse", "--short=12", "HEAD")
        changes = _git(library, "status", "--porcelain", "-uno", ".")
    except (OSError, subprocess.CalledProcessError):
        return None
    return head + ("+" if changes else "")


def _git(folder: Path, *words: str) -> str:
    return subprocess.run(["git", *words], cwd=folder, capture_output=True, text=True, check=True).stdout.strip()


def share_checkout_code() -> None:
    """Let notebooks import the checkout's `reproduction`, here and in their kernels, beside an installed wheel."""
    if (root := checkout()) and not find_spec("reproduction"):
        sys.path.append(str(root / "lib"))
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(root / "lib")]))
