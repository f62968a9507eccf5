"""The operations and bytes of a block of torch code, counted operator by operator."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

PRODUCTS = {"mm": 0, "bmm": 0, "addmm": 1, "baddbmm": 1, "mv": 0, "mkldnn_linear": 0}  # the place of the left factor
GATHERS = {"index", "index_select", "gather", "embedding"}
SCATTERS = {"index_add_", "index_put_", "index_fill_", "scatter_", "scatter_add_"}
BAGS = {"_embedding_bag", "_embedding_bag_forward_only"}
ALLOCATIONS = {"empty", "empty_like", "new_empty", "empty_strided", "_unsafe_view"}


class Counter(TorchDispatchMode):
    """`operations` are the multiplications and additions of dense matrix products.

    `bytes` are what each operator reads and writes. Of a table that is indexed, only those rows count.
    """

    operations = 0
    bytes = 0

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **kwargs or {})
        name = operator.overloadpacket.__name__
        if (left := PRODUCTS.get(name.rstrip("_"))) is not None:
            self.operations += 2 * result.numel() * args[left].shape[-1]
        if name in GATHERS:
            self.bytes += _bytes(args[1:]) + 2 * _bytes(result)
        elif name in SCATTERS:
            self.bytes += _bytes(args[1:]) + 2 * _bytes(args[-1])
        elif name in BAGS:
            self.bytes += len(args[1]) * _bytes(args[0][0]) + _bytes([args[1:], result])
        elif not (operator.is_view or name in ALLOCATIONS):
            self.bytes += _bytes([args, result])
        return result


def _bytes(values: Any) -> int:
    return sum(value.numel() * value.element_size() for value in tree_leaves(values) if _is_dense(value))


def _is_dense(value: Any) -> bool:
    return isinstance(value, Tensor) and not (value.is_sparse or value.is_sparse_csr)


def count(work: Callable[[], object]) -> dict[str, float]:
    with Counter() as counter:
        work()
    return {"operations": counter.operations, "bytes": counter.bytes}


def count_one_more(work: Callable[[int], object], few: int, many: int) -> dict[str, float]:
    """The count of one repeat of a loop. What precedes and follows the loop cancels out."""
    before = count(lambda: work(few))
    after = count(lambda: work(many))
    return {name: (after[name] - before[name]) / (many - few) for name in after}
