"""Reductions. `axis` is one axis, a list of them, or None for all; `axis=[]` reduces nothing."""

from typing import Any

import numpy as np

from workbench.backend import Array, backend
from workbench.core import FixedTensor, Tensor, composite, dtypes, primitive, static_shape
from workbench.core.basics import broadcast_like, cast, stop_gradient
from workbench.core.bounds import within
from workbench.core.precision import adds_up, widened
from workbench.core.shapes import Shape, axis_index, axis_indices, check_broadcasts_to
from workbench.kernels.sums import sum_over
from workbench.ops.arrays import expand_dims
from workbench.ops.elementwise import exp, log
from workbench.ops.logic import is_finite, only_where, where
from workbench.ops.sizes import count_cells


def reduced_shape(x: Shape, axis: Any, keepdims: bool) -> Shape:
    if axis is None and not keepdims:
        return ()
    axes = axis_indices(axis, len(x))
    return tuple(1 if a in axes else size for a, size in enumerate(x) if keepdims or a not in axes)


def _kept(reduced: Tensor, axis: Any, keepdims: bool) -> Tensor:
    """A reduced tensor with its axes back, at size 1, so that it broadcasts against the input."""
    return reduced if keepdims or axis is None else expand_dims(reduced, axis)


@adds_up
@primitive(shape=reduced_shape, dtype=dtypes.summed)
def reduce_sum(x: Array, axis: Any = None, keepdims: bool = False) -> Array:
    """The sum. Every cell that went into it gets its whole gradient.

    >>> wb.reduce_sum([[1, 2], [3, 4]], axis=0)
    Tensor([4, 6], dtype=int64)
    """
    return sum_over(x, axis, keepdims=keepdims)


@reduce_sum.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    return broadcast_like(_kept(g, axis, keepdims), x)


@composite
def reduce_mean(x: Tensor, axis: Any = None, keepdims: bool = False) -> Tensor:
    """The mean. Integers give float64, and the mean of nothing is NaN.

    >>> wb.reduce_mean([[1, 2], [3, 4]], axis=1)
    Tensor([1.5, 3.5], dtype=float64)
    """
    dtype = dtypes.floating(x.dtype)
    wide = x if x.dtype == widened(dtype) else cast(x, widened(dtype))
    mean = reduce_sum(wide, axis, keepdims) / count_cells(x, axis)
    return mean if mean.dtype == dtype else cast(mean, dtype)


def _beyond(dtype: np.dtype[Any], largest: bool) -> Any:
    """The value that loses every comparison."""
    if dtype.kind == "c":
        raise TypeError(f"x must be real, as {dtype} has no order")
    if dtype.kind == "f":
        return -np.inf if largest else np.inf
    return dtypes.lowest(dtype) if largest else dtypes.highest(dtype)


def _extreme(x: Array, axis: Any, keepdims: bool, largest: bool) -> Array:
    loser = _beyond(x.dtype, largest)
    if not x.size:
        return backend(x).full(reduced_shape(x.shape, axis, keepdims), loser, x.dtype)
    return (x.max if largest else x.min)(axis, keepdims=keepdims)


@primitive(shape=reduced_shape)
def reduce_max(x: Array, axis: Any = None, keepdims: bool = False) -> Array:
    """The largest value; of nothing, -inf or the lowest integer. Cells that tie share the gradient evenly.

    >>> wb.grad(wb.reduce_max)(np.array([3.0, 1.0, 3.0]))
    Tensor([0.5, 0. , 0.5], dtype=float64)
    """
    return _extreme(x, axis, keepdims, largest=True)


@primitive(shape=reduced_shape)
def reduce_min(x: Array, axis: Any = None, keepdims: bool = False) -> Array:
    """The smallest value; of nothing, inf or the highest integer. Cells that tie share the gradient evenly.

    >>> wb.reduce_min([[1, 2], [3, 0]], axis=1)
    Tensor([1, 0], dtype=int64)
    """
    return _extreme(x, axis, keepdims, largest=False)


@reduce_max.gradient("x")
@reduce_min.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    winners = (x == _kept(out, axis, keepdims)) | (x != x)  # a NaN wins
    ties = cast(reduce_sum(winners, axis, keepdims), widened(g.dtype))
    return only_where(winners, _kept(g / ties, axis, keepdims))


@adds_up
@composite
def reduce_logsumexp(x: Tensor, axis: Any = None, keepdims: bool = False) -> Tensor:
    """log(sum(exp(x))), without overflow. Its gradient is the softmax; of nothing but -inf, it is 0.

    >>> wb.reduce_logsumexp([1000.0, -np.inf])
    Tensor(1000., dtype=float64)
    """
    x = cast(x, dtypes.floating(x.dtype))
    peak = stop_gradient(reduce_max(x, axis, keepdims))
    peak = only_where(is_finite(peak), peak)
    total = reduce_sum(exp(x - _kept(peak, axis, keepdims)), axis, keepdims)
    empty = total == 0
    return where(empty, -np.inf, log(where(empty, 1, total)) + peak)


def _position_shape(x: Shape, axis: int | None) -> Shape:
    if axis is not None:
        axis_index(axis, len(x))
    if 0 in (x if axis is None else [x[axis]]):
        raise ValueError(f"x has shape {x}, so there is no cell to choose")
    return reduced_shape(x, axis, keepdims=False)


@primitive(shape=_position_shape, dtype=dtypes.index)
def argmax(x: Array, axis: int | None = None) -> Array:
    """The position of the largest value, the first on a tie. With no axis it is a position in the flattened tensor.

    >>> wb.argmax([[1, 9, 9], [7, 0, 0]], axis=1)
    Tensor([1, 0], dtype=int64)
    """
    return within(x.argmax(axis).astype("int64"), x.size if axis is None else x.shape[axis])


@primitive(shape=_position_shape, dtype=dtypes.index)
def argmin(x: Array, axis: int | None = None) -> Array:
    """The position of the smallest value, the first on a tie.

    >>> wb.argmin([3, 0, 0])
    Tensor(1, dtype=int64)
    """
    return within(x.argmin(axis).astype("int64"), x.size if axis is None else x.shape[axis])


def _cumsum_shape(x: Shape, axis: int, reverse: bool) -> Shape:
    axis_index(axis, len(x))
    return x


@adds_up
@primitive(shape=_cumsum_shape, dtype=dtypes.summed)
def cumsum(x: Array, axis: int = 0, *, reverse: bool = False) -> Array:
    """Running sums along an axis, from the front or, with `reverse`, from the back. Each is the other's gradient.

    >>> wb.cumsum([1, 2, 3])
    Tensor([1, 3, 6], dtype=int64)
    """
    flip = backend(x).flip
    return flip(flip(x, axis).cumsum(axis), axis) if reverse else x.cumsum(axis)


@cumsum.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, axis: int, reverse: bool) -> Tensor:
    return cumsum(g, axis, reverse=not reverse)


@composite
def masked_maximum(data: Tensor, mask: FixedTensor, axis: Any = 1) -> Tensor:
    """The largest of the cells where mask is not 0, keeping the axis. A row with none gives its own minimum.

    >>> wb.masked_maximum([[1, 9, 5], [4, 2, 6]], [[1, 0, 1], [0, 0, 0]])
    Tensor([[5],
            [2]], dtype=int64)
    """
    return _masked_extreme(data, mask, axis, largest=True)


@composite
def masked_minimum(data: Tensor, mask: FixedTensor, axis: Any = 1) -> Tensor:
    """The smallest of the cells where mask is not 0, keeping the axis. A row with none gives its own maximum.

    >>> wb.masked_minimum([[1, 9, 5]], [[False, True, True]])
    Tensor([[5]], dtype=int64)
    """
    return _masked_extreme(data, mask, axis, largest=False)


def _masked_extreme(data: Tensor, mask: Tensor, axis: Any, largest: bool) -> Tensor:
    check_broadcasts_to(static_shape(mask), static_shape(data))
    best, worst = (reduce_max, reduce_min) if largest else (reduce_min, reduce_max)
    chosen = broadcast_like(mask != 0, data)
    found = best(where(chosen, data, data.dtype.type(_beyond(data.dtype, largest))), axis, keepdims=True)
    return where(reduce_max(chosen, axis, keepdims=True), found, worst(data, axis, keepdims=True))
