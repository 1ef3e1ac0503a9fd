"""Rows combined by id: the one routine behind segment ops and the gradient of every gather."""

import math

import numpy as np

from workbench.backend import Array, backend, on_gpu
from workbench.kernels.blocks import block_bytes
from workbench.kernels.twins import has_twin


@has_twin
def add_rows(rows: Array, ids: Array, count: int) -> Array:
    """`total[ids[i]] += rows[i]` for each i. Rows are [n, width], and ids are from 0 to count - 1."""
    xp = backend(rows)
    if rows.dtype.kind == "c" and on_gpu(rows):  # a GPU has no atomic add for complex numbers
        return add_rows(rows.real, ids, count) + 1j * add_rows(rows.imag, ids, count)
    if xp is np and rows.size > 200_000 and rows.shape[1] >= 8 and rows.dtype in (np.float32, np.float64):
        from scipy.sparse import csc_array

        # A matrix with a single 1 in each column, in the row of that column's id, does the adding in one pass.
        selector = csc_array((np.ones(len(ids), rows.dtype), ids, np.arange(len(ids) + 1)), (count, len(ids)))
        return selector @ rows
    wide = "uint64" if rows.dtype.kind in "biu" else rows.dtype  # a GPU adds these atomically; the bits are the same
    total = xp.zeros((count, rows.shape[1]), wide)
    _combine(xp.add, total, rows.astype(wide, copy=False), ids)
    return total.astype(rows.dtype, copy=False)


@has_twin
def extreme_rows(rows: Array, ids: Array, count: int, largest: bool, empty: object) -> Array:
    """The largest (or smallest) of the rows with each id, column by column; `empty` for an id that no row has."""
    xp = backend(rows)
    best = xp.full((count, rows.shape[1]), empty, rows.dtype)
    if not rows.size:
        return best
    if xp is np:
        best[ids] = rows  # any member of a segment will do to start from
        _combine(np.maximum if largest else np.minimum, best, rows, ids)
        return best
    # A GPU's atomic maximum ignores NaN and lacks int64. So compete by rank, in which NaN comes last.
    order = xp.argsort(rows if largest else -rows if rows.dtype.kind == "f" else ~rows, axis=0, kind="stable")
    top = xp.full(best.shape, -1, "int32")
    _combine(xp.maximum, top, xp.argsort(order, axis=0, kind="stable").astype("int32"), ids)
    winners = xp.take_along_axis(order, xp.maximum(top, 0), axis=0)
    return xp.where(top >= 0, xp.take_along_axis(rows, winners, axis=0), best)


def _combine(ufunc: np.ufunc, table: Array, rows: Array, ids: Array) -> None:
    """`ufunc.at` has a fast path for flat indices only, so each row becomes a run of them, a block at a time."""
    width, flat = rows.shape[1], table.reshape(table.size)
    if width == 1:
        ufunc.at(flat, ids, rows[:, 0])
    elif width:
        columns = backend(rows).arange(width)
        step = math.ceil(block_bytes(rows) / (16 * width))
        for start in range(0, len(ids), step):
            block = slice(start, start + step)
            ufunc.at(flat, (ids[block, None] * width + columns).ravel(), rows[block].ravel())
