"""Mixed precision: matrix products in bfloat16 on a processor that has it, and in TF32 on a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def processor_has_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 itself. Without that it is slower than float32."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def mixed_precision(enabled: bool = True) -> Iterator[None]:
    """Let the block's matrix products round their factors. Sums and weights stay float32.

    Methods train under it if their setting `short_products` is on. A final score is never computed under it.
    """
    on_cpu = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    on_gpu = torch.backends.cuda.matmul
    before = on_cpu.fp32_precision, on_gpu.fp32_precision
    if enabled:
        on_gpu.fp32_precision = "tf32"
        if processor_has_bfloat16():
            on_cpu.fp32_precision = "bf16"
    try:
        yield
    finally:
        on_cpu.fp32_precision, on_gpu.fp32_precision = before


def as_product_precision(rows: torch.Tensor) -> torch.Tensor:
    """`rows` in bfloat16, if the products that they go into would round them to that anyway."""
    rounds = rows.is_cpu and torch.backends.mkldnn.matmul.fp32_precision == "bf16"  # type: ignore[attr-defined]
    return rows.bfloat16() if rounds else rows
