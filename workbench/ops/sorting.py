"""Sorting and top-k. Each finds positions, which are constants, and then gathers; so its gradient is a scatter."""

from typing import Any, NamedTuple

from workbench.backend import Array
from workbench.core import Tensor, composite, dtypes, primitive
from workbench.core.bounds import within
from workbench.core.shapes import Shape, axis_index, check_option, check_rank, whole
from workbench.kernels.blocks import as_rows
from workbench.kernels.top_k import ascending_order, descending_order, top_k_indices
from workbench.ops.indexing import take_along_axis


class TopK(NamedTuple):
    values: Tensor
    indices: Tensor


@composite
def top_k(x: Tensor, k: Any = 1) -> TopK:
    """The k largest values along the last axis, and their positions, as `(values, indices)`.

    The largest comes first, and on a tie the lower index. NaN counts as the largest.

    >>> wb.top_k([5, 9, 5, 1], 2)
    TopK(values=Tensor([9, 5], dtype=int64), indices=Tensor([1, 0], dtype=int64))
    """
    indices = _top_k_indices(x, k)
    return TopK(take_along_axis(x, indices, -1), indices)


def _top_k_shape(x: Shape, k: int) -> Shape:
    check_rank(x, "x", 1)
    if whole(k, "k") > x[-1]:
        raise ValueError(f"k is {k}, but the last axis of x has only {x[-1]} values")
    return (*x[:-1], k)


@primitive(shape=_top_k_shape, dtype=dtypes.index)
def _top_k_indices(x: Array, k: int) -> Array:
    _check_ordered(x)
    return within(top_k_indices(as_rows(x), k).reshape(*x.shape[:-1], k), x.shape[-1])


def _check_ordered(x: Array) -> None:
    if x.dtype.kind not in "biuf":
        raise TypeError(f"x must hold real numbers, not {x.dtype}")


def _order_shape(x: Shape, axis: int, direction: str) -> Shape:
    check_option(direction, "direction", ("ASCENDING", "DESCENDING"))
    axis_index(axis, len(x))
    return x


@primitive(shape=_order_shape, dtype=dtypes.index)
def argsort(x: Array, axis: int = -1, direction: str = "ASCENDING") -> Array:
    """The positions that put x in order along an axis. Ties keep their order, and NaN counts as the largest.

    >>> wb.argsort([30, 10, 20])
    Tensor([1, 2, 0], dtype=int64)
    """
    _check_ordered(x)
    if direction == "DESCENDING":
        return within(descending_order(x.swapaxes(axis, -1)).swapaxes(axis, -1), x.shape[axis])
    return within(ascending_order(x, axis), x.shape[axis])


@composite
def sort(x: Tensor, axis: int = -1, direction: str = "ASCENDING") -> Tensor:
    """x in order along an axis, "ASCENDING" or "DESCENDING". Each value takes its gradient back to where it was.

    >>> wb.sort([30, 10, 20])
    Tensor([10, 20, 30], dtype=int64)
    """
    return take_along_axis(x, argsort(x, axis, direction), axis)
