"""How the inner loops are compiled, and spread over the cores."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
from numba import njit
from numba.core import event

from kgalign.host import thread_count

# Where the package cannot be written to, Numba keeps its cache in the user's cache folder.
compiled: Callable[[Any], Any] = njit(
    forceinline=True, cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"}
)


class CompileNotice(event.Listener):
    """Says once why the first call waits. Numba tells it of each function that is not in the cache."""

    said = False

    def on_start(self, news: event.Event) -> None:
        if not self.said and news.data["dispatcher"].__module__.startswith(__package__):
            self.said = True
            print("Compiling the inner loops. This takes some seconds, once after installing.", file=sys.stderr)

    def on_end(self, news: event.Event) -> None:
        pass


event.register("numba:compile", CompileNotice())


def in_threads(kernel: Callable[..., None], count: int, *arguments: Any) -> None:
    """Call `kernel(begin, end, *arguments)` on parts of `range(count)`, one for each thread."""
    first, *others = pairwise(np.linspace(0, count, thread_count() + 1).astype(int).tolist())
    with ThreadPoolExecutor(len(others) + 1) as pool:
        running = [pool.submit(kernel, *part, *arguments) for part in others]
        kernel(*first, *arguments)
        for part in running:
            part.result()


@compiled
def insert(ids: np.ndarray, values: np.ndarray, count: int, new_id: Any, value: float) -> int:
    """Put a value into a list of `count`, best first; a full list drops its last. Returns the new count."""
    place = min(count, len(ids) - 1)
    while place and values[place - 1] < value:
        ids[place] = ids[place - 1]
        values[place] = values[place - 1]
        place -= 1
    ids[place] = new_id
    values[place] = value
    return min(count + 1, len(ids))
