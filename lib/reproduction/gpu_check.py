"""`make gpu-check`: the GPU tests, and a short run of each method on the CPU and on the GPU, as a report to send."""

import platform
import subprocess
import sys
from collections.abc import Iterable, Iterator

import torch

from kgalign.data import registry
from kgalign.experiments.checkout import commit, require_checkout
from kgalign.experiments.running import train
from kgalign.experiments.spec import RunSpec
from kgalign.files import write_text
from kgalign.methods import METHODS, method_class
from kgalign.methods.devices import gpu_problem

ALLOWED_GAP = 0.08  # in MRR between two single runs, whose random numbers differ
AGREES = "agrees"


def machine() -> Iterator[str]:
    """The versions and the cards. Nothing in it names the user or the machine."""
    yield f"kgalign {commit()}, Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    yield f"torch {torch.__version__}, built for CUDA {torch.version.cuda}"
    for number in range(torch.cuda.device_count()):
        card = torch.cuda.get_device_properties(number)
        yield f"{card.name}, compute capability {card.major}.{card.minor}, {card.total_memory / 2**30:.0f} GB"


def comparisons(methods: Iterable[str], device: str) -> Iterator[str]:
    """A line for each method: its MRR and seconds on the CPU and on `device`, and whether they agree."""
    for name in methods:
        spec = RunSpec(method_class(name).configured("smoke"), registry.dataset("demo"))
        try:
            here, there = (train(spec, place).record for place in ("cpu", device))
        except Exception as error:  # the report should have every method
            yield f"{name:10} FAILED: {type(error).__name__}: {error}"
            continue
        verdict = AGREES if abs(here.metrics["mrr"] - there.metrics["mrr"]) <= ALLOWED_GAP else "DIFFERS"
        figures = (f"{run.device} MRR {run.metrics['mrr']:.3f} in {run.seconds:5.1f} s" for run in (here, there))
        yield f"{name:10} {', '.join(figures)}: {verdict}"


def main() -> int:
    """Print the report and write it to `output/gpu-check.txt`. Returns 0 if a GPU was there and all went well."""
    root = require_checkout("The GPU check")
    lines: list[str] = []

    def say(line: str) -> str:
        print(line, flush=True)
        lines.append(line)
        write_text(root / "output/gpu-check.txt", "\n".join(lines) + "\n")
        return line

    for line in machine():
        say(line)
    if problem := gpu_problem("cuda"):
        say(f"No GPU was checked: {problem}")
        return 1
    agreed = [say(line).endswith(AGREES) for line in comparisons(METHODS, "cuda")]
    words = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "--tb=short", "tests"]
    tests = subprocess.run(words, cwd=root, capture_output=True, text=True)
    say(tests.stdout.replace(str(root), ".").strip())
    passed = all(agreed) and tests.returncode == 0
    say("The GPU check passed." if passed else "The GPU check FAILED.")
    print("The report is output/gpu-check.txt.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
