"""The twins of convolution and pooling. A kernel makes the patches, or adds them up, and cuBLAS does the product."""

import math
from collections.abc import Iterator

import numpy as np

from workbench.backend import Array, backend, constant
from workbench.kernels.blocks import as_rows, block_bytes
from workbench.kernels.cuda.launching import MOST_CELLS, DeclinedError, for_cells
from workbench.kernels.windows import Window


def correlate(x: Array, filters: Array, window: Window) -> Array:
    y = backend(x).empty((len(x), *window.output_sizes(x.shape), filters.shape[-1]), x.dtype)
    for images in _blocks(x, x.shape, filters.shape[-1], window):
        _patches(x[images], window, 1)[0].dot(as_rows(filters), as_rows(y[images]))
    return y


def filter_gradient(x: Array, g: Array, window: Window) -> Array:
    # With few channels the product is a handful of very long sums, which would leave most of the card idle. So it is
    # taken an image at a time, side by side.
    by_image = _lanes(x, x.shape[-1]) == 1 and math.prod(g.shape[1:-1]) >= g.shape[-1]
    parts = []
    for images in _blocks(x, x.shape, g.shape[-1], window):
        patches = _patches(x[images], window, len(x[images]) if by_image else 1)
        if by_image:
            parts.append((patches.mT @ g[images].reshape(len(patches), -1, g.shape[-1])).sum(0))
        else:
            parts.append(patches[0].T.dot(as_rows(g[images])))
    return sum(parts[1:], parts[0]).reshape(*window.kernel, x.shape[-1], g.shape[-1])


def input_gradient(g: Array, filters: Array, shape: tuple[int, ...], window: Window) -> Array:
    out, matrix, lanes = backend(g).empty(shape, g.dtype), as_rows(filters), _lanes(g, shape[-1])
    geometry = _geometry(shape, window, lanes)
    for images in _blocks(g, shape, g.shape[-1], window):
        rows, part = as_rows(g[images]), out[images]
        # Stored by rows if a thread takes several channels, and else by columns: neighbours then read neighbours.
        patches = rows.dot(matrix.T) if lanes > 1 else matrix.dot(rows.T)
        steps = (len(matrix) // lanes, 1) if lanes > 1 else (1, len(rows))
        for_cells("windows.fold", part.size // lanes, patches, part, geometry, *steps, lanes=lanes)
    return out


def max_pool(x: Array, window: Window) -> Array:
    out = backend(x).empty((len(x), *window.output_sizes(x.shape), x.shape[-1]), x.dtype)
    for_cells("windows.max_pool", out.size, x, out, _geometry(x.shape, window))
    return out


def max_pool_gradient(g: Array, x: Array, pooled: Array, window: Window) -> Array:
    total = backend(g).zeros(x.shape, g.dtype)
    for_cells("windows.max_pool_gradient", g.size, g, x, total, _geometry(x.shape, window))
    return total


def _blocks(like: Array, shape: tuple[int, ...], outputs: int, window: Window) -> Iterator[slice]:
    """Runs of images whose patches fit in a block."""
    each = math.prod([*window.output_sizes(shape), *window.kernel, shape[-1]]) * like.itemsize
    if not (outputs and 0 < each <= block_bytes(like)):
        raise DeclinedError
    step = block_bytes(like) // each
    return (slice(start, start + step) for start in range(0, shape[0], step))


def _lanes(like: Array, channels: int) -> int:
    """How many channels a thread moves at once: 16 bytes of them, if they divide so."""
    return 1 if channels * like.itemsize % 16 else 16 // int(like.itemsize)


def _patches(x: Array, window: Window, parts: int) -> Array:
    """The patch matrix as [parts, rows, columns]."""
    lanes, rows = _lanes(x, x.shape[-1]), len(x) * math.prod(window.output_sizes(x.shape))
    x = x.copy() if x.data.ptr % (lanes * x.itemsize) else x  # a wide load must start at a multiple of its size
    run = rows // parts if lanes == 1 else 1
    patches = backend(x).empty((rows // run, math.prod(window.kernel) * x.shape[-1], run), x.dtype)
    geometry = _geometry(x.shape, window, lanes)
    for_cells("windows.unfold", rows * x.shape[-1] // lanes, x, patches, geometry, run, lanes=lanes)
    return patches.mT if lanes == 1 else patches.reshape(1, rows, -1)


def _geometry(shape: tuple[int, ...], window: Window, lanes: int = 1) -> Array:
    """The `Window` of `windows.cu`."""
    befores = [before for before, _ in window.pads]
    axes = zip(shape[1:-1], window.output_sizes(shape), *window[:3], befores, strict=True)
    numbers = [1, 1, 1, 1, 1, 0] * (5 - len(shape)) + [number for axis in axes for number in axis]
    if max(*numbers, *window.padded_shape(shape)) >= MOST_CELLS // 2:
        raise DeclinedError
    return constant(np.array([*numbers, shape[-1] // lanes], "int32"), "gpu")
