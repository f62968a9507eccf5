"""Choosing the device of a run, and saying why a GPU cannot be used."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from kgalign.errors import KgalignError, unknown

MEMORY_SETTINGS = ("width", "batch", "sample", "chunk", "negatives", "layers")


def device_kind(device: str) -> str:
    """`auto`, `cpu` or `cuda`, checked by name only: records of any kind can be read anywhere."""
    kind, _, index = str(device).partition(":")
    if device not in ("auto", "cpu", "cuda") and not (kind == "cuda" and index.isdecimal()):
        raise unknown("device", device, ["auto", "cpu", "cuda", "cuda:N"])
    return kind


def resolve_device(device: str) -> str:
    """The device to run on: `auto` becomes `cuda` or `cpu`, and a GPU that does not work is refused."""
    kind = device_kind(device)
    if kind == "auto":
        return _best_device()
    if kind == "cuda" and (problem := gpu_problem(device)):
        raise KgalignError(f"Device '{device}' was asked for, but {problem} Use 'cpu' or 'auto' meanwhile.")
    return device


@cache
def _best_device() -> str:
    problem = gpu_problem("cuda")
    if problem and shutil.which("nvidia-smi"):
        print(f"This machine has NVIDIA's driver, but {problem} Training uses the CPU.", file=sys.stderr)
    return "cpu" if problem else "cuda"


def gpu_problem(device: str) -> str | None:
    """Why torch cannot compute on this GPU, as a sentence, or None if it can."""
    import torch

    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} is a build without CUDA. Install a CUDA build, as docs/install.md says."
    try:
        # A real sum, since a build that lacks an older card's kernels still calls that card available.
        torch.ones(2, device=device).sum().item()
    except RuntimeError as error:
        cause = str(error).splitlines()[0].rstrip(".")
        return f"torch {torch.__version__} cannot use it: {cause}. docs/install.md says which build suits which card."
    return None


@contextmanager
def explained_memory_errors(method: object) -> Iterator[None]:
    """Turn running out of GPU memory into a message that names the method's settings to lower."""
    import torch

    try:
        yield
    except torch.cuda.OutOfMemoryError:
        values = {name: getattr(method, name) for name in MEMORY_SETTINGS if hasattr(method, name)}
        settings = " or ".join(f"`{name}` (now {value or 'all'})" for name, value in values.items())
        advice = f"Lower {settings}, or use" if settings else "Use"
        raise KgalignError(f"The GPU ran out of memory. {advice} the device 'cpu'.") from None
