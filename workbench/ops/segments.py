"""Segment ops: the rows of `data` that share an id are reduced to one row."""

import math
from typing import Any

from workbench.backend import Array, backend
from workbench.core import IndexTensor, Indices, Tensor, composite, dtypes, primitive
from workbench.core.basics import cast, ones_like
from workbench.core.bounds import known_within
from workbench.core.precision import adds_up, widened
from workbench.core.shapes import Shape, check_rank, shapes_differ, whole
from workbench.kernels.scatter import add_rows, extreme_rows
from workbench.ops.checks import below, check_range
from workbench.ops.indexing import gather
from workbench.ops.kinks import maximum
from workbench.ops.logic import only_where
from workbench.ops.padding import pad


def _segments_shape(data: Shape, ids: Shape, num_segments: int, **_: Any) -> Shape:
    if shapes_differ(data[: len(ids)], ids):
        raise ValueError(f"there must be one id for each row of data, but the ids have shape {ids} and data {data}")
    return (whole(num_segments, "num_segments"), *data[len(ids) :])


def _by_segment(kernel: Any, data: Array, ids: Array, count: int, *options: Any) -> Array:
    """Run a kernel on the rows. Those with a negative id go to one more segment, which is then dropped."""
    row, flat = data.shape[ids.ndim :], ids.ravel().astype("int64", copy=False)
    rows = data.reshape(ids.size, math.prod(row))
    if known_within(ids, 0, count):
        return kernel(rows, flat, count, *options).reshape(count, *row)
    check_range(ids, count, "ids", "the result, by num_segments,", least=None)
    return kernel(rows, backend(ids).maximum(flat + 1, 0), count + 1, *options)[1:].reshape(count, *row)


def _spread(by_segment: Tensor, ids: Tensor) -> Tensor:
    """For each id, its segment's row; zeros for an id that is negative."""
    with_zero_row = pad(by_segment, [(1, 0), *[(0, 0)] * (by_segment.ndim - 1)])
    rows = maximum(cast(ids, "int64") + 1, 0)
    checked = not (rows.graph or with_zero_row.graph)  # a graph may run a gradient without the op that checks the ids
    return gather(with_zero_row, below(rows, len(with_zero_row)) if checked else rows)


@adds_up
@primitive(shape=_segments_shape)
def unsorted_segment_sum(data: Array, ids: Indices, num_segments: int) -> Array:
    """For each id below `num_segments`, the sum of the rows that have it, or 0. Rows with a negative id are dropped.

    `ids` may have several axes, which must be the first axes of `data`.

    >>> wb.unsorted_segment_sum([1, 2, 4, 8], [2, 0, 2, -1], 3)
    Tensor([2, 0, 5], dtype=int64)
    """
    if data.dtype.kind not in "iufc":
        raise TypeError(f"data must hold numbers, not {data.dtype}. To count, use wb.cast first")
    return _by_segment(add_rows, data, ids, num_segments)


@unsorted_segment_sum.gradient("data")
def _(g: Tensor, out: Tensor, data: Tensor, ids: Tensor, num_segments: int) -> Tensor:
    return _spread(g, ids)


@primitive(shape=_segments_shape)
def _segment_extreme(data: Array, ids: Indices, num_segments: int, largest: bool, empty: Any = None) -> Array:
    if data.dtype.kind not in "biuf":
        raise TypeError(f"data must hold real numbers, not {data.dtype}")
    if empty is None:
        empty = (dtypes.lowest if largest else dtypes.highest)(data.dtype)
    return _by_segment(extreme_rows, data, ids, num_segments, largest, empty)


@_segment_extreme.gradient("data")
def _(g: Tensor, out: Tensor, data: Tensor, ids: Tensor, num_segments: int, **settings: Any) -> Tensor:
    winners = (data == _spread(out, ids)) | (data != data)  # a NaN wins
    ties = unsorted_segment_sum(cast(winners, widened(g.dtype)), ids, num_segments)
    return only_where(winners, _spread(g / maximum(ties, 1), ids))


@composite
def unsorted_segment_max(data: Tensor, ids: IndexTensor, num_segments: Any) -> Tensor:
    """For each id, the largest of its rows; if it has none, the dtype's lowest finite value. Ties share the gradient.

    >>> wb.unsorted_segment_max([1, 5, 3], [1, 0, 1], 2)
    Tensor([5, 3], dtype=int64)
    """
    return _segment_extreme(data, ids, num_segments, largest=True)


@composite
def unsorted_segment_min(data: Tensor, ids: IndexTensor, num_segments: Any) -> Tensor:
    """For each id, the smallest of its rows; if it has none, the dtype's highest finite value. Ties share the gradient.

    >>> wb.unsorted_segment_min([1, 5, 3], [1, 0, 1], 2)
    Tensor([5, 1], dtype=int64)
    """
    return _segment_extreme(data, ids, num_segments, largest=False)


def _count_shape(sorted_ids: Shape) -> Shape:
    check_rank(sorted_ids, "sorted_ids", 1, 1)
    return ()


@primitive(shape=_count_shape, dtype=dtypes.index)
def _count_segments(sorted_ids: Indices) -> Array:
    falls = sorted_ids[1:] < sorted_ids[:-1]
    if falls.any():
        at = int(falls.argmax())
        raise ValueError(
            f"the ids must be sorted, but {int(sorted_ids[at + 1])} follows {int(sorted_ids[at])} at position "
            f"{at + 1}. For ids in any order, use the op whose name starts with unsorted_"
        )
    if len(sorted_ids) and sorted_ids[0] < 0:
        raise IndexError(
            f"sorted_ids[0] is {int(sorted_ids[0])}, but ids start at 0. Only the unsorted ops drop negative ids"
        )
    return backend(sorted_ids).asarray(int(sorted_ids[-1]) + 1 if len(sorted_ids) else 0, "int64")


@composite
def segment_sum(data: Tensor, sorted_ids: IndexTensor) -> Tensor:
    """The sum of each run of rows with one id. The result has a row for each id up to the last; a skipped one is 0.

    >>> wb.segment_sum([1, 2, 4], [0, 0, 2])
    Tensor([3, 0, 4], dtype=int64)
    """
    return unsorted_segment_sum(data, sorted_ids, _count_segments(sorted_ids))


@adds_up
@composite
def segment_mean(data: Tensor, sorted_ids: IndexTensor) -> Tensor:
    """The mean of each run of rows with one id; 0 for an id that is skipped. Integers give float64.

    >>> wb.segment_mean([1, 2, 4], [0, 0, 2])
    Tensor([1.5, 0. , 4. ], dtype=float64)
    """
    data = cast(data, dtypes.floating(data.dtype))
    counts = cast(segment_sum(ones_like(data, "int64"), sorted_ids), data.dtype)
    return segment_sum(data, sorted_ids) / maximum(counts, 1)


@composite
def segment_max(data: Tensor, sorted_ids: IndexTensor) -> Tensor:
    """The largest of each run of rows with one id; 0 for an id that is skipped. Ties share the gradient evenly.

    >>> wb.segment_max([-1, -2, -4], [0, 0, 2])
    Tensor([-1,  0, -4], dtype=int64)
    """
    return _segment_extreme(data, sorted_ids, _count_segments(sorted_ids), largest=True, empty=0)


@composite
def segment_min(data: Tensor, sorted_ids: IndexTensor) -> Tensor:
    """The smallest of each run of rows with one id; 0 for an id that is skipped. Ties share the gradient evenly.

    >>> wb.segment_min([1, 2, 4], [0, 0, 2])
    Tensor([1, 0, 4], dtype=int64)
    """
    return _segment_extreme(data, sorted_ids, _count_segments(sorted_ids), largest=False, empty=0)
