"""The k largest of each row, without sorting the rest."""

import math

import numpy as np

from workbench.backend import Array, backend, on_gpu
from workbench.kernels.blocks import in_pieces
from workbench.kernels.sums import run_maxima
from workbench.kernels.twins import has_twin


@has_twin
def top_k_indices(x: Array, k: int) -> Array:
    """For [rows, n], the [rows, k] positions of the largest: the lower first on a tie, and NaN as the largest."""
    xp, (rows, n) = backend(x), x.shape
    quick = _suits_argmax(x, k)
    if n < (64 if quick else 8) * k or not k or x.size < 4096:
        return _among_few(x, k)
    # Cut each row into runs. The k best cells lie in the k runs whose maxima are best, by the same rule for ties, or
    # in the tail that made no whole run. NumPy finds a maximum much faster in a long run than in several short ones.
    width = min(n // (4 * k), math.isqrt(n // k) * (4 if quick else 1))
    count = n // width
    runs, peaks = x[:, : count * width].reshape(rows, count, width), xp.empty((rows, count), x.dtype)
    if on_gpu(x) or width <= 32:
        in_pieces(lambda runs, out: xp.copyto(out, runs.transpose(2, 0, 1).copy().max(0)), runs, peaks, blocks=8)
    else:
        in_pieces(lambda x, out: np.copyto(out, run_maxima(x, width)[:, :count]), x, peaks, blocks=8)
    chosen, row = xp.sort(_among_few(peaks, k), axis=1), xp.arange(rows)[:, None]
    candidates = xp.concatenate([runs[row, chosen].reshape(rows, k * width), x[:, count * width :]], axis=1)
    best = (_among_few if quick else top_k_indices)(candidates, k)
    return xp.where(best < k * width, chosen[row, best // width % k], count) * width + best % width


def _suits_argmax(x: Array, k: int) -> bool:
    return not on_gpu(x) and x.dtype.char in "fd" and 0 < k <= min(64, x.shape[1] // 4) and x.size >= 128 * k


def _among_few(x: Array, k: int) -> Array:
    """A small k is found by taking the largest k times, since NumPy's `argmax` is far quicker than its sort."""
    if not _suits_argmax(x, k):
        return descending_order(x)[:, :k].copy()
    left, row, best = x.copy(), np.arange(len(x)), np.empty((len(x), k), "int64")
    for place in range(k):
        best[:, place] = left.argmax(1)
        last, left[row, best[:, place]] = left[row, best[:, place]], -np.inf
    if len(spent := np.flatnonzero(last == -np.inf)):  # there, a cell that was taken looks like one that was not
        best[spent] = descending_order(x[spent])[:, :k]
    return best


def ascending_order(x: Array, axis: int = -1) -> Array:
    """A stable sort with NaN last."""
    xp = backend(x)
    if xp is not np and x.ndim == 1 and x.dtype.kind == "f":  # CuPy sorts a vector by its bits, and a NaN has a sign
        x = xp.where(x == x, x, np.nan)
    return xp.argsort(x, axis=axis, kind="stable").astype(np.int64, copy=False)


def descending_order(x: Array) -> Array:
    """A stable sort of the reversed rows, reversed again, keeps ties in order and needs no negation."""
    backwards = ascending_order(x[..., ::-1])
    return (x.shape[-1] - 1 - backwards[..., ::-1]).astype(np.int64, copy=False)
