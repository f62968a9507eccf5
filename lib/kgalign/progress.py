"""One progress bar for a terminal, JupyterLab and batch logs."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil
from tqdm import tqdm

LOG_INTERVAL_SECONDS = 15
WIDGET_DELAY_SECONDS = 0.2  # so that a moment's work leaves no widget in the notebook
BATCH_PROGRAMS = ("papermill", "kgalign", "jupyter-nbconvert")


class LogLines(tqdm):
    """A plain line now and then, where redrawing a bar would flood a log."""

    def __init__(self, **options: Any) -> None:
        if "bar_format" in options:
            options["bar_format"] = options["bar_format"].replace(" {bar}", "")
        else:
            options["ncols"] = 0  # draws no bar, but would also override a format
        super().__init__(**options | {"mininterval": LOG_INTERVAL_SECONDS, "delay": LOG_INTERVAL_SECONDS})

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        """Print a whole line in place of redrawing."""
        if msg is None and self.n:
            print(self, file=sys.stderr, flush=True)


def progress_bar(description: str, **options: Any) -> tqdm:
    """A bar that suits where the program runs: a widget in JupyterLab, a line in a terminal, or lines in a log.

    `options` go to tqdm. Without a `unit`, the bar shows the share done and the time left; move it with `show`.
    """
    if "unit" not in options:  # steps may be fractions, so only the share is shown
        options["total"] = 1
        options["miniters"] = 0  # or else, after one slow step, tqdm skips the next ones
        options["bar_format"] = "{desc}: {percentage:3.0f}% {bar} {elapsed}<{remaining}"
    live = _in_live_notebook()
    if live and find_spec("ipywidgets"):  # it comes with the extra `lab` only
        from tqdm.notebook import tqdm as widget

        return widget(desc=description, leave=False, **{"delay": WIDGET_DELAY_SECONDS} | options)
    bar = tqdm if live or sys.stderr.isatty() else LogLines
    return bar(desc=description, leave=False, **options)


def show(bar: tqdm, done: float, total: int) -> None:
    """Move the bar to `done` of `total`. The total may change between calls."""
    if bar.total != total:
        bar.reset(total)  # a notebook's widget learns its length only this way
        bar.initial = bar.n = bar.last_print_n = done  # what a resumed run had done says nothing of its pace
    bar.update(done - bar.n)


def _in_live_notebook() -> bool:
    """Only a Jupyter server names its kernels' sessions; papermill and nbval have no widgets to draw on."""
    if "ipykernel" not in sys.modules or "JPY_SESSION_NAME" not in os.environ:
        return False
    # `!papermill ...` in a live notebook inherits the variable.
    parent = psutil.Process().parent()
    return not (parent and any(Path(word).stem in BATCH_PROGRAMS for word in parent.cmdline()))
