"""An optimizer's rule, run over a large array without a trip to main memory for each of its operations."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.backend import Array, backend
from workbench.kernels.blocks import block_bytes, in_pieces
from workbench.kernels.fusing import fused

Rule = Callable[..., tuple[Array, ...]]  # rule(xp, x, g, *slots, *numbers) gives the new (x, *slots)


def update(
    rule: Rule,
    x: Array,
    g: Array,
    slots: Sequence[Array],
    numbers: Sequence[float],
    reuse: bool,
    divisors: Sequence[bool],
    elementwise: bool = True,
) -> list[Array]:
    """The new x and slots. With `reuse` the old slots may be overwritten; x never is.

    `divisors` says which slots the rule divides by. A rule that is not `elementwise` is given the arrays whole.
    """
    xp = backend(x)
    if x.dtype == np.float16:  # epsilon, and the square of a small gradient, are 0 as halves
        x, g, *slots = (array.astype("float32") for array in (x, g, *slots))
        x, *slots = update(rule, x, g, slots, numbers, True, divisors, elementwise)
        return [x.astype("float16"), *map(_as_half, slots, divisors)]
    if xp is not np and elementwise:
        return list(_fused(rule, xp)(x, g, *slots, *map(x.dtype.type, numbers)))
    if x.nbytes <= block_bytes(x) // 4 or not elementwise:
        return [xp.asarray(array) for array in rule(xp, x, g, *slots, *numbers)]
    new, slots = np.empty(x.size, x.dtype), [slot.ravel() if reuse else slot.flatten() for slot in slots]
    count = 2 + len(slots)
    step = fused(lambda *arrays: rule(np, *arrays, *numbers), count, targets=[count, *range(2, count)])
    in_pieces(step, x.ravel(), g.ravel(), *slots, new, blocks=1)
    return [result.reshape(x.shape) for result in (new, *slots)]


@functools.cache
def _fused(rule: Rule, cupy: Any) -> Rule:
    """The whole rule as one GPU kernel."""
    kernel: Rule = cupy.fuse(kernel_name=rule.__name__.strip("_"))(lambda *arguments: rule(cupy, *arguments))
    return kernel


def _as_half(slot: Array, is_divisor: bool) -> Array:
    """No slot may round to infinity, nor a divisor to 0."""
    xp, half = backend(slot), np.finfo("float16")
    least = float(half.smallest_subnormal) if is_divisor else 0.0
    return xp.asarray(xp.sign(slot) * xp.abs(slot).clip(least, float(half.max)), "float16")
