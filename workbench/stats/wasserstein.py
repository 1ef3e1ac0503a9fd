"""How far one cloud of points must be moved to become another."""

from typing import Any

from workbench import ops
from workbench.core import Tensor, composite, dtypes, static_shape
from workbench.core.precision import adds_up
from workbench.core.shapes import best_known, check_rank, differ, whole
from workbench.ops.checks import below
from workbench.ops.sizes import count_cells, positions


@adds_up
@composite
def sliced_wasserstein(a: Tensor, b: Tensor, num_projections: int = 128, seed: Any = None) -> Tensor:
    """The earth mover's distance between samples a [n, d] and b [m, d], averaged over their shadows on random lines.

    On a line, the cheapest way to move one sample onto another keeps the points in order, so sorting finds it. This is
    the distance of order 1, and for vectors or a single column it is exact. n and m may differ, but neither may be 0.

    >>> float(wb.stats.sliced_wasserstein([0.0, 1.0], [4.0, 3.0]))
    3.0
    """
    for name, x in (("a", a), ("b", b)):
        check_rank(static_shape(x), name, 1, 2, "[points, features]")
        if 0 in static_shape(x):
            raise ValueError(f"{name} must hold at least one point and one feature, but its shape is {x.shape}")
    dtype = dtypes.floating(a.dtype, b.dtype)
    if dtype.kind != "f":
        raise TypeError(f"a and b must hold real numbers, not {dtype}")
    a, b = (ops.expand_dims(x, 1) if x.ndim == 1 else x for x in (a, b))
    if differ(static_shape(a)[1], static_shape(b)[1]):
        raise ValueError(f"a and b must have the same number of features, but they have {a.shape[1]} and {b.shape[1]}")

    whole(num_projections, "num_projections", 1)
    count = 1 if best_known(static_shape(a)[1], static_shape(b)[1]) == 1 else num_projections
    lines = ops.random_normal([count, count_cells(a, 1)], dtype=dtype, seed=seed)
    lines = lines if a.is_symbolic else lines.to(a.device)
    lines = lines / ops.sqrt(ops.reduce_sum(lines * lines, 1, keepdims=True))

    # Cut the mass, n * m in all, wherever a point of either sample ends. Each piece then moves from one point to one.
    n, m = ops.length(a), ops.length(b)
    ends = ops.sort(ops.concat([(positions(a, n) + 1) * m, (positions(b, m) + 1) * n]))
    masses = ops.cast((ends - ops.pad(ends[:-1], [(1, 0)])) / (n * m), dtype)
    sources = ops.gather(ops.sort(lines @ a.T), below((ends - 1) // m, n), axis=1)
    targets = ops.gather(ops.sort(lines @ b.T), below((ends - 1) // n, m), axis=1)
    return ops.reduce_mean(ops.reduce_sum(ops.where(masses > 0, ops.abs(sources - targets), 0) * masses, 1))
