"""The time and peak memory of a command.

A process inherits its parent's peak, so the command is started by a small one: this file, run as a script.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median


def launch(words: Sequence[str | Path]) -> tuple[dict[str, float], str]:
    """Its `seconds` and the `peak_memory_mb` of its largest process; and what it printed."""
    with tempfile.TemporaryDirectory() as folder:
        cost = Path(folder, "cost.json")
        done = subprocess.run([sys.executable, "-I", __file__, cost, *words], capture_output=True, text=True)
        if done.returncode:
            last = done.stderr.strip().rpartition("\n")[2]
            raise RuntimeError(f"The process ended with code {done.returncode}. {last}")
        return json.loads(cost.read_text()), done.stdout


def in_turns(commands: Sequence[Sequence[str | Path]], repeats: int) -> list[dict[str, float]]:
    """The median cost of each command. They take turns, so that a machine whose pace drifts treats them alike."""
    turns = [[launch(words)[0] for words in commands] for _ in range(repeats)]
    return [{name: median(cost[name] for cost in costs) for name in costs[0]} for costs in zip(*turns, strict=True)]


def _main(cost: str, *words: str) -> int:
    import resource  # which Windows lacks, where records can still be read

    started = time.perf_counter()
    code = subprocess.run(words).returncode
    seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    Path(cost).write_text(json.dumps({"seconds": seconds, "peak_memory_mb": megabytes}))
    return code if code >= 0 else 128 - code  # a signal, as a shell reports it


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
