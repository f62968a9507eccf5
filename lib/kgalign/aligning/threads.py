"""Work on several columns at once. numpy and pyarrow let other threads run while they compute."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from kgalign.host import thread_count

T = TypeVar("T")


def in_parallel(function: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
    """`list(map(function, *arguments))`, on every core. Of several errors, that of the first call is raised."""
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(function, *arguments))
