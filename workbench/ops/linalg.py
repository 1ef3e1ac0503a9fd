"""Matrix products and linear systems. The last two axes are the matrix, and those before them broadcast."""

from workbench.backend import Array, backend, on_gpu
from workbench.core import Tensor, composite, dtypes, primitive, static_shape
from workbench.core.basics import sum_like
from workbench.core.forgetting import reads_only
from workbench.core.precision import adds_up
from workbench.core.shapes import Shape, best_known, broadcast_shape, check_rank, differ, surely_equal
from workbench.kernels.blocks import as_rows
from workbench.kernels.products import product
from workbench.ops.arrays import expand_dims, reshape_like, squeeze, transpose


@composite
def matrix_transpose(x: Tensor) -> Tensor:
    """x with its last two axes swapped.

    >>> wb.matrix_transpose(np.zeros((5, 2, 3))).shape
    (5, 3, 2)
    """
    check_rank(static_shape(x), "x", 2)
    return transpose(x, [*range(x.ndim - 2), -1, -2])


def _product_shape(a: Shape, b: Shape) -> Shape:
    check_rank(a, "a", 1)
    check_rank(b, "b", 1)
    inner = b[-2] if len(b) > 1 else b[0]
    if differ(a[-1], inner):
        raise ValueError(
            f"shapes {a} and {b} do not fit: a has {a[-1]} columns but b has {inner} rows. Is a transpose missing?"
        )
    return (*broadcast_shape(a[:-2], b[:-2]), *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


@adds_up
@primitive(shape=_product_shape)
def matmul(a: Array, b: Array) -> Array:
    """The matrix product `a @ b`. As in NumPy, a vector is a row on the left and a column on the right.

    >>> wb.matmul([[1, 2], [3, 4]], [1, 1])
    Tensor([3, 7], dtype=int64)
    """
    a, b = _for_blas(a), _for_blas(b)
    if a.ndim >= 2 and b.ndim == 2:  # one large product is faster than many small ones
        return product(as_rows(a), b).reshape(*a.shape[:-1], b.shape[1])
    return a @ b


def _for_blas(x: Array) -> Array:
    return x.copy() if 0 in x.strides else x  # it cannot read a broadcast view


def _as_matrices(g: Tensor, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    if b.ndim == 1:
        g, b = expand_dims(g, -1), expand_dims(b, -1)
    if a.ndim == 1:
        g, a = expand_dims(g, -2), expand_dims(a, -2)
    return g, a, b


def _summed_for(share: Tensor, matrix: Tensor, x: Tensor) -> Tensor:
    """The share summed over the batch axes that x was stretched along. `matrix` is x, as `_as_matrices` gave it."""
    fits = surely_equal(static_shape(share), static_shape(x))
    return share if fits else reshape_like(sum_like(share, matrix), x)


@matmul.gradient("a")
def _(g: Tensor, out: Tensor, a: Tensor, b: Tensor) -> Tensor:
    g, left, right = _as_matrices(g, a, b)
    return _summed_for(g @ (transpose(right) if right.ndim == 2 else matrix_transpose(right)), left, a)


@matmul.gradient("b")
def _(g: Tensor, out: Tensor, a: Tensor, b: Tensor) -> Tensor:
    g, left, right = _as_matrices(g, a, b)
    return _summed_for(_outer_products(left, g) if right.ndim == 2 else matrix_transpose(left) @ g, right, b)


reads_only("inputs", matmul)


@adds_up
@primitive(shape=lambda a, b: (a[-1], b[-1]))
def _outer_products(a: Array, b: Array) -> Array:
    """`a.mT @ b`, summed over the batch too. One product does both sums, and needs no room for a stack of matrices."""
    return product(as_rows(_for_blas(a)).T, as_rows(_for_blas(b)))


@_outer_products.gradient()
def _(g: Tensor, out: Tensor, a: Tensor, b: Tensor) -> list[Tensor]:
    return [b @ transpose(g), a @ g]


@composite
def solve(a: Tensor, b: Tensor) -> Tensor:
    """The x for which `a @ x` is b, for a square a. b is [..., n, k], or a vector [n]. A singular a is a ValueError.

    >>> wb.solve([[2.0, 0.0], [0.0, 4.0]], [2.0, 2.0])
    Tensor([1. , 0.5], dtype=float64)
    """
    return squeeze(_solve(a, expand_dims(b, -1)), -1) if b.shape is not None and b.ndim == 1 else _solve(a, b)


def _solution_shape(a: Shape, b: Shape) -> Shape:
    check_rank(a, "a", 2)
    check_rank(b, "b", 2)
    if differ(a[-1], a[-2]) or differ(a[-1], b[-2]):
        raise ValueError(f"a must be square, with as many rows as b, but their shapes are {a} and {b}")
    return (*broadcast_shape(a[:-2], b[:-2]), best_known(a[-1], a[-2], b[-2]), b[-1])


@primitive(shape=_solution_shape, dtype=dtypes.floating)
def _solve(a: Array, b: Array) -> Array:
    xp, dtype = backend(a), dtypes.floating(a.dtype, b.dtype)
    wide, batch = xp.result_type(dtype, "float32"), broadcast_shape(a.shape[:-2], b.shape[:-2])
    a, b = (xp.broadcast_to(x.astype(wide, copy=False), batch + x.shape[-2:]) for x in (a, b))
    x = xp.linalg.solve(a, b)
    if on_gpu(x) and xp.isfinite(a).all() & xp.isfinite(b).all() & ~xp.isfinite(x).all():  # CuPy does not check
        raise ValueError("Singular matrix")
    return x.astype(dtype, copy=False)


@_solve.gradient()
def _(g: Tensor, out: Tensor, a: Tensor, b: Tensor) -> list[Tensor]:
    db = _solve(matrix_transpose(a), g)
    return [sum_like(-db @ matrix_transpose(out), a), sum_like(db, b)]
