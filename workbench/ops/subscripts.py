"""`t[...]`: NumPy's indexing, with its gradient and its static shape."""

import operator
from itertools import chain
from typing import Any

from workbench.backend import Array, backend
from workbench.core import Fixed, Indices, Mask, Tensor, composite, dtypes, primitive
from workbench.core.bounds import keep_bounds
from workbench.core.conversion import to_tensors
from workbench.core.parameters import Input, Role
from workbench.core.precision import adds_up
from workbench.core.shapes import UNKNOWN, Shape, broadcast_shape, same_shape, shapes_differ
from workbench.core.shares import SparseGradient
from workbench.kernels.scatter import add_rows
from workbench.ops.checks import check_range
from workbench.ops.sizes import count_cells

_ARRAY = "array"  # stands in a key where an array of indices goes; the arrays themselves are inputs


@composite
def subscript(x: Tensor, key: Any) -> Tensor:
    """`x[key]`, with ints, slices, None, `...`, arrays of indices and boolean masks, as in NumPy.

    A negative index counts from the end. A cell that is read twice gets the sum of both gradients.

    >>> wb.tensor([10, 20, 30])[[0, 0, -1]]
    Tensor([10, 10, 30], dtype=int64)
    """
    items = [_item(x, item) for item in (key if isinstance(key, tuple) else (key,))]
    if not any(isinstance(item, Tensor) for item in items):
        return _subscript(x, key=items)
    x, items = _without_flags(x, items)
    widths = [item.ndim if _is_mask(item) else int(item is not None and item is not ...) for item in items]
    template, arrays = [], []
    for k, item in enumerate(items):
        if _is_mask(item):
            from_end = any(earlier is ... for earlier in items[:k])
            first = -sum(widths[k:]) if from_end else sum(widths[:k])
            found = nonzero(item, [count_cells(x, first + axis) for axis in range(item.ndim)])
            arrays += [found[:, axis] for axis in range(item.ndim)]
        elif isinstance(item, Tensor):
            arrays.append(item)
        template += [_ARRAY] * widths[k] if isinstance(item, Tensor) else [item]
    return _subscript(x, *arrays, key=template)


def _without_flags(x: Tensor, items: list[Any]) -> tuple[Tensor, list[Any]]:
    """True or False as an index is a mask on a new axis of size 1."""
    flags = [_is_mask(item) and item.ndim == 0 for item in items]
    if not any(flags):
        return x, items
    key = [[None] if flag else _keeping(item) for item, flag in zip(items, flags, strict=True)]
    return x[tuple(chain(*key))], [item[None] if flag else item for item, flag in zip(items, flags, strict=True)]


def _keeping(item: Any) -> list[Any]:
    """The part of a key that passes over the axes which this item would index."""
    return [] if item is None else [...] if item is ... else [slice(None)] * (item.ndim if _is_mask(item) else 1)


def _is_mask(item: Any) -> bool:
    return isinstance(item, Tensor) and item.dtype.kind == "b"


def _item(x: Tensor, item: Any) -> Any:
    if item is None or item is ... or isinstance(item, slice) or type(item) is int:
        return item
    index = to_tensors([item, x], [Input("an index", Role.FIXED)] * 2)[0]
    if index.size == 0 and isinstance(item, list):
        return index.astype("int64")
    if index.dtype.kind not in "iub":
        raise TypeError(
            f"an index must be an int, a slice, None, ..., or an array of integers or booleans, not {index.dtype}"
        )
    return (
        index if index.is_symbolic or index.ndim or _is_mask(index) or index.device == "gpu" else operator.index(index)
    )


def _nonzero_shape(mask: Shape, expected: Any) -> Shape:
    if expected is not None and shapes_differ(mask, expected):
        raise ValueError(f"the mask has shape {mask}, but the axes that it selects from have shape {expected}")
    return (UNKNOWN, len(mask))


@primitive(shape=_nonzero_shape, dtype=dtypes.index)
def _nonzero(mask: Mask, expected: Any = None) -> Array:
    return backend(mask).argwhere(mask).astype("int64")


nonzero = _nonzero  # the [n, rank] positions at which a mask is true, in reading order


def _with_axes(key: tuple[Any, ...], rank: int) -> list[tuple[Any, int]]:
    """Each item of a key with the axis that it starts at. An ellipsis is added at the end if there is none."""
    used = sum(item is not None and item is not ... for item in key)
    if key.count(...) > 1:
        raise IndexError("an index may have only one ...")
    if used > rank:
        raise IndexError(f"there are {used} indices, but the tensor has {rank} {'axis' if rank == 1 else 'axes'}")
    found, axis = [], 0
    for item in key if ... in key else (*key, ...):
        found.append((item, axis))
        axis += rank - used if item is ... else item is not None
    return found


def _subscript_shape(x: Shape, *arrays: Shape, key: tuple[Any, ...]) -> Shape:
    shape: list[Any] = []
    picks = []  # for each int or array: its place in the key, and how many axes of the result come before it
    for place, (item, axis) in enumerate(_with_axes(key, len(x))):
        if item is None:
            shape.append(1)
        elif item is ...:
            shape += x[axis : axis + len(x) - sum(other is not None and other is not ... for other in key)]
        elif isinstance(item, slice):
            unknown = UNKNOWN in (x[axis], item.start, item.stop, item.step)
            shape.append(UNKNOWN if unknown else len(range(*item.indices(x[axis]))))
        else:
            if item != _ARRAY and (item >= x[axis] or item < -x[axis]):
                raise IndexError(f"index {item} is out of range for axis {axis}, which has size {x[axis]}")
            picks.append((place, len(shape)))
    if arrays:  # NumPy's rule: the arrays' axes go where they stood if they stood together, and otherwise first
        at = picks[0][1] if picks[-1][0] - picks[0][0] == len(picks) - 1 else 0
        shape[at:at] = broadcast_shape(*arrays)
    return tuple(shape)


def _filled(key: tuple[Any, ...], arrays: tuple[Array, ...]) -> tuple[Any, ...]:
    supply = iter(arrays)
    return tuple(next(supply) if item == _ARRAY else item for item in key)


@primitive(shape=_subscript_shape)
def _subscript(x: Array, *arrays: Indices, key: tuple[Any, ...]) -> Array:
    if arrays:
        axes = [axis for item, axis in _with_axes(key, x.ndim) if item == _ARRAY]
        for indices, axis in zip(arrays, axes, strict=True):
            check_range(indices, x.shape[axis], "index", f"axis {axis}", least=-x.shape[axis])
    return x[_filled(key, arrays)]


keep_bounds(_subscript)


@_subscript.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, *arrays: Tensor, key: tuple[Any, ...]) -> Any:
    if arrays:
        return _add_at(g, x, *arrays, key=key)
    at_once = x.graph or g.graph or g.dtype == "float16"  # halves are added up as floats, which `summed` sees to
    return _add_slices(x, g, keys=(key,)) if at_once else _Slices(x, g, key)


@adds_up
@primitive(shape=lambda values, like, *arrays, key: like)
def _add_at(values: Array, like: Fixed, *arrays: Indices, key: tuple[Any, ...]) -> Array:
    """Zeros shaped like `like`, with `values` added at `[key]`. Indices may repeat, so assignment would lose some."""
    flat = backend(values).arange(like.size).reshape(like.shape)[_filled(key, arrays)]
    return add_rows(values.reshape(values.size, 1), flat.ravel(), like.size).reshape(like.shape)


@_add_at.gradient("values")
def _(g: Tensor, out: Tensor, values: Tensor, like: Tensor, *arrays: Tensor, key: tuple[Any, ...]) -> Tensor:
    return _subscript(g, *arrays, key=key)


@adds_up
@primitive(shape=same_shape)
def _add_slices(like: Fixed, *values: Array, keys: tuple[Any, ...]) -> Array:
    """Zeros that are shaped and laid out like `like`, with each of the values added at its key."""
    total = backend(like).zeros_like(like, values[0].dtype)
    total[keys[0]] = values[0]
    for value, key in zip(values[1:], keys[1:], strict=True):
        place = total[key if ... in key else (*key, ...)]  # which is a view even of one cell
        place += value
    return total


@_add_slices.gradient()
def _(g: Tensor, out: Tensor, like: Tensor, *values: Tensor, keys: tuple[Any, ...]) -> list[Tensor | None]:
    return [None, *(_subscript(g, key=key) for key in keys)]


class _Slices(SparseGradient):
    """The gradients of some slices of x, which wait to be put in one array. Otherwise a loop over x would make an
    array of x's size for each row.
    """

    _for_variables = False

    def __init__(self, x: Tensor, g: Tensor, key: tuple[Any, ...]) -> None:
        self.x, self.dtype, self.values, self.keys, self.cells = x, g.dtype, [g], [key], g.size

    def to_dense(self) -> Tensor:
        return _add_slices(self.x, *self.values, keys=self.keys)

    def _merged(self, other: "_Slices") -> Any:
        self.values += other.values
        self.keys += other.keys
        self.cells += other.cells
        return self.to_dense() if self.cells > self.x.size else self  # overlapping slices must not pile up
