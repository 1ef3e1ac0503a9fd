"""Clipping a list of gradients. None stays None and `IndexedSlices` stay sparse, with repeated rows summed first."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.backend import Array, backend
from workbench.core import Indices, Tensor, composite, dtypes, primitive, tensor
from workbench.core.shapes import same_shape
from workbench.ops import (
    IndexedSlices,
    abs,
    cast,
    clip_by_value,
    floor,
    length,
    log,
    maximum,
    minimum,
    reduce_max,
    reduce_sum,
    sqrt,
    square,
    stop_gradient,
)
from workbench.ops.indexing import scatter_add
from workbench.ops.sizes import positions
from workbench.optim.pairs import map_values


@composite
def clip_by_each_value(
    gradients: Sequence[Any], min_value: float | None = None, max_value: float | None = None
) -> list[Any]:
    """Each cell of each gradient held within bounds, of which one may be left out. This can turn the gradient.

    >>> wb.optim.clip_by_each_value([np.array([-3.0, 3.0]), None], max_value=1.0)
    [Tensor([-3.,  1.], dtype=float64), None]
    """
    if min_value is None and max_value is None:
        raise ValueError("min_value and max_value are both None: give at least one")
    if any(isinstance(bound, float | np.floating) and np.isnan(bound) for bound in (min_value, max_value)):
        raise ValueError(f"min_value and max_value must not be NaN, but they are {min_value} and {max_value}")
    if min_value is not None and max_value is not None and min_value > max_value:
        raise ValueError(f"min_value is {min_value}, which is above max_value, {max_value}")

    def clipped(g: Tensor) -> Tensor:
        g = g if min_value is None else maximum(g, min_value)
        return g if max_value is None else minimum(g, max_value)

    return [map_values(clipped, g) for g in _without_repeats(gradients)]


@composite
def clip_by_global_norm(gradients: Sequence[Any], clip_norm: float) -> tuple[list[Any], Tensor]:
    """The gradients scaled down together until their joint norm is at most `clip_norm`; and that norm, from before.

    >>> wb.optim.clip_by_global_norm([np.array([6.0]), np.array([8.0])], 5.0)
    ([Tensor([3.], dtype=float64), Tensor([4.], dtype=float64)], Tensor(10., dtype=float64))
    """
    if not 0 < clip_norm < np.inf:
        raise ValueError(f"clip_norm must be above 0 and finite, not {clip_norm}")
    gradients = _without_repeats(gradients)
    values = [g.values if isinstance(g, IndexedSlices) else g for g in gradients if g is not None]
    # The gradients that most need clipping are those whose squares would overflow, so they are measured in a unit.
    unit = _unit(values) if any(dtypes.real_part(g.dtype) == np.float64 for g in values) else None
    length_in_units = sqrt(sum(reduce_sum(square(_wide(g) if unit is None else _wide(g) / unit)) for g in values))
    norm, limit = (
        (length_in_units, clip_norm) if unit is None else (length_in_units * unit, minimum(clip_norm / unit, 1e300))
    )
    scale = limit / maximum(length_in_units, limit)
    scaled = [map_values(lambda g: cast(g * scale, dtypes.floating(g.dtype)), g) for g in gradients]
    return scaled, cast(norm, np.result_type(*[dtypes.real_part(g.dtype) for g in values], "float32"))


def _wide(g: Tensor) -> Tensor:
    return cast(abs(g) if g.dtype.kind == "c" else g, "float64")


def _unit(values: list[Tensor]) -> Tensor:
    """A power of 2 near the largest size, by which dividing is exact."""
    peak = stop_gradient(reduce_max([0.0, *(reduce_max(abs(_wide(g))) for g in values)]))
    return 2.0 ** clip_by_value(floor(log(peak) / math.log(2)), -1000, 1000)


def _without_repeats(gradients: Sequence[Any]) -> list[Any]:
    if not isinstance(gradients, list | tuple):
        raise TypeError(f"gradients must be a list, with an item for each variable, not {type(gradients).__name__}")
    return [_summed_rows(g) if isinstance(g, IndexedSlices) else None if g is None else tensor(g) for g in gradients]


def _summed_rows(g: IndexedSlices) -> IndexedSlices:
    first, count = _first_occurrence(g.indices), length(g.indices)
    keep = first == positions(first, count)
    return IndexedSlices(scatter_add(g.values, first, count)[keep], g.indices[keep], g.dense_shape)


@primitive(shape=same_shape, dtype=dtypes.index)
def _first_occurrence(indices: Indices) -> Array:
    """For each index, the first position at which it appears."""
    xp = backend(indices)
    order = xp.argsort(indices, kind="stable")
    return order[xp.searchsorted(indices[order], indices)].astype("int64")
