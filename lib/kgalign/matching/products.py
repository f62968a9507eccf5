"""Large matrix products, and the best entries of their rows, as fast as the machine allows."""

from functools import cache

import torch
from llvmlite.binding import get_host_cpu_features
from torch import Tensor
from torch.nn.functional import linear

LARGE_PRODUCT = 2**24  # multiplications, below which a change of layout costs more than it saves
GROUP = 8  # columns


@cache
def is_amd_with_avx512() -> bool:
    """Whether the processor is AMD's Zen 4 or later. Only AMD's have SSE4a."""
    has = get_host_cpu_features().get
    return bool(has("sse4a") and has("avx512bf16"))


def inner_products(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right.T` for rows of shape (n, d) and (m, d), with no gradient.

    On a CPU, torch's `@` uses MKL. On AMD processors with AVX-512 that has a quarter of oneDNN's speed, while on
    others it is the faster of the two.
    """
    suits_onednn = left.is_cpu and left.dtype == right.dtype == torch.float32 and torch.backends.mkldnn.is_available()
    if suits_onednn and is_amd_with_avx512() and left.numel() * len(right) >= LARGE_PRODUCT:
        return linear(left.detach().contiguous().to_mkldnn(), right.detach().contiguous()).to_dense()
    return left.detach() @ right.detach().T


def largest(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(k)` for scores of shape (n, m): the values and the columns of each row's k largest.

    A maximum is several times cheaper than a selection. So the columns are put in groups, and only the k groups with
    the largest maxima are searched. Those hold the k largest entries.
    """
    groups = scores.shape[1] // GROUP
    if groups < 8 * k:
        return scores.topk(k)
    maxima = scores[:, : GROUP * groups].unflatten(1, (GROUP, groups)).amax(dim=1)
    chosen = maxima.topk(k, sorted=False).indices
    members = chosen[:, :, None] + groups * torch.arange(GROUP, device=scores.device)
    left_over = torch.arange(GROUP * groups, scores.shape[1], device=scores.device)
    columns = torch.cat([members.flatten(1), left_over.expand(len(scores), -1)], dim=1)
    values, places = scores.gather(1, columns).topk(k)
    return values, columns.gather(1, places)
