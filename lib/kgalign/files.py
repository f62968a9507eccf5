"""Writing files safely: never half of one, and no text that a spreadsheet would run."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def spreadsheet_safe(cell: object) -> str:
    """Quote text that a spreadsheet would run as a formula. Signed figures, such as `+0.5 ± 0.1`, pass."""
    text = str(cell)
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not re.fullmatch(r"[+-][\d.,%/±+\- ]*", text)
    return "'" + text if is_formula else text
