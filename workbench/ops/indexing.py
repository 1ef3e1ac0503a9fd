"""Gathering and scattering. Each is the other's gradient, and the scatter adds where an index repeats."""

import math
from typing import Any

from workbench.backend import Array, backend
from workbench.core import Fixed, IndexTensor, Indices, MaskTensor, Tensor, composite, dtypes, primitive, static_shape
from workbench.core.bounds import keep_bounds, same_values, within
from workbench.core.conversion import own, to_tensors
from workbench.core.parameters import Input, Role
from workbench.core.precision import adds_up
from workbench.core.settings import frozen, static_setting
from workbench.core.shapes import (
    Shape,
    as_tuple,
    axis_index,
    broadcast_shape,
    check_rank,
    replaced,
    shapes_differ,
    sizes,
)
from workbench.core.shares import SparseGradient, read_from_variable
from workbench.kernels.scatter import add_rows
from workbench.ops.arrays import concat, reshape, reshape_like
from workbench.ops.checks import check_range
from workbench.ops.sizes import count_cells
from workbench.ops.sizes import shape as shape_of


@primitive(shape=lambda x, indices, axis: replaced(x, axis_index(axis, len(x)), *indices))
def gather(x: Array, indices: Indices, axis: int = 0) -> Array:
    """The slices of x at `indices` along an axis, which is replaced by the axes of `indices`.

    A negative index is refused. A slice that is read twice gets the sum of both gradients; if x is a variable and the
    axis is 0, the gradient comes as `IndexedSlices`.

    >>> wb.gather([10, 20, 30], [2, 0, 2])
    Tensor([30, 10, 30], dtype=int64)
    """
    check_range(indices, x.shape[axis], "indices", f"axis {axis} of x")
    return x.take(indices.astype("int64", copy=False), axis)


@gather.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, indices: Tensor, axis: int) -> Any:
    if read_from_variable(x) and axis % x.ndim == 0:
        return IndexedSlices(
            reshape(g, [count_cells(indices), *x.shape[1:]]), reshape(indices, [count_cells(indices)]), x.shape
        )
    return reshape_like(scatter_add(g, indices, count_cells(x, axis), axis), x)


def _scattered_shape(values: Shape, indices: Shape, size: int, axis: int) -> Shape:
    start = axis if axis >= 0 else len(values) - len(indices) + 1 + axis
    return (*values[:start], size, *values[start + len(indices) :])


@adds_up
@primitive(shape=_scattered_shape)
def _scatter_add(values: Array, indices: Indices, size: int, axis: int = 0) -> Array:
    xp, shape = backend(values), _scattered_shape(values.shape, indices.shape, size, axis)
    axis %= len(shape)
    rows = xp.moveaxis(values.reshape(replaced(shape, axis, indices.size)), axis, 0)
    total = add_rows(
        rows.reshape(len(rows), math.prod(rows.shape[1:])), indices.ravel().astype("int64", copy=False), size
    )
    return xp.moveaxis(total.reshape(size, *rows.shape[1:]), 0, axis)


@_scatter_add.gradient("values")
def _(g: Tensor, out: Tensor, values: Tensor, indices: Tensor, size: int, axis: int) -> Tensor:
    return gather(g, indices, axis)


scatter_add = _scatter_add  # the adjoint of `gather`, for indices that are known to be in range


def scatter_flat(values: Tensor, flat: Tensor, like: Tensor) -> Tensor:
    """Zeros shaped like `like`, with each value added at its flat index."""
    return reshape_like(scatter_add(values, flat, count_cells(like)), like)


class IndexedSlices(SparseGradient):
    """A gradient that is 0 outside some rows: `values[i]` belongs to row `indices[i]`, and a row may come twice.

    It is what `gather` sends back to a variable. Arithmetic, any op and `np.asarray` make it dense, adding up repeats.

    >>> np.asarray(wb.IndexedSlices([1.0, 2.0], [2, 2], [3]))
    array([0., 0., 3.])
    """

    def __init__(self, values: Any, indices: Any, dense_shape: Any) -> None:
        roles = [Input("IndexedSlices: values"), Input("IndexedSlices: indices", Role.INDICES)]
        self.values, self.indices = map(own, to_tensors([values, indices], roles))
        self.dense_shape: Shape = sizes(frozen(dense_shape), "IndexedSlices: dense_shape")
        expected = (*static_shape(self.indices), *self.dense_shape[1:])
        if self.indices.ndim != 1 or not self.dense_shape or shapes_differ(static_shape(self.values), expected):
            raise ValueError(
                f"IndexedSlices: indices must be [n] and values [n, *dense_shape[1:]], but their shapes are "
                f"{self.indices.shape} and {self.values.shape}, and dense_shape is {self.dense_shape}"
            )

    @property
    def shape(self) -> Shape:
        return self.dense_shape

    @property
    def dtype(self) -> dtypes.DType:
        return self.values.dtype

    @property
    def device(self) -> str:
        return self.values.device

    def to_dense(self) -> Tensor:
        """The whole gradient, with zeros in the other rows."""
        return scatter_nd(self.indices[:, None], self.values, self.dense_shape)

    def numpy(self) -> Any:
        """The dense value on the host."""
        return self.to_dense().numpy()

    def _untraced(self, attempt: str, instead: str) -> Any:
        return self.to_dense()._untraced(attempt, instead)

    def _merged(self, other: "IndexedSlices") -> "IndexedSlices":
        return IndexedSlices(
            concat([self.values, other.values]), concat([self.indices, other.indices]), self.dense_shape
        )

    def __repr__(self) -> str:
        return f"IndexedSlices(values={self.values!r}, indices={self.indices!r}, dense_shape={self.dense_shape})"


def _depth(indices: Tensor, rank: int) -> int:
    check_rank(static_shape(indices), "indices", 1)
    depth: int | None = indices.shape[-1]
    if depth is None or depth > rank:
        raise ValueError(
            f"the last axis of indices holds one position, so its size must be known and at most {rank}, not {depth}"
        )
    return depth


@primitive(shape=lambda indices, sizes: indices[:-1], dtype=dtypes.index)
def _flat_index(indices: Indices, sizes: Shape) -> Array:
    flat = backend(indices).zeros(indices.shape[:-1], "int64")
    for axis, size in enumerate(sizes):
        coordinate = same_values(indices[..., axis], indices)
        check_range(coordinate, size, f"coordinate {axis} of indices", f"axis {axis}")
        flat = flat * size + coordinate.astype("int64")
    return within(flat, math.prod(sizes))


@composite
def gather_nd(x: Tensor, indices: IndexTensor) -> Tensor:
    """The cells or slices of x at some positions. The last axis of `indices` holds one position's coordinates.

    >>> wb.gather_nd([[1, 2], [3, 4]], [[0, 1], [1, 0]])
    Tensor([2, 3], dtype=int64)
    """
    depth, shape = _depth(indices, x.ndim), shape_of(x)
    return gather(reshape(x, [math.prod(shape[:depth]), *shape[depth:]]), _flat_index(indices, shape[:depth]))


@composite
def scatter_nd(indices: IndexTensor, updates: Tensor, shape: Any) -> Tensor:
    """Zeros of a shape, with `updates` added at the positions that `gather_nd` would read. Repeats add up.

    >>> wb.scatter_nd([[0], [2], [0]], [1, 2, 4], [3])
    Tensor([5, 0, 2], dtype=int64)
    """
    shape, known = as_tuple(frozen(shape)), sizes(static_setting(shape))
    depth = _depth(indices, len(shape))
    expected = (*static_shape(indices)[:-1], *known[depth:])
    if shapes_differ(static_shape(updates), expected):
        raise ValueError(
            f"for indices of shape {indices.shape} into {known}, updates must be {expected}, not {updates.shape}"
        )
    return reshape(scatter_add(updates, _flat_index(indices, shape[:depth]), math.prod(shape[:depth])), shape)


@composite
def boolean_mask(x: Tensor, mask: MaskTensor, axis: int = 0) -> Tensor:
    """The cells or slices of x where mask is true, in reading order. The mask covers x's axes from `axis` on.

    >>> wb.boolean_mask([1, 2, 3], [True, False, True])
    Tensor([1, 3], dtype=int64)
    """
    axis = axis_index(axis, x.ndim)
    check_rank(static_shape(mask), "mask", 1, x.ndim - axis)
    return x[(*[slice(None)] * axis, mask)]


def _taken_shape(x: Shape, indices: Shape, axis: int) -> Shape:
    axis = axis_index(axis, len(x))
    if len(indices) != len(x):
        raise ValueError(f"indices must have as many axes as x, whose shape is {x}, but theirs is {indices}")
    return broadcast_shape(replaced(x, axis, 1), indices)


@primitive(shape=_taken_shape)
def take_along_axis(x: Array, indices: Indices, axis: int = -1) -> Array:
    """From each row of x along an axis, the cells that the same row of `indices` names. The other axes broadcast.

    >>> wb.take_along_axis([[1, 2, 3], [4, 5, 6]], [[2], [0]])
    Tensor([[3],
            [4]], dtype=int64)
    """
    check_range(indices, x.shape[axis], "indices", f"axis {axis} of x")
    return backend(x).take_along_axis(x, indices.astype("int64", copy=False), axis)


@take_along_axis.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, indices: Tensor, axis: int) -> Tensor:
    return scatter_flat(g, _flat_along(indices, x, axis), x)


@primitive(shape=lambda indices, x, axis: _taken_shape(x, indices, axis), dtype=dtypes.index)
def _flat_along(indices: Indices, x: Fixed, axis: int) -> Array:
    """Positions within rows as positions in the flattened x: each gains the offset at which its row starts."""
    xp, flat = backend(indices), 0
    for a, size in enumerate(x.shape):
        along = (
            indices.astype("int64") if a == axis % x.ndim else xp.arange(size).reshape(size, *[1] * (x.ndim - 1 - a))
        )
        flat = flat * size + along
    return within(flat, x.size)


keep_bounds(gather, take_along_axis)
