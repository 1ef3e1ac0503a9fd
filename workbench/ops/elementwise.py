"""Arithmetic and smooth functions, cell by cell. A rule gives the gradient `g` of the result times the slope."""

from workbench.backend import Array, backend
from workbench.core import Tensor, composite, dtypes, primitive
from workbench.core.basics import cast, zeros_like
from workbench.core.forgetting import reads_only
from workbench.core.precision import adds_up
from workbench.kernels import arithmetic
from workbench.ops.logic import only_where, where


@primitive
def subtract(x: Array, y: Array) -> Array:
    """x - y.

    >>> wb.subtract([3, 4], 1)
    Tensor([2, 3], dtype=int64)
    """
    return x - y


@subtract.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return g


@subtract.gradient("y")
def _(g: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return -g


@primitive
def multiply(x: Array, y: Array) -> Array:
    """x * y. Each input's slope is the other input.

    >>> wb.multiply([3, 4], 2)
    Tensor([6, 8], dtype=int64)
    """
    return x * y


@multiply.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return g * y


@multiply.gradient("y")
def _(g: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return g * x


reads_only("inputs", multiply)


@primitive
def divide(x: Array, y: Array) -> Array:
    """x / y. Integers give floats, and dividing by 0 gives infinity or NaN.

    >>> wb.divide([1, 3], 2)
    Tensor([0.5, 1.5], dtype=float64)
    """
    return x / y


@divide.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return g / y


@divide.gradient("y")
def _(g: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return -g * out / y


@primitive
def floor_divide(x: Array, y: Array) -> Array:
    """x // y, rounded down. It is flat between its steps, so its gradient is 0.

    >>> wb.floor_divide([7, -7], 2)
    Tensor([ 3, -4], dtype=int64)
    """
    return arithmetic.floor_divide(x, y)


@floor_divide.gradient()
def _(g: Tensor, out: Tensor, x: Tensor, y: Tensor) -> list[None]:
    return [None, None]


@primitive
def mod(x: Array, y: Array) -> Array:
    """x % y, which has the sign of y.

    >>> wb.mod([7, -7], 3)
    Tensor([1, 2], dtype=int64)
    """
    return arithmetic.remainder(x, y)


@mod.gradient()
def _(g: Tensor, out: Tensor, x: Tensor, y: Tensor) -> list[Tensor]:
    return [g, -g * (x // y)]


@primitive
def negative(x: Array) -> Array:
    """-x.

    >>> wb.negative([1, -2])
    Tensor([-1,  2], dtype=int64)
    """
    return -x


@negative.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return -g


@primitive
def pow(x: Array, y: Array) -> Array:
    """x ** y. The slope in y is 0 where x is not positive, as there is no logarithm to take.

    >>> wb.pow([2.0, 3.0], 2)
    Tensor([4., 9.], dtype=float64)
    """
    if backend(x).result_type(x.dtype, y.dtype).kind == "i" and (y < 0).any():
        raise ValueError("x and y are integers, so y cannot be negative. Make one of them a float")
    return arithmetic.raised(x, y)


@pow.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Tensor:
    y = cast(y, out.dtype)
    return g * y * x ** where((x == 0) & (y == 0), 1, y - 1)  # x ** 0 is flat even at 0


@pow.gradient("y")
def _(g: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Tensor:
    has_log = x != 0 if out.dtype.kind == "c" else x > 0
    return g * only_where(has_log, out) * log(where(has_log, cast(x, out.dtype), 1))


@primitive
def square(x: Array) -> Array:
    """x * x.

    >>> wb.square([-3, 4])
    Tensor([ 9, 16], dtype=int64)
    """
    return x * x


@square.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return g * 2 * x


@adds_up
@composite
def squared_difference(x: Tensor, y: Tensor) -> Tensor:
    """(x - y) ** 2.

    >>> wb.squared_difference([1, 5], 2)
    Tensor([1, 9], dtype=int64)
    """
    return square(x - y)


@primitive
def sqrt(x: Array) -> Array:
    """The square root. Its slope at 0 is infinite, and below 0 it is NaN.

    >>> wb.sqrt([4.0, 9.0])
    Tensor([2., 3.], dtype=float64)
    """
    return backend(x).sqrt(x)


@sqrt.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return g / (2 * out)


@primitive
def rsqrt(x: Array) -> Array:
    """1 / sqrt(x).

    >>> wb.rsqrt([4.0, 16.0])
    Tensor([0.5 , 0.25], dtype=float64)
    """
    return 1 / backend(x).sqrt(x)


@rsqrt.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return -0.5 * g * out * square(out)


@primitive
def exp(x: Array) -> Array:
    """e to the power x, which is its own slope.

    >>> wb.exp([0.0, -np.inf])
    Tensor([1., 0.], dtype=float64)
    """
    return backend(x).exp(x)


@exp.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return g * out


@primitive
def log(x: Array) -> Array:
    """The natural logarithm: -inf at 0, and NaN below.

    >>> wb.log([1.0, 0.0])
    Tensor([  0., -inf], dtype=float64)
    """
    return backend(x).log(x)


@log.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return g / x


@primitive
def log1p(x: Array) -> Array:
    """log(1 + x), exact even where x is too small to change 1.

    >>> wb.log1p(1e-20)
    Tensor(1.e-20, dtype=float64)
    """
    return backend(x).log1p(x)


@log1p.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return g / (1 + x)


@primitive
def sin(x: Array) -> Array:
    """The sine of x radians.

    >>> wb.sin(np.pi / 2)
    Tensor(1., dtype=float64)
    """
    return backend(x).sin(x)


@sin.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return g * cos(x)


@primitive
def cos(x: Array) -> Array:
    """The cosine of x radians.

    >>> wb.cos(0.0)
    Tensor(1., dtype=float64)
    """
    return backend(x).cos(x)


@cos.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return -g * sin(x)


@composite
def real(x: Tensor) -> Tensor:
    """The real part.

    >>> wb.real(3 + 4j)
    Tensor(3., dtype=float64)
    """
    return cast(x, dtypes.real_part(x.dtype))


@composite
def imag(x: Tensor) -> Tensor:
    """The imaginary part, which is 0 for a real number.

    >>> wb.imag(3 + 4j)
    Tensor(4., dtype=float64)
    """
    return _imag(x) if x.dtype.kind == "c" else zeros_like(x)


@primitive
def _imag(x: Array) -> Array:
    return x.imag


@_imag.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return g * -1j
