"""Padding with a constant, or with a mirror image."""

from typing import Any

from workbench.backend import Array, backend
from workbench.core import Fixed, Tensor, composite, dtypes, primitive
from workbench.core.bounds import within
from workbench.core.settings import frozen, static_setting
from workbench.core.shapes import Shape, check_option, whole
from workbench.ops.indexing import gather
from workbench.ops.sizes import count_cells


def check_pairs(pairs: Any, count: int, name: str) -> tuple[tuple[Any, Any], ...]:
    """A setting that must hold a (before, after) pair of sizes for each of `count` axes."""
    static = static_setting(pairs)
    if not (
        isinstance(static, tuple) and len(static) == count and all(isinstance(p, tuple) and len(p) == 2 for p in static)
    ):
        raise ValueError(
            f"{name} must be {count} [before, after] pair{'s' * (count != 1)}, one for each axis, not {pairs}"
        )
    for pair in static:
        for size in pair:
            whole(size, f"each size in {name}")
    return tuple((before, after) for before, after in frozen(pairs))


@composite
def pad(x: Tensor, paddings: Any, mode: str = "CONSTANT", constant_values: float = 0) -> Tensor:
    """x with `paddings[i] = [before, after]` more cells along axis i.

    "CONSTANT" fills them with `constant_values`. "REFLECT" mirrors x about its edge cell, and "SYMMETRIC" repeats that
    cell too; a mirrored cell sends its gradient to the original.

    >>> wb.pad([1, 2, 3], [[2, 0]], "REFLECT")
    Tensor([3, 2, 1, 2, 3], dtype=int64)
    """
    mode = mode.upper() if isinstance(mode, str) else mode
    check_option(mode, "mode", ("CONSTANT", "REFLECT", "SYMMETRIC"))
    pairs = check_pairs(paddings, len(paddings) if x.shape is None else x.ndim, "paddings")
    if mode == "CONSTANT":
        return _pad(x, pairs, constant_values)
    for axis, pair in enumerate(pairs):
        x = gather(x[...], _mirrored(x, count_cells(x, axis), pair, mode), axis)
    return x


def _padded_shape(x: Shape, pairs: Any, value: float) -> Shape:
    return tuple(size + before + after for size, (before, after) in zip(x, pairs, strict=False))


@primitive(shape=_padded_shape)
def _pad(x: Array, pairs: Any, value: float) -> Array:
    check_pairs(pairs, x.ndim, "paddings")
    result = backend(x).full(_padded_shape(x.shape, pairs, value), value, x.dtype)
    result[tuple(slice(before, before + size) for size, (before, _) in zip(x.shape, pairs, strict=True))] = x
    return result


@_pad.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, pairs: Any, value: float) -> Tensor:
    return g[tuple(slice(before, before + count_cells(x, axis)) for axis, (before, _) in enumerate(pairs))]


def _mirrored_shape(like: Shape, size: int, pair: Any, mode: str) -> Shape:
    most = size - (mode == "REFLECT")
    if any(cells > 0 and cells > most for cells in pair):
        raise ValueError(f"{mode} can add at most {most} cells to each end of an axis of size {size}, not {list(pair)}")
    return (size + sum(pair),)


@primitive(shape=_mirrored_shape, dtype=dtypes.index)
def _mirrored(like: Fixed, size: int, pair: Any, mode: str) -> Array:
    """The position that each cell of a mirrored axis reads."""
    xp, edge = backend(like), int(mode == "SYMMETRIC")
    at = xp.arange(-pair[0], size + pair[1], dtype="int64")
    return within(xp.where(at < 0, -at - edge, xp.where(at < size, at, 2 * (size - 1) + edge - at)), size)
