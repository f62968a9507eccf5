"""Each shell command of the README and the manual, as printed, in a fresh copy of the repository."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kgalign.experiments.checkout import checkout
from reproduction import manual

BLOCKS = [
    pytest.param(
        block, id=f"{page.stem}-{number}", marks=[pytest.mark.real_data] * bool(re.search("dbp15k|openea", block))
    )
    for page in manual.pages(checkout())
    for number, block in enumerate(re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL), 1)
]


@pytest.mark.slow
@pytest.mark.parametrize("block", BLOCKS)
def test_it_runs_as_printed(block, clone, tmp_path):
    folder = shutil.copytree(clone, tmp_path / "fresh", ignore=shutil.ignore_patterns("output"))
    programs = Path(sys.executable).parent
    (folder / ".venv").mkdir()
    (folder / ".venv/bin").symlink_to(programs)  # tests/install/test_install.py covers the installing
    (folder / ".venv/ready").touch()
    environment = os.environ | {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(folder / "lib"),
    }
    script = re.sub(r"(?m)^make test\b.*", "", block)  # which is what runs this test
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
