"""Comparisons and choices. Booleans are constants: no gradient flows through a condition."""

from workbench.backend import Array, backend
from workbench.core import Mask, Tensor, primitive
from workbench.kernels.arithmetic import zero_unless


@primitive
def where(c: Mask, x: Array, y: Array) -> Array:
    """x where c is true, and y elsewhere. Each cell's gradient goes only to the side that was chosen.

    The other side gets 0, but 0 times an infinite slope is NaN: guard the input of `log` or `sqrt`, not its result.

    >>> wb.where([True, False], [1, 2], 0)
    Tensor([1, 0], dtype=int64)
    """
    return backend(c).where(c, x, y)


@where.gradient("x")
def _(g: Tensor, out: Tensor, c: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return only_where(c, g)


@where.gradient("y")
def _(g: Tensor, out: Tensor, c: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return only_where(~c, g)


@primitive
def _only_where(c: Mask, x: Array) -> Array:
    return zero_unless(c, x)


@_only_where.gradient("x")
def _(g: Tensor, out: Tensor, c: Tensor, x: Tensor) -> Tensor:
    return only_where(c, g)


only_where = _only_where  # `where(c, x, 0)`, which most gradients of kinks come down to


@primitive
def equal(x: Array, y: Array) -> Array:
    """x == y, element by element. NaN equals nothing, not even itself.

    >>> wb.equal([1, 2, 3], 2)
    Tensor([False,  True, False], dtype=bool)
    """
    return x == y


@primitive
def not_equal(x: Array, y: Array) -> Array:
    """x != y, element by element.

    >>> wb.not_equal([1, 2, 3], 2)
    Tensor([ True, False,  True], dtype=bool)
    """
    return x != y


@primitive
def less(x: Array, y: Array) -> Array:
    """x < y, element by element.

    >>> wb.less([1, 2, 3], 2)
    Tensor([ True, False, False], dtype=bool)
    """
    return x < y


@primitive
def less_equal(x: Array, y: Array) -> Array:
    """x <= y, element by element.

    >>> wb.less_equal([1, 2, 3], 2)
    Tensor([ True,  True, False], dtype=bool)
    """
    return x <= y


@primitive
def greater(x: Array, y: Array) -> Array:
    """x > y, element by element.

    >>> wb.greater([1, 2, 3], 2)
    Tensor([False, False,  True], dtype=bool)
    """
    return x > y


@primitive
def greater_equal(x: Array, y: Array) -> Array:
    """x >= y, element by element.

    >>> wb.greater_equal([1, 2, 3], 2)
    Tensor([False,  True,  True], dtype=bool)
    """
    return x >= y


@primitive
def logical_and(x: Mask, y: Mask) -> Array:
    """x & y, for booleans.

    >>> wb.logical_and([True, False], True)
    Tensor([ True, False], dtype=bool)
    """
    return x & y


@primitive
def logical_or(x: Mask, y: Mask) -> Array:
    """x | y, for booleans.

    >>> wb.logical_or([True, False], False)
    Tensor([ True, False], dtype=bool)
    """
    return x | y


@primitive
def logical_not(x: Mask) -> Array:
    """~x, for booleans.

    >>> wb.logical_not([True, False])
    Tensor([False,  True], dtype=bool)
    """
    return ~x


@primitive
def is_finite(x: Array) -> Array:
    """Whether each value is neither infinite nor NaN.

    >>> wb.is_finite([1.0, np.inf])
    Tensor([ True, False], dtype=bool)
    """
    return backend(x).isfinite(x)
