"""Two switches that make torch faster and leave the algorithms as they are."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


@contextmanager
def reused_memory() -> Iterator[None]:
    """Keep freed tensors in the heap. glibc would unmap each, and the page faults cost more than the sums."""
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


def processor_has_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def short_products(enabled: bool = True) -> Iterator[None]:
    """Let matrix products use bfloat16 on a processor that has it, and TF32 on a GPU. Never for a final score."""
    on_cpu, on_gpu = torch.backends.mkldnn.matmul, torch.backends.cuda.matmul  # type: ignore[attr-defined]
    before = on_cpu.fp32_precision, on_gpu.fp32_precision
    if enabled:
        on_gpu.fp32_precision = "tf32"
        if processor_has_bfloat16():
            on_cpu.fp32_precision = "bf16"
    try:
        yield
    finally:
        on_cpu.fp32_precision, on_gpu.fp32_precision = before


def shortened(rows: torch.Tensor) -> torch.Tensor:
    """`rows` in bfloat16 if the products that they go into would round them to that anyway."""
    rounds = rows.is_cpu and torch.backends.mkldnn.matmul.fp32_precision == "bf16"  # type: ignore[attr-defined]
    return rows.bfloat16() if rounds else rows
