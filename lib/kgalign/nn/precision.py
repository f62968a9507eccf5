"""Mixed precision: matrix products in bfloat16 on a processor that has it, and in TF32 on a GPU that has it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from llvmlite.binding import get_host_cpu_features

from kgalign.matching.products import is_amd_with_avx512


@cache
def processor_has_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 faster than float32: with AMX, or with AMD's AVX-512.

    Intel's AVX-512 has the instruction too, but runs it at about half the pace of float32.
    """
    return bool(get_host_cpu_features().get("amx-bf16")) or is_amd_with_avx512()


@contextmanager
def mixed_precision(enabled: bool = True) -> Iterator[None]:
    """Let the block's matrix products round their factors. Sums and weights stay float32.

    Methods train under it if their setting `short_products` is on. A final score is never computed under it.
    A card without TF32, such as a V100 or a T4, ignores the permission and multiplies in float32.
    """
    before = torch.get_float32_matmul_precision()
    if enabled:
        torch.set_float32_matmul_precision("medium" if processor_has_bfloat16() else "high")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


def as_product_precision(rows: torch.Tensor) -> torch.Tensor:
    """`rows` in bfloat16, if the products that they go into would round them to that anyway."""
    rounds = rows.is_cpu and torch.get_float32_matmul_precision() == "medium"
    return rows.bfloat16() if rounds else rows
