"""Max-pooling, a tap at a time: each step is one elementwise op on a strided view of some images."""

import math
from collections.abc import Iterator

import numpy as np

from workbench.backend import Array, backend, on_gpu
from workbench.kernels.arithmetic import zero_unless
from workbench.kernels.blocks import copy_runs, in_pieces, packed
from workbench.kernels.twins import has_twin
from workbench.kernels.windows import Window, padded, patch_view, taps


def _taps(x: Array, window: Window, padding: object) -> list[Array]:
    return taps(patch_view(padded(x, window, padding), window, window.output_sizes(x.shape)), window)


def _below_all(x: Array) -> object:
    return -np.inf if x.dtype.kind == "f" else False if x.dtype.kind == "b" else np.iinfo(x.dtype).min


@has_twin
def max_pool(x: Array, window: Window) -> Array:
    def piece(x: Array, best: Array) -> None:
        first, *others = _taps(x, window, _below_all(x))
        copy_runs(best, first)
        for tap in others:
            backend(x).maximum(best, packed(tap), out=best)

    out = backend(x).empty((len(x), *window.output_sizes(x.shape), x.shape[-1]), x.dtype)
    in_pieces(piece, x, out, blocks=1)
    return out


@has_twin
def max_pool_gradient(g: Array, x: Array, pooled: Array, window: Window) -> Array:
    """Each cell of g goes to the first cell of its window that holds the maximum."""
    xp = backend(g)
    overlapping = any(span > stride for span, stride in zip(window.spans, window.strides, strict=True))
    tiled = not overlapping and g.size * math.prod(window.kernel) == math.prod(window.padded_shape(x.shape))

    def piece(total: Array, g: Array, x: Array, pooled: Array) -> None:
        if not tiled:
            total[...] = 0
        places = taps(patch_view(total, window, g.shape[1:-1]), window)
        for place, wins in zip(places, _winners(x, pooled, window), strict=True):
            share = zero_unless(wins, g)
            if overlapping:
                place += share
            else:
                copy_runs(place, share)

    total = xp.empty(window.padded_shape(x.shape), g.dtype)
    in_pieces(piece, total, xp.ascontiguousarray(g), x, pooled, blocks=1)
    return total[window.inside(x.shape)]


def _winners(x: Array, pooled: Array, window: Window) -> Iterator[Array]:
    """For each tap, the outputs whose maximum it is the first to hold. A NaN wins, and padding never does."""
    xp = backend(x)
    has_padding, undecided = window.padded_shape(x.shape) != x.shape, xp.ones(pooled.shape, bool)
    has_nan = on_gpu(x) or (pooled != pooled).any()
    is_real = _taps(xp.ones((1, *x.shape[1:-1], 1), bool), window, False) if has_padding else []
    for number, tap in enumerate(map(packed, _taps(x, window, _below_all(x)))):
        wins = tap == pooled
        if has_nan:
            wins |= tap != tap
        wins &= undecided & is_real[number] if has_padding else undecided
        undecided ^= wins
        yield wins


def max_pool_sources(x: Array, pooled: Array, window: Window) -> Array:
    """For each output, the flat index in x of the first cell of its window that holds the maximum."""
    xp = backend(x)
    winner = sum(number * wins for number, wins in enumerate(_winners(x, pooled, window)))
    steps = [math.prod(x.shape[axis + 1 :]) for axis in range(x.ndim)]
    starts = [0, *(-before for before, _ in window.pads), 0]
    corners = [
        (xp.arange(n) * stride + start) * step
        for n, stride, start, step in zip(pooled.shape, (1, *window.strides, 1), starts, steps, strict=True)
    ]
    offsets = [
        xp.arange(n) * rate * step for n, rate, step in zip(window.kernel, window.rates, steps[1:-1], strict=True)
    ]
    return _outer_sum(offsets).ravel().take(winner) + _outer_sum(corners)


def _outer_sum(vectors: list[Array]) -> Array:
    total = vectors[-1]
    for vector in reversed(vectors[:-1]):
        total = vector.reshape(-1, *[1] * total.ndim) + total
    return total
