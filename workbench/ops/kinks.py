"""Functions with a corner or a step, where the gradient is a convention. Each docstring says which."""

from workbench.backend import Array, backend, on_gpu
from workbench.core import Tensor, composite, primitive
from workbench.core.basics import conj
from workbench.core.forgetting import reads_only
from workbench.ops.logic import only_where, where


@primitive
def maximum(x: Array, y: Array) -> Array:
    """The larger of x and y, element by element. On a tie, x gets the gradient.

    >>> wb.maximum([1, 5], 3)
    Tensor([3, 5], dtype=int64)
    """
    return backend(x).maximum(x, y)


@maximum.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return only_where(x >= y, g)


@maximum.gradient("y")
def _(g: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return only_where(~(x >= y), g)


@primitive
def minimum(x: Array, y: Array) -> Array:
    """The smaller of x and y, element by element. On a tie, x gets the gradient.

    >>> wb.minimum([1, 5], 3)
    Tensor([1, 3], dtype=int64)
    """
    return backend(x).minimum(x, y)


@minimum.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return only_where(x <= y, g)


@minimum.gradient("y")
def _(g: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return only_where(~(x <= y), g)


@composite
def clip_by_value(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """x held between low and high. At a bound x keeps the gradient; beyond it, the bound gets it.

    >>> wb.clip_by_value([-5, 0, 5], -1, 1)
    Tensor([-1,  0,  1], dtype=int64)
    """
    return maximum(minimum(x, high), low)


@primitive
def lower_bound(x: Array, bound: Array) -> Array:
    """`maximum(x, bound)`, with a gradient that lets x come back from below the bound.

    It passes where `x >= bound`, and wherever it is negative, as descent then raises x. That rule is not linear in the
    incoming gradient, so only reverse mode (`grad`, `vjp`) has a meaning for it.

    >>> float(wb.grad(lambda x: -wb.lower_bound(x, 0.0))(-5.0))
    -1.0
    """
    return backend(x).maximum(x, bound)


@lower_bound.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, bound: Tensor) -> Tensor:
    return only_where((x >= bound) | (g < 0), g)


@lower_bound.gradient("bound")
def _(g: Tensor, out: Tensor, x: Tensor, bound: Tensor) -> Tensor:
    return only_where(x < bound, g)


@primitive
def abs(x: Array) -> Array:
    """The magnitude, of a real or a complex number. Its slope at 0 is 0.

    >>> wb.abs([-3.0, 4.0])
    Tensor([3., 4.], dtype=float64)
    """
    return backend(x).abs(x)


@abs.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return g * (conj(x) / where(out == 0, 1, out) if x.dtype.kind == "c" else sign(x))


@primitive
def sign(x: Array) -> Array:
    """-1, 0 or 1, for a real number. Its slope is 0 everywhere.

    >>> wb.sign([-3.0, 0.0, 4.0])
    Tensor([-1.,  0.,  1.], dtype=float64)
    """
    if x.dtype.kind == "c":
        raise TypeError(f"x must be real, not {x.dtype}. The direction of a complex number is x / wb.abs(x)")
    signs = backend(x).sign(x)
    return backend(x).where(x == x, signs, x) if on_gpu(x) else signs  # CuPy's sign of NaN is 0


@sign.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> None:
    return None


@primitive
def floor(x: Array) -> Array:
    """The largest whole number that is not above x, in x's dtype. Its slope is 0 everywhere.

    >>> wb.floor([-1.5, 1.5])
    Tensor([-2.,  1.], dtype=float64)
    """
    return x if x.dtype.kind in "biu" else backend(x).floor(x)


@floor.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> None:
    return None


@primitive
def relu(x: Array) -> Array:
    """x where it is positive, and 0 elsewhere. Its slope at 0 is 0.

    >>> wb.relu([-1.0, 2.0])
    Tensor([0., 2.], dtype=float64)
    """
    return backend(x).maximum(x, 0)


@relu.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return only_where(out > 0, g)


reads_only("out", relu)


@primitive
def relu6(x: Array) -> Array:
    """x held between 0 and 6. Its slope is 0 at both corners.

    >>> wb.relu6([-1.0, 2.0, 7.0])
    Tensor([0., 2., 6.], dtype=float64)
    """
    return x.clip(0, 6)


@relu6.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return only_where((x > 0) & (x < 6), g)


@composite
def leaky_relu(x: Tensor, alpha: Array = 0.2) -> Tensor:
    """x where it is positive, and alpha * x elsewhere. Its slope at 0 is alpha.

    >>> wb.leaky_relu([-1.0, 2.0])
    Tensor([-0.2,  2. ], dtype=float64)
    """
    return where(x > 0, x, alpha * x)
