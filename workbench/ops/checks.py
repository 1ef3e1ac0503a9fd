"""Checks on the values of indices. CuPy wraps an index that is out of range, so we never leave this to the backend."""

import numpy as np

from workbench.backend import Array
from workbench.core import Indices, dtypes, primitive
from workbench.core.bounds import known_within, within
from workbench.core.shapes import same_shape


def check_range(indices: Array, size: int, name: str, where: str, least: int | None = 0) -> None:
    """Refuse an index of `size` or more, or one below `least`. `where` says what is indexed, as in "axis 0 of x"."""
    if not indices.size or known_within(indices, -np.inf if least is None else least, size):
        return
    outside = indices >= size
    if least is not None and indices.dtype.kind == "i":
        outside = outside | (indices < least)
    if outside.any():
        first = int(outside.ravel().argmax())
        value, position = int(indices.ravel()[first]), [int(i) for i in np.unravel_index(first, indices.shape)]
        allowed = f"it must be from {least or 0} to {size - 1}" if size else "no index is valid"
        advice = ". Only t[-1] counts from the end" if least == 0 > value else ""
        raise IndexError(f"{name}{position or ''} is {value}, but {where} has size {size}: {allowed}{advice}")


@primitive(shape=same_shape, dtype=dtypes.index)
def _below(indices: Indices, size: int) -> Array:
    return within(indices.astype("int64", copy=False).view(), size)


below = _below  # the same indices, which an op has worked out itself and knows to be from 0 to size - 1
