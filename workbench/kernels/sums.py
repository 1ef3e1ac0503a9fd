"""Sums and maxima of arrays with short rows, which NumPy's own reductions are slow at."""

import math
from typing import Any

import numpy as np

from workbench.backend import Array
from workbench.kernels.twins import has_twin


def sum_over(x: Array, axis: Any, dtype: Any = None, keepdims: bool = False) -> Array:
    """`x.sum`, for a dtype that is x's own or None. A few long sums down short rows, as in a bias's gradient, would
    leave most of a GPU or CPU idle.
    """
    if x.size >= 1 << 16 and x.dtype.char in "fd" and axis is not None and x.flags.c_contiguous:
        axes = tuple(sorted(int(a) % x.ndim for a in np.ravel(axis)))
        kept = x.shape[len(axes) :]
        if axes == tuple(range(len(axes))) and 0 < len(axes) < x.ndim and math.prod(kept) <= 1024:
            total = column_sums(x.reshape(-1, math.prod(kept)))
            return total.reshape((1,) * len(axes) + kept if keepdims else kept)
    return x.sum(axis, dtype, keepdims=keepdims)


@has_twin
def column_sums(x: Array) -> Array:
    fold = min(len(x), max(1, (1 << 14) // x.shape[1]))  # rows side by side make many sums, and short ones
    whole = len(x) // fold * fold
    return x[:whole].reshape(-1, fold, x.shape[1]).sum(0).sum(0) + x[whole:].sum(0)


def row_sums(x: Array) -> Array:
    """`x.sum(-1, keepdims=True)`."""
    short = isinstance(x, np.ndarray) and x.shape[-1] <= 2048  # on long ones `sum` loses fewer digits
    return np.einsum("...i->...", x)[..., None] if short else x.sum(-1, keepdims=True)


def row_maxima(x: Array) -> Array:
    """`x.max(-1, keepdims=True)`."""
    if not (isinstance(x, np.ndarray) and x.flags.c_contiguous and x.size):
        return x.max(-1, keepdims=True)
    return run_maxima(x, x.shape[-1])


def run_maxima(x: Array, width: int) -> Array:
    """The largest of each run of `width` cells along the rows of a NumPy array. A row's last run may be shorter.

    `reduceat` spends half as long as `max` on starting each run. Only on a vector does it let other threads work.
    """
    starts = np.arange(0, x.size, x.shape[-1])[:, None] + np.arange(0, x.shape[-1], width)
    return np.maximum.reduceat(x.ravel(), starts.ravel()).reshape(*x.shape[:-1], -1)


def row_dots(x: Array, y: Array) -> Array:
    """`row_sums(x * y)` for real arrays, on a CPU with no temporary."""
    return np.vecdot(x, y)[..., None] if isinstance(x, np.ndarray) else row_sums(x * y)
