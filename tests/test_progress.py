import os
import pty
import re
import sys

import nbformat
import pytest
from nbclient import NotebookClient

from kgalign import progress

WORK = "with progress_bar('Work') as bar:\n    for step in range(1, 5):\n        time.sleep(0.11); show(bar, step, 4)"


def work():
    exec("import time\n" + WORK, vars(progress).copy())


def test_a_log_gets_plain_lines_and_short_work_gets_none(capsys, monkeypatch):
    work()
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", 0.1)
    work()
    out, err = capsys.readouterr()
    assert (out, "\r" in err) == ("", False)
    assert re.fullmatch(r"Work: 100% [\d:]+<00:00", err.splitlines()[-1])


def test_the_work_done_before_a_resumption_does_not_count_towards_the_pace():
    with progress.progress_bar("Work") as bar:
        progress.show(bar, 90, 100)
        state = bar.format_dict | {"n": 91, "elapsed": 60}
    assert bar.format_meter(**state).endswith("01:00<09:00")


def test_a_terminal_gets_one_bar_that_is_redrawn(monkeypatch):
    import termios

    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    with os.fdopen(terminal, "w") as stream:
        monkeypatch.setattr(sys, "stderr", stream)
        work()
        print("END", end="", file=stream, flush=True)
        received = b""
        while not received.endswith(b"END"):  # a terminal hands its text over in pieces
            received += os.read(screen, 10_000)
    os.close(screen)
    drawn = received.decode()
    assert "\rWork: 100%" in drawn
    assert "\n" not in drawn


@pytest.mark.parametrize("live", [True, False])
def test_only_a_live_notebook_gets_a_widget_and_it_fills_up(live, monkeypatch):
    monkeypatch.delenv("JPY_SESSION_NAME", raising=False)
    if live:
        monkeypatch.setenv("JPY_SESSION_NAME", "notebook.ipynb")
    source = "import time\nfrom kgalign.progress import progress_bar, show\n" + WORK
    executed = NotebookClient(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])).execute()
    assert len(executed.cells[0].outputs) == live
    if live:
        (states,) = executed.metadata.widgets.values()
        (bar,) = (
            widget["state"]
            for widget in states["state"].values()
            if "Progress" in widget["model_name"] and "max" in widget["state"]
        )
        assert bar["value"] == bar["max"] == 4


def test_a_live_notebook_without_ipywidgets_gets_a_bar_of_text(monkeypatch):
    monkeypatch.setenv("JPY_SESSION_NAME", "notebook.ipynb")
    source = "import sys, time\nsys.modules['ipywidgets'] = None\nfrom kgalign.progress import progress_bar, show\n"
    executed = NotebookClient(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source + WORK)])).execute()
    assert "\rWork: 100%" in "".join(output.text for output in executed.cells[0].outputs)
