"""The repository that the library runs from, if it runs from one."""

import subprocess
from functools import cache
from pathlib import Path

from kgalign.errors import KgalignError


@cache
def checkout() -> Path | None:
    """The checkout that holds this file or, for an installed wheel, the working folder."""
    folders = (*Path(__file__).resolve().parents[3:4], Path.cwd(), *Path.cwd().parents)
    return next((f for f in folders if (f / "lib/kgalign").is_dir() and (f / "notebooks").is_dir()), None)


def require_checkout(what: str) -> Path:
    if root := checkout():
        return root
    raise KgalignError(f"{what} needs the notebooks and results of the repository. Clone it and run this there.")


def output_folder(path: str | Path) -> Path:
    """JupyterLab and nbval start in `notebooks/`; they share the output folder of the commands."""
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
        head, changes = (
            subprocess.run(["git", *words], cwd=library, capture_output=True, text=True, check=True).stdout.strip()
            for words in (["rev-parse", "--short=12", "HEAD"], ["status", "--porcelain", "-uno", "."])
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return head + ("+" if changes else "")
