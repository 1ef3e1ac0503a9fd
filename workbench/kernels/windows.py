"""Sliding windows as views, with no copy. Arrays are [batch, *spatial, channels]."""

import itertools
from typing import Any, NamedTuple

from workbench.backend import Array, backend


class Window(NamedTuple):
    """For each spatial axis: the taps, the step between outputs, the step between taps, and the padding."""

    kernel: tuple[int, ...]
    strides: tuple[int, ...]
    rates: tuple[int, ...]
    pads: tuple[tuple[int, int], ...]

    @property
    def spans(self) -> tuple[int, ...]:
        """How many cells lie from the first tap to the last."""
        return tuple((taps - 1) * rate + 1 for taps, rate in zip(self.kernel, self.rates, strict=True))

    def padded_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (
            shape[0],
            *(n + before + after for n, (before, after) in zip(shape[1:-1], self.pads, strict=True)),
            shape[-1],
        )

    def output_sizes(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        padded = self.padded_shape(shape)[1:-1]
        return tuple((n - span) // stride + 1 for n, span, stride in zip(padded, self.spans, self.strides, strict=True))

    def inside(self, shape: tuple[int, ...]) -> tuple[slice, ...]:
        """Where an array of this shape lies in its padded form."""
        return (
            slice(None),
            *(slice(before, before + n) for n, (before, _) in zip(shape[1:-1], self.pads, strict=True)),
        )


def padded(x: Array, window: Window, value: Any = 0) -> Array:
    if window.padded_shape(x.shape) == x.shape:
        return x
    result = backend(x).full(window.padded_shape(x.shape), value, x.dtype)
    result[window.inside(x.shape)] = x
    return result


def patch_view(x: Array, window: Window, out: tuple[int, ...]) -> Array:
    """An already padded x as [batch, *out, *kernel, channels]. Stride and dilation are only steps through memory."""
    first, *spatial, last = x.strides
    between_outputs = [step * stride for step, stride in zip(spatial, window.strides, strict=True)]
    between_taps = [step * rate for step, rate in zip(spatial, window.rates, strict=True)]
    shape = (x.shape[0], *out, *window.kernel, x.shape[-1])
    return backend(x).lib.stride_tricks.as_strided(x, shape, (first, *between_outputs, *between_taps, last))


def taps(patches: Array, window: Window) -> list[Array]:
    """From [batch, *out, *kernel, channels], one view [batch, *out, channels] for each tap, in reading order."""
    return [patches[(..., *tap, slice(None))] for tap in itertools.product(*map(range, window.kernel))]


def patches(x: Array, window: Window) -> Array:
    return patch_view(padded(x, window), window, window.output_sizes(x.shape))


def add_patches(values: Array, shape: tuple[int, ...], window: Window) -> Array:
    """The adjoint of `patches`: each value is added to the cell that it would have been read from."""
    total = backend(values).zeros(window.padded_shape(shape), values.dtype)
    places = patch_view(total, window, window.output_sizes(shape))
    for place, value in zip(taps(places, window), taps(values, window), strict=True):
        place += value  # windows overlap, but one tap never meets the same cell twice
    return total[window.inside(shape)]
