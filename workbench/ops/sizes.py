"""Sizes as values: ints where they are known, and scalar tensors where a graph must run to know them."""

import math
from typing import Any

import numpy as np

from workbench.backend import Array, backend
from workbench.core import Fixed, FixedTensor, composite, dtypes, primitive, static_shape
from workbench.core.bounds import within
from workbench.core.shapes import UNKNOWN, UNRANKED, axis_indices, whole


@composite
def shape(x: FixedTensor) -> tuple[Any, ...]:
    """The size of each axis: an int where it is known, and otherwise a scalar tensor. Either can be used in a shape.

    >>> with wb.Graph():
    ...     batch, width = wb.shape(wb.placeholder("x", [None, 3]))
    >>> batch.shape, width
    ((), 3)
    """
    return tuple(count_cells(x, axis) for axis in range(x.ndim))


@composite
def length(x: FixedTensor) -> Any:
    """The size of the first axis: an int, or a scalar tensor if it is unknown. A scalar has no length.

    >>> wb.length(np.zeros((4, 2)))
    4
    """
    if static_shape(x) == ():
        raise ValueError("x is a scalar, which has no first axis to measure")
    return count_cells(x, 0)


def count_cells(x: Any, axis: Any = None) -> Any:
    """How many cells lie along an axis, a list of axes, or all of them."""
    known = static_shape(x)
    count = UNKNOWN if known is UNRANKED else math.prod(known[a] for a in axis_indices(axis, len(known)))
    return _count_cells(x, axis) if count is UNKNOWN else count


@primitive(shape=lambda x, axis: (), dtype=dtypes.index)
def _count_cells(x: Fixed, axis: Any) -> Array:
    return np.int64(math.prod(x.shape[a] for a in axis_indices(axis, x.ndim)))


@primitive(shape=lambda like, count: (whole(count, "the count"),), dtype=dtypes.index)
def _positions(like: Fixed, count: int) -> Array:
    return within(backend(like).arange(count, dtype="int64"), count)


positions = _positions  # 0, 1, ..., count - 1, on the device of `like`
