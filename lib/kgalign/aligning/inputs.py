"""Opening a user's file, whatever its format, and the limits of size."""

import gzip
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeVar

from kgalign.errors import KgalignError

T = TypeVar("T")
MOST_BYTES = 16 * 2**30
MOST_ROWS = 50_000_000


def ending(path: Path) -> str:
    """The ending that names the format: `.ttl` for `graph.TTL.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def opened(path: Path, text: bool = True) -> Iterator[IO[Any]]:
    """The file, unzipped if it ends in `.gz`. What goes wrong while it is read becomes a message."""
    open_file: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        if (size := path.stat().st_size) > MOST_BYTES:
            raise KgalignError(f"{path} has {size / 2**30:.0f} GB; the limit is {MOST_BYTES // 2**30} GB a file.")
        with open_file(path, "rt", encoding="utf-8-sig", newline="") if text else open_file(path, "rb") as file:
            yield file
    except UnicodeDecodeError:
        with open_file(path, "rb") as file:
            line = next((n for n, raw in enumerate(file, 1) if raw.decode(errors="ignore").encode() != raw), 1)
        raise KgalignError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise KgalignError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None


def require_few_enough(rows: int, origin: object) -> None:
    if rows > MOST_ROWS:
        raise KgalignError(f"{origin} has more than {MOST_ROWS:,} rows, which is the limit.")


def limited(rows: Iterable[T], origin: object) -> list[T]:
    found = list(islice(rows, MOST_ROWS + 1))
    require_few_enough(len(found), origin)
    return found
