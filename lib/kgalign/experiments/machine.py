"""What a run cost, and on which machine."""

import platform
import re
import threading
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import psutil
import torch

from kgalign.experiments.checkout import commit
from kgalign.experiments.record import Machine

SAMPLE_SECONDS = 0.02


def describe(device: str) -> Machine:
    """This machine, as a record names it."""
    on_gpu = device.startswith("cuda")
    return Machine(
        device="cuda" if on_gpu else "cpu",
        hardware=torch.cuda.get_device_name(device) if on_gpu else _processor(),
        threads=torch.get_num_threads(),
        commit=commit(),
        versions={"python": platform.python_version()}
        | {name: version(name) for name in ("kgalign", "torch", "numpy", "scipy")},
    )


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor() or platform.machine()


class Meter:
    """Time and peak resident memory of a block. It samples, since the system's peak never falls again."""

    def __enter__(self) -> Self:
        self._wall = time.perf_counter()
        self._cpu = time.process_time()
        self.peak_memory_mb = 0.0
        self._done = threading.Event()
        self._sampler = threading.Thread(target=self._sample, daemon=True)
        self._sampler.start()
        return self

    def _sample(self) -> None:
        process = psutil.Process()
        while True:
            self.peak_memory_mb = max(self.peak_memory_mb, process.memory_info().rss / 2**20)
            if self._done.wait(SAMPLE_SECONDS):
                return

    @property
    def elapsed(self) -> float:
        """The seconds so far."""
        return time.perf_counter() - self._wall

    def state_dict(self) -> dict[str, Any]:
        """What the run has cost so far, for a checkpoint."""
        return {"wall": self.elapsed, "cpu": time.process_time() - self._cpu, "memory": self.peak_memory_mb}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Count on from what an interrupted run had cost."""
        self._wall = time.perf_counter() - state["wall"]
        self._cpu = time.process_time() - state["cpu"]
        self.peak_memory_mb = max(self.peak_memory_mb, state["memory"])

    def __exit__(self, *exception: object) -> None:
        self.seconds = self.elapsed
        self.cpu_seconds = time.process_time() - self._cpu
        self._done.set()
        self._sampler.join()
