"""The softmax of each row, in the forms that attention, the cross-entropy and a search need. All is float32 or 64."""

from functools import lru_cache
from typing import Any

import numpy as np

from workbench.backend import Array, backend, on_gpu
from workbench.kernels.blocks import as_rows, in_pieces
from workbench.kernels.sums import row_dots, row_maxima, row_sums
from workbench.kernels.twins import has_twin


def _peaks(x: Array) -> Array:
    """Never -inf, as they will be subtracted from -inf."""
    return backend(x).maximum(row_maxima(x), np.finfo(x.dtype).min)


def _softmax(x: Array, out: Array) -> Array:
    """A row of -inf alone is all 0."""
    xp = backend(x)
    xp.exp(xp.subtract(x, _peaks(x), out=out), out=out)
    out /= xp.maximum(row_sums(out), 1)
    return out


@has_twin
def softmax_of_visible(scores: Array, causal: bool) -> Array:
    """For [..., queries, keys], which it overwrites. With `causal` the last query sees every key, the one before it
    all but the last, and so on. A row that sees nothing is all 0.
    """
    xp, height = backend(scores), scores.shape[-2]
    if causal and height > 1:
        ceiling = _ceiling if on_gpu(scores) else _kept_ceiling
        edge = scores[..., -height:]
        xp.fmin(edge, ceiling(height, edge.shape[-1], edge.dtype, xp), out=edge)
    return _softmax(scores, out=scores)


def _ceiling(queries: int, keys: int, dtype: Any, xp: Any) -> Array:
    """-inf where a key is hidden, and elsewhere NaN, which `fmin` ignores. That is quicker than assigning by a mask."""
    visible = xp.tri(queries, keys, keys - queries, bool)
    return xp.where(visible, np.nan, -np.inf).astype(dtype)


_kept_ceiling = lru_cache(8)(_ceiling)  # only on the CPU, where a tile is a few queries high


@has_twin
def softmax_gradient(g: Array, weights: Array) -> Array:
    """The gradient of the scores, from that of their softmax, which it overwrites."""
    g -= row_dots(g, weights)
    g *= weights
    return g


@has_twin
def sum_exp(x: Array, peaks: Array) -> Array:
    """For [rows, n] and [rows], the sum of exp(x - peak) along each row, with no temporary of x's size."""
    xp = backend(x)

    def piece(x: Array, peaks: Array, totals: Array) -> None:
        shifted = x - peaks[:, None]
        totals[...] = row_sums(xp.exp(shifted, out=shifted))[:, 0]

    totals = xp.empty(len(x), x.dtype)
    in_pieces(piece, x, peaks, totals, blocks=1)
    return totals


@has_twin
def cross_entropy(logits: Array, labels: Array) -> Array:
    if not logits.size:
        return backend(logits).zeros(labels.shape, logits.dtype)
    xp, rows = backend(logits), as_rows(logits)
    peaks = _peaks(rows)[:, 0]
    chosen = rows[xp.arange(len(rows)), labels.ravel()] - peaks
    return (xp.log(sum_exp(rows, peaks)) - chosen).reshape(labels.shape)


@has_twin
def softmax_minus_one_hot(logits: Array, labels: Array) -> Array:
    """p - 1 would round to 0 where the model is sure, so the label gets minus the others' sum.

    A row whose every class is ruled out gets 0, since NaN would come back even if it was left out of the loss.
    """
    xp = backend(logits)

    def piece(logits: Array, labels: Array, out: Array) -> None:
        _softmax(logits, out)
        at_label = xp.arange(len(out)), labels
        out[at_label] *= 0  # a NaN stays one
        out[at_label] = -row_sums(out)[:, 0]

    out = xp.empty(logits.shape, logits.dtype)
    if out.size:
        in_pieces(piece, as_rows(logits), labels.ravel(), as_rows(out))
    return out
