"""Ops that move cells about and change none. The gradient of each moves them back."""

import math
from typing import Any

from workbench.backend import Array, backend
from workbench.core import Fixed, Tensor, composite, primitive, static_shape
from workbench.core.basics import cast, sum_like
from workbench.core.bounds import keep_bounds
from workbench.core.conversion import as_tensors
from workbench.core.settings import static_setting
from workbench.core.shapes import (
    UNKNOWN,
    UNRANKED,
    RankUnknownError,
    Shape,
    as_tuple,
    axis_index,
    axis_indices,
    best_known,
    check_broadcasts_to,
    differ,
    replaced,
    shapes_differ,
    sizes,
    whole,
)
from workbench.ops.sizes import count_cells
from workbench.ops.sizes import shape as shape_of


def _reshaped(x: Shape, shape: Any) -> Shape:
    wanted = sizes(shape, least=-1)
    cells = UNKNOWN if x is UNRANKED else math.prod(x)
    given = math.prod(size for size in wanted if size != -1)
    if wanted.count(-1) > 1:
        raise ValueError(f"shape {wanted} may have only one -1, which stands for whatever size is left")
    if -1 in wanted and given == 0:
        raise ValueError(f"shape {wanted} has both 0 and -1, so the -1 could be any size")
    if cells % given > 0 if -1 in wanted else differ(cells, given):
        raise ValueError(f"x has shape {x}, which is {cells} cells, and they do not fill shape {wanted}")
    return tuple(cells // given if size == -1 else size for size in wanted)


@primitive(shape=_reshaped)
def reshape(x: Array, shape: Any) -> Array:
    """The same cells in the same reading order, in another shape. One size may be -1, for whatever is left.

    >>> wb.reshape([1, 2, 3, 4], [2, -1])
    Tensor([[1, 2],
            [3, 4]], dtype=int64)
    """
    return x.reshape(shape)


@primitive(shape=lambda x, like: like if like is UNRANKED else _reshaped(x, like))
def reshape_like(x: Array, like: Fixed) -> Array:
    """x in the shape that `like` has when the op runs.

    >>> wb.reshape_like([[1, 2]], [0, 0])
    Tensor([1, 2], dtype=int64)
    """
    return x.reshape(like.shape)


def _expanded(x: Shape, axis: Any) -> Shape:
    rank = len(x) + len(as_tuple(axis))
    new, old = axis_indices(as_tuple(axis), rank), iter(x)
    return tuple(1 if a in new else next(old) for a in range(rank))


@primitive(shape=_expanded)
def expand_dims(x: Array, axis: Any) -> Array:
    """x with a new axis of size 1, or several. `axis` is where it stands in the result.

    >>> wb.expand_dims([1, 2], -1).shape
    (2, 1)
    """
    return x.reshape(_expanded(x.shape, axis))


def _squeezed(x: Shape, axis: Any) -> Shape:
    if axis is None:
        if UNKNOWN in x:
            raise RankUnknownError
        return tuple(size for size in x if size != 1)
    axes = axis_indices(axis, len(x))
    if any(differ(x[a], 1) for a in axes):
        raise ValueError(f"only an axis of size 1 can be dropped, but axis is {axis} and x has shape {x}")
    return tuple(size for a, size in enumerate(x) if a not in axes)


@primitive(shape=_squeezed)
def squeeze(x: Array, axis: Any = None) -> Array:
    """x without some axes of size 1; by default, without any.

    >>> wb.squeeze([[1, 2]])
    Tensor([1, 2], dtype=int64)
    """
    return x.squeeze(axis)


@reshape.gradient("x")
@reshape_like.gradient("x")
@expand_dims.gradient("x")
@squeeze.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, *like: Tensor, **settings: Any) -> Tensor:
    return reshape_like(g, x)


def _transposed(x: Shape, perm: Any) -> Shape:
    if perm is None:
        return x[::-1]
    if len(as_tuple(perm)) != len(x):
        raise ValueError(f"perm must name each of the {len(x)} axes of shape {x} once, but it is {perm}")
    return tuple(x[a] for a in axis_indices(perm, len(x), "perm"))


@primitive(shape=_transposed)
def transpose(x: Array, perm: Any = None) -> Array:
    """x with its axes in another order: axis i of the result is axis `perm[i]` of x. By default they are reversed.

    >>> wb.transpose([[1, 2, 3]]).shape
    (3, 1)
    """
    return x.transpose() if perm is None else x.transpose(perm)


@transpose.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, perm: Any) -> Tensor:
    if perm is None:
        return transpose(g)
    order = axis_indices(perm, len(as_tuple(perm)))
    return transpose(g, [order.index(axis) for axis in range(len(order))])


def _reversed_shape(x: Shape, axes: Any) -> Shape:
    axis_indices(axes, len(x), "axes")
    return x


@primitive(shape=_reversed_shape)
def reverse(x: Array, axes: Any) -> Array:
    """x read backwards along each of these axes.

    >>> wb.reverse([1, 2, 3], [0])
    Tensor([3, 2, 1], dtype=int64)
    """
    flipped = axis_indices(axes, x.ndim)
    return x[tuple(slice(None, None, -1 if a in flipped else 1) for a in range(x.ndim))]


@reverse.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, axes: Any) -> Tensor:
    return reverse(g, axes)


def _broadcast_to_shape(x: Shape, shape: Any) -> Shape:
    check_broadcasts_to(x, sizes(shape))
    return sizes(shape)


@primitive(shape=_broadcast_to_shape)
def broadcast_to(x: Array, shape: Any) -> Array:
    """x stretched to a shape, by NumPy's rules. A cell's gradient is the sum over its copies.

    >>> wb.broadcast_to([1, 2], [2, 2])
    Tensor([[1, 2],
            [1, 2]], dtype=int64)
    """
    return backend(x).broadcast_to(x, sizes(shape))


@broadcast_to.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, shape: Any) -> Tensor:
    return sum_like(g, x)


@composite
def tile(x: Tensor, multiples: Any) -> Tensor:
    """x repeated `multiples[i]` times along axis i. It is a broadcast, so its gradient is a sum.

    >>> wb.tile([1, 2], [2])
    Tensor([1, 2, 1, 2], dtype=int64)
    """
    if len(sizes(static_setting(multiples), "multiples")) != x.ndim:
        raise ValueError(f"multiples must have a count for each of the {x.ndim} axes of x, but it is {multiples}")
    pairs = list(zip(as_tuple(multiples), shape_of(x), strict=True))
    copies = broadcast_to(expand_dims(x, range(0, 2 * x.ndim, 2)), [size for pair in pairs for size in pair])
    return reshape(copies, [count * size for count, size in pairs])


def slice_axis(x: Tensor, axis: int, start: Any, stop: Any) -> Tensor:
    """`x[start:stop]` along any axis. The rank of x need not be known."""
    cut = slice(start, stop)
    return x[(*[slice(None)] * axis, cut) if axis >= 0 else (..., cut, *[slice(None)] * (-1 - axis))]


def _parts(values: Any) -> list[Tensor]:
    if not len(values):
        raise ValueError("values is empty: there must be at least one tensor")
    return as_tensors(*values, name="each of values")


@composite
def concat(values: Any, axis: int = 0) -> Tensor:
    """A list of tensors joined end to end along an axis. Their other sizes must agree.

    >>> wb.concat([[1, 2], [3]])
    Tensor([1, 2, 3], dtype=int64)
    """
    return _concat(*_parts(values), axis=axis)


def _joined(*parts: Shape, axis: int) -> Shape:
    axis = axis_index(axis, len(parts[0]))
    result = parts[0]
    for part in parts[1:]:
        if len(part) != len(result) or shapes_differ(replaced(part, axis), replaced(result, axis)):
            raise ValueError(f"shapes {parts[0]} and {part} may differ only along axis {axis}, where they are joined")
        result = tuple(map(best_known, result, part))
    return replaced(result, axis, sum(part[axis] for part in parts))


@primitive(shape=_joined)
def _concat(*parts: Array, axis: int) -> Array:
    return backend(*parts).concatenate(parts, axis)


@_concat.gradient()
def _(g: Tensor, out: Tensor, *parts: Tensor, axis: int) -> list[Tensor]:
    return cut_into(g, [count_cells(part, axis) for part in parts], axis)


def cut_into(x: Tensor, lengths: list[Any], axis: int) -> list[Tensor]:
    pieces, start = [], 0
    for length in lengths:
        pieces.append(slice_axis(x, axis, start, start := start + length))
    return pieces


@composite
def stack(values: Any, axis: int = 0) -> Tensor:
    """A list of tensors of one shape, side by side along a new axis.

    >>> wb.stack([[1, 2], [3, 4]], axis=1)
    Tensor([[1, 3],
            [2, 4]], dtype=int64)
    """
    parts = _parts(values)
    for part in parts:
        if shapes_differ(static_shape(part), static_shape(parts[0])):
            raise ValueError(f"all of values must have one shape, but there are {parts[0].shape} and {part.shape}")
    return _concat(*[expand_dims(part, whole(axis, "axis", None)) for part in parts], axis=axis)


@composite
def split(x: Tensor, num_or_size_splits: Any, axis: int = 0) -> list[Tensor]:
    """x cut along an axis: into a number of equal pieces, or into pieces of given sizes, of which one may be -1.

    >>> wb.split([1, 2, 3], [1, -1])
    [Tensor([1], dtype=int64), Tensor([2, 3], dtype=int64)]
    """
    size, asked = count_cells(x, axis), static_setting(num_or_size_splits)
    if isinstance(asked, tuple):
        asked = sizes(asked, "num_or_size_splits", least=-1)
        pairs = list(zip(asked, as_tuple(num_or_size_splits), strict=True))
        rest = size - sum(given for known, given in pairs if known != -1)
        lengths = [rest if known == -1 else given for known, given in pairs]
    else:
        lengths = [size // whole(asked, "num_or_size_splits", 1)] * asked
    return cut_into(_fits_pieces(x, lengths, axis, asked), lengths, axis)


def _pieces_shape(x: Shape, lengths: Any, axis: int, asked: Any) -> Shape:
    if differ(sum(lengths), x[axis]) or any(length < 0 for length in lengths):
        how = f"pieces of sizes {list(asked)}" if isinstance(asked, tuple) else f"{asked} equal pieces"
        raise ValueError(f"axis {axis} of x has size {x[axis]}, which cannot be cut into {how}")
    return x


@primitive(shape=_pieces_shape)
def _fits_pieces(x: Array, lengths: Any, axis: int, asked: Any) -> Array:
    """Only a check, which a graph makes when it knows the size."""
    return x


@_fits_pieces.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, **settings: Any) -> Tensor:
    return g


keep_bounds(cast, reshape, reshape_like, expand_dims, squeeze, transpose, reverse, broadcast_to, _concat)
