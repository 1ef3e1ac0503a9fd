"""The product of two matrices."""

import math
from collections.abc import Sequence

import numpy as np

from workbench.backend import Array, on_gpu
from workbench.kernels.threads import shared_out, thread_count

# Threads are woken one after another, so n of them pay only from n * n times this many multiplications.
_SHARE = 2_000_000


def product(a: Array, b: Array) -> Array:
    """`a @ b`, shared among the same threads as all other work. A small or a thin one is left to BLAS."""
    if on_gpu(a):
        return a.dot(b)  # CuPy's @ can take longer to start than to run
    (rows, inner), columns = a.shape, b.shape[1]
    if rows * inner * columns < 1 << 18 or min(rows, columns) < 8 or a.dtype != b.dtype or a.dtype.char not in "fd":
        return a @ b
    out, longer = np.empty((rows, columns), a.dtype), max(rows, columns)
    count = max(1, min(thread_count(a), math.isqrt(rows * inner * columns // _SHARE), longer // 16))
    step = -(-longer // (16 * count)) * 16  # BLAS works on strips, and a ragged one is slower

    def work(starts: Sequence[int]) -> None:
        part = slice(starts[0], starts[-1] + step)
        if rows >= columns:
            np.matmul(a[part], b, out=out[part])
        else:
            np.matmul(a, b[:, part], out=out[:, part])

    shared_out(work, range(0, longer, step), like=max(a, b, out, key=np.size))
    return out
