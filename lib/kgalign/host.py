"""What the library asks of the processor and the memory allocator. None of it needs torch."""

import ctypes
import os
import platform
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

M_TRIM_THRESHOLD = -1  # this and the next are from glibc's malloc.h
M_MMAP_MAX = -4

T = TypeVar("T")


def thread_count() -> int:
    """The threads to work with: torch's count where it is loaded, else `OMP_NUM_THREADS`, else the usable cores."""
    if torch := sys.modules.get("torch"):
        return torch.get_num_threads()
    if (given := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(1, int(given))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def reused_memory() -> Iterator[None]:
    """Keep freed arrays in the heap. glibc would unmap each, and the page faults cost more than the sums."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    try:
        yield
    finally:
        libc.mallopt(M_MMAP_MAX, 65536)
        libc.mallopt(M_TRIM_THRESHOLD, 2**26)
        libc.malloc_trim(0)


def in_parallel(function: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
    """`list(map(function, *arguments))`, on every core. Of several errors, that of the first call is raised.

    It helps where numpy, pyarrow or a kernel does the work, since they let other threads run meanwhile.
    """
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(function, *arguments))
