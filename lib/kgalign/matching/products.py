"""Large matrix products, as fast as the machine allows."""

import torch
from torch import Tensor
from torch.nn.functional import linear

LARGE_PRODUCT = 2**24  # multiplications, below which a change of layout costs more than it saves


def inner_products(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right.T` for rows of shape (n, d) and (m, d), with no gradient.

    On a CPU, torch's `@` uses MKL, which runs at a quarter of oneDNN's speed on AMD processors.
    """
    suits_onednn = left.is_cpu and left.dtype == right.dtype == torch.float32 and torch.backends.mkldnn.is_available()
    if suits_onednn and left.numel() * len(right) >= LARGE_PRODUCT:
        return linear(left.detach().to_mkldnn(), right.detach().to_mkldnn()).to_dense()
    return left.detach() @ right.detach().T
