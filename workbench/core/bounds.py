"""What the host knows of the range of integers on a GPU, so that it can check indices without waiting for the device.

It looks at integers as it uploads them, and an op that finds positions knows how large they can be. Bounds are kept
only for the arrays of tensors, which never change. They may be wider than the values, and then a check has to look.
"""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from workbench.backend import Array, constant, move
from workbench.core.parameters import Parameters

_bounds: dict[int, tuple[int, int, object]] = {}  # by id, as arrays have no hash: the least, the most, a weak reference


def _note(array: Array, least: int, most: int) -> Array:
    if not isinstance(array, np.ndarray | np.generic):
        key = id(array)
        _bounds[key] = least, most, weakref.ref(array, lambda _, forget=_bounds.pop: forget(key, None))  # type: ignore[misc]
    return array


def moved(array: Array, device: str) -> Array:
    """`move`, for the array of a tensor."""
    if device == "cpu" or not isinstance(array, np.ndarray):
        return move(array, device)
    result = move(array, device) if array.ndim else constant(array, device)
    return _note(result, int(array.min()), int(array.max())) if array.dtype.kind in "iu" and array.size else result


def within(array: Array, size: int) -> Array:
    """The array, whose cells are sure to be from 0 to size - 1."""
    return _note(array, 0, size - 1)


def same_values(result: Array, *sources: Array) -> Array:
    """The result, whose cells all come from the sources."""
    if result.dtype.kind in "iu" and all(id(x) in _bounds and np.can_cast(x.dtype, result.dtype) for x in sources):
        known = [_bounds[id(x)] for x in sources]
        _note(result, min(each[0] for each in known), max(each[1] for each in known))
    return result


def known_within(array: Array, least: float, size: int) -> bool:
    """Whether all cells are sure to be from `least` to size - 1. On the CPU, looking costs no wait."""
    if isinstance(array, np.ndarray):
        return not array.size or (least <= int(array.min()) and int(array.max()) < size)
    known = _bounds.get(id(array))
    return known is not None and least <= known[0] and known[1] < size


def keep_bounds(*ops: Any) -> None:
    """These primitives only move their inputs' cells about, so what is known of those holds for the result."""
    for op in ops:
        op.computation.function = partial(_keeping, op.computation.function, op.parameters)


def _keeping(function: Callable[..., Array], parameters: Parameters, /, *arrays: Array, **settings: Any) -> Array:
    result = function(*arrays, **settings)
    return same_values(result, *parameters.differentiable(arrays)) if _bounds else result
