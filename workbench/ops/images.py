"""Resizing and cropping images, and turning the boxes drawn on them."""

from typing import Any

import numpy as np

from workbench.backend import Array, backend, device_of
from workbench.core import Fixed, IndexTensor, Tensor, composite, dtypes, primitive, static_shape
from workbench.core.basics import cast
from workbench.core.bounds import moved
from workbench.core.errors import require_memory
from workbench.core.settings import frozen, static_setting
from workbench.core.shapes import (
    UNKNOWN,
    Shape,
    as_tuple,
    check_option,
    check_rank,
    differ,
    fully_known,
    shapes_differ,
    sizes,
)
from workbench.ops.arrays import concat, expand_dims, reshape
from workbench.ops.indexing import gather
from workbench.ops.kinks import maximum, minimum
from workbench.ops.logic import only_where, where
from workbench.ops.reductions import reduce_sum


def _cubic(distance: Array, a: float = -0.75) -> Array:
    """Keys's kernel, for distances up to 2. Its dip below 0 past a distance of 1 sharpens an edge, and overshoots."""
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    return np.where(distance <= 1, near, a * (distance - 1) * (distance - 2) ** 2)


def _taps(old: int, new: int, method: str, alignment: str) -> tuple[Array, Array]:
    """The cells that each new cell of an axis reads, and their weights, both [new, taps].

    Positions are kept as exact fractions, so that rounding never picks the neighbouring cell.
    """
    cell = np.arange(new, dtype="int64")[:, None]
    if method == "area":  # in units of 1 / new, a new cell starts at cell * old and an old one at its index * new
        sources = cell * old // new + np.arange(-(-old // new) + 1)
        overlap = np.minimum((cell + 1) * old, (sources + 1) * new) - np.maximum(cell * old, sources * new)
        return sources.clip(0, old - 1), overlap.clip(0) / old
    position, unit = {
        "half_pixel": ((2 * cell + 1) * old - new, 2 * new),  # (cell + 1/2) * old / new - 1/2
        "corners": (cell * (old - 1), max(new - 1, 1)),
        "legacy": (cell * old, new),
    }[alignment]
    if method == "nearest":
        return position // unit if alignment == "legacy" else (2 * position + unit) // (2 * unit), np.ones((new, 1))
    sources = position // unit + (np.arange(2) if method == "bilinear" else np.arange(-1, 3))
    distance = abs(sources * unit - position) / unit
    return sources.clip(0, old - 1), 1 - distance if method == "bilinear" else _cubic(distance)


def _taps_shape(images: Shape, axis: int, new: int, method: str, alignment: str) -> Shape:
    if images[axis] == 0:
        raise ValueError(f"images has shape {images}, so there are no pixels to resize")
    if new < 1:
        raise ValueError(f"each size in size must be at least 1, not {new}")
    return (new, {"nearest": 1, "bilinear": 2, "bicubic": 4, "area": -(-images[axis] // new) + 1}[method])


@primitive(shape=_taps_shape, dtype=dtypes.index)
def _resize_sources(images: Fixed, axis: int, new: int, method: str, alignment: str) -> Array:
    return moved(_taps(images.shape[axis], new, method, alignment)[0], device_of(images))


@primitive(shape=_taps_shape, dtype=lambda **_: np.dtype("float64"))
def _resize_weights(images: Fixed, axis: int, new: int, method: str, alignment: str) -> Array:
    return backend(images).asarray(_taps(images.shape[axis], new, method, alignment)[1])


def _resize_axis(images: Tensor, axis: int, new: Any, method: str, alignment: str) -> Tensor:
    sources = _resize_sources(images, axis, new, method, alignment)
    if method == "nearest":
        return gather(images, sources[:, 0], axis)
    weights = expand_dims(cast(_resize_weights(images, axis, new, method, alignment), images.dtype), range(axis + 1, 0))
    read = only_where(weights != 0, gather(images, sources, axis))  # or a NaN would spread through a weight of 0
    return reduce_sum(read * weights, axis)


@composite
def resize_images(images: Tensor, size: Any, method: str = "bilinear", alignment: str = "half_pixel") -> Tensor:
    """[height, width, channels], or a batch of them, resized to `size = [new height, new width]`, an axis at a time.

    Along an axis "nearest" reads 1 pixel, "bilinear" 2 and "bicubic" 4 (a = -0.75); past the edge they read the edge.
    "area" averages all that the new pixel covers, so it alone does not alias when shrinking. It ignores `alignment`.

    "half_pixel" lines up the outer edges of the two grids, and "corners" the centres of their corner pixels. "legacy",
    TensorFlow 1's default, lines up only the first centres, and so shifts the picture.

    Integers give float32, except with "nearest". The same size leaves every value as it is.

    >>> wb.resize_images([[[0], [4]]], [1, 4])[0, :, 0]
    Tensor([0., 1., 3., 4.], dtype=float32)
    >>> wb.resize_images([[[0], [4]]], [1, 4], alignment="legacy")[0, :, 0]
    Tensor([0., 2., 4., 4.], dtype=float32)
    """
    check_option(method, "method", ("nearest", "bilinear", "bicubic", "area"))
    check_option(alignment, "alignment", ("half_pixel", "corners", "legacy"))
    shape, wanted = static_shape(images), sizes(static_setting(size), "size", 1)
    check_rank(shape, "images", 3, 4, "[height, width, channels] with an optional batch in front")
    if len(wanted) != 2:
        raise ValueError(f"size must be [new height, new width], not {list(wanted)}")
    if images.dtype.kind not in "biuf":
        raise TypeError(f"images must hold real numbers, not {images.dtype}")
    dtype = images.dtype if method == "nearest" or images.dtype.kind == "f" else np.dtype("float32")
    if not images.is_symbolic and fully_known(wanted):
        require_memory((*shape[:-3], *wanted, shape[-1]), dtype, device=images.device)
    images = cast(images, "float32" if dtype == np.float16 else dtype)
    for axis, new, known in zip((-3, -2), as_tuple(frozen(size)), wanted, strict=True):
        if known is UNKNOWN or known != shape[axis]:
            images = _resize_axis(images, axis, new, method, alignment)
    return cast(images, dtype)


def _corner_shape(x: Shape, size: Any, generator: Any) -> Shape:
    wanted = sizes(size, "size")
    if len(wanted) != len(x):
        raise ValueError(f"size must have one number for each axis of x, {x}, channels too, but it is {list(wanted)}")
    for axis, (have, want) in enumerate(zip(x, wanted, strict=True)):
        if want > have:
            raise ValueError(f"size asks for {want} cells along axis {axis}, but x has only {have}. Pad it first")
    return (len(x),)


@primitive(shape=_corner_shape, dtype=dtypes.index, stateful=True)
def _random_corner(x: Fixed, size: Any, generator: Any) -> Array:
    return generator.integers(np.subtract(x.shape, size) + 1)  # on the host, where the slices are made


@composite
def random_crop(x: Tensor, size: Any, seed: Any = None) -> Tensor:
    """A block of shape `size` from x, with every position as likely. To keep an axis whole, give its full size.

    `seed` is an int or a NumPy Generator. A graph draws a new position at each run.

    >>> wb.random_crop(np.zeros((32, 32, 3)), [24, 24, 3], seed=0).shape
    (24, 24, 3)
    """
    size = as_tuple(frozen(size))
    corner = _random_corner(x, size, np.random.default_rng(seed))
    block = x[tuple(slice(corner[axis], corner[axis] + cells) for axis, cells in enumerate(size))]
    return reshape(block, size)  # which tells a graph the shape


@composite
def rotate90_boxes(boxes: Tensor, xs: Tensor, ys: Tensor, k: IndexTensor) -> tuple[Tensor, Tensor, Tensor]:
    """`(boxes, xs, ys)` after k quarter turns anticlockwise, as `np.rot90(image, k)` turns their image.

    A box is [ymin, xmin, ymax, xmax], and xs and ys hold points. All run from 0 to 1, with y pointing down.

    >>> wb.rotate90_boxes([[0.0, 0.0, 0.5, 0.25]], [], [], 1)[0]  # from the top left to the bottom left
    Tensor([[0.75, 0.  , 1.  , 0.5 ]], dtype=float64)
    """
    check_rank(static_shape(boxes), "boxes", 1)
    if differ(static_shape(boxes)[-1], 4):
        raise ValueError(f"the last axis of boxes must be [ymin, xmin, ymax, xmax], but their shape is {boxes.shape}")
    if shapes_differ(static_shape(xs), static_shape(ys)):
        raise ValueError(f"xs and ys must have one shape, but they have {xs.shape} and {ys.shape}")
    if shapes_differ(static_shape(k), ()):
        raise ValueError(f"k must be a single whole number, but its shape is {k.shape}")
    turns = k % 4

    def turned(y: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        y, x = where(turns % 2 == 1, x, y), where(turns % 2 == 1, y, x)
        return where((turns == 1) | (turns == 2), 1 - y, y), where(turns >= 2, 1 - x, x)

    one, other = (concat(turned(boxes[..., at : at + 1], boxes[..., at + 1 : at + 2]), -1) for at in (0, 2))
    ys, xs = turned(ys, xs)
    return concat([minimum(one, other), maximum(other, one)], -1), xs, ys
