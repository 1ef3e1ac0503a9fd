"""Operators that need care. For floats CuPy's 1 // 0.1 is 10, its 1 % inf is NaN, and its 3.0 ** 1.0 is below 3."""

from workbench.backend import Array, backend, on_gpu
from workbench.kernels.twins import has_twin


def zero_unless(c: Array, x: Array) -> Array:
    if x.dtype.kind != "f" or x.itemsize > 8:
        return backend(c).where(c, x, x.dtype.type(0))
    # `where` stalls on a mask that it cannot predict, and x * c is NaN at infinity. Times its bits, it is neither.
    return backend(c).asarray(x.view(f"i{x.itemsize}") * c).view(x.dtype)


def raised(x: Array, y: Array) -> Array:
    if not _floats_on_gpu(x, y):
        return x**y
    return power(x.astype(backend(x).result_type(x.dtype, y.dtype), copy=False), y)


@has_twin
def power(x: Array, y: Array) -> Array:
    """For an x that is already of the result's dtype."""
    return x**y


def floor_divide(x: Array, y: Array) -> Array:
    if not _floats_on_gpu(x, y):
        return x // y
    xp, (rest, too_far) = backend(x), _toward_zero(x, y)
    return xp.where(y == 0, x / y, xp.rint((x - rest) / y) - too_far)


def remainder(x: Array, y: Array) -> Array:
    if not _floats_on_gpu(x, y):
        return x % y
    rest, too_far = _toward_zero(x, y)
    return backend(x).where(too_far, rest + y, rest)


def _floats_on_gpu(x: Array, y: Array) -> bool:
    return on_gpu(x) and "f" in (x.dtype.kind, y.dtype.kind)


def _toward_zero(x: Array, y: Array) -> tuple[Array, Array]:
    """The exact remainder of a quotient that is rounded toward 0, and where that rounded it up."""
    rest = backend(x).fmod(x, y)
    return rest, (rest != 0) & ((rest < 0) != (y < 0))
