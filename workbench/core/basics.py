"""The few primitives that the backward pass itself needs."""

from typing import Any

from workbench.backend import Array, backend
from workbench.core import dtypes
from workbench.core.bounds import moved
from workbench.core.forgetting import reads_only
from workbench.core.parameters import Fixed
from workbench.core.precision import adds_up
from workbench.core.primitive import primitive
from workbench.core.shapes import Shape, check_broadcasts_to, same_shape
from workbench.core.tensor import Tensor
from workbench.kernels.sums import sum_over


@primitive
def identity(x: Array) -> Array:
    """x itself, as a new tensor. In a graph it gives a node to attach control dependencies to.

    >>> wb.identity([1, 2])
    Tensor([1, 2], dtype=int64)
    """
    return x


@identity.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return g


@primitive
def stop_gradient(x: Fixed) -> Array:
    """x as a constant: the same value, through which no gradient flows.

    >>> float(wb.grad(lambda x: x * wb.stop_gradient(x))(3.0))
    3.0
    """
    return x


@primitive
def add(x: Array, y: Array) -> Array:
    """x + y, element by element.

    >>> wb.add([1, 2], 10)
    Tensor([11, 12], dtype=int64)
    """
    return x + y


@add.gradient()
def _(g: Tensor, out: Tensor, x: Tensor, y: Tensor) -> list[Tensor]:
    return [g, g]


reads_only("shapes", add)


@primitive(shape=same_shape, dtype=dtypes.chosen)
def cast(x: Array, dtype: Any) -> Array:
    """x in another dtype. A float becomes an integer by dropping its fraction, and a complex number its real part.

    >>> wb.cast([1.7, -1.7], "int32")
    Tensor([ 1, -1], dtype=int32)
    """
    dtype = dtypes.chosen(dtype=dtype)
    return (x.real if x.dtype.kind == "c" and dtype.kind not in "cb" else x).astype(dtype, copy=False)


@cast.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, dtype: Any) -> Tensor:
    return cast(g, x.dtype)


@primitive
def conj(x: Array) -> Array:
    """The complex conjugate. A real number is its own.

    >>> wb.conj(1 + 2j)
    Tensor(1.-2.j, dtype=complex128)
    """
    return x.conj() if x.dtype.kind == "c" else x


@conj.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return conj(g)


@primitive
def zeros_like(x: Fixed, dtype: Any = None) -> Array:
    """Zeros of x's shape, on its device, and of its dtype unless another is given.

    >>> wb.zeros_like([1, 2])
    Tensor([0, 0], dtype=int64)
    """
    return backend(x).zeros(x.shape, x.dtype if dtype is None else dtype)


@primitive
def ones_like(x: Fixed, dtype: Any = None) -> Array:
    """Ones of x's shape, on its device, and of its dtype unless another is given.

    >>> wb.ones_like([1, 2], "float32")
    Tensor([1., 1.], dtype=float32)
    """
    return backend(x).ones(x.shape, x.dtype if dtype is None else dtype)


def _sum_like_shape(x: Shape, like: Shape) -> Shape:
    check_broadcasts_to(like, x)
    return like


@adds_up
@primitive(shape=_sum_like_shape)
def sum_like(x: Array, like: Fixed) -> Array:
    """Undo broadcasting: sum x over the axes along which `like` would have to be stretched to reach x's shape.

    >>> wb.sum_like([[1, 2, 3], [4, 5, 6]], [[0], [0]])
    Tensor([[ 6],
            [15]], dtype=int64)
    """
    aligned = (1,) * (x.ndim - like.ndim) + like.shape
    stretched = tuple(axis for axis, size in enumerate(aligned) if size != x.shape[axis])
    return (sum_over(x, stretched, x.dtype) if stretched else x).reshape(like.shape)


@sum_like.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, like: Tensor) -> Tensor:
    return broadcast_like(g, x)


def _broadcast_like_shape(x: Shape, like: Shape) -> Shape:
    check_broadcasts_to(x, like)
    return like


@primitive(shape=_broadcast_like_shape)
def broadcast_like(x: Array, like: Fixed) -> Array:
    """x stretched to the shape of `like`. This and `sum_like` are each other's gradient.

    >>> wb.broadcast_like(7, [0, 0, 0])
    Tensor([7, 7, 7], dtype=int64)
    """
    return backend(x).broadcast_to(x, like.shape)


@broadcast_like.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, like: Tensor) -> Tensor:
    return sum_like(g, x)


@primitive(shape=same_shape)
def _to_device(x: Array, device: str) -> Array:
    return moved(x, device)


@_to_device.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, device: str) -> Tensor:
    return g if x.graph else g.to(x.device)
