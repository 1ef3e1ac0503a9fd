"""Periodic resampling: cells along one axis, the adjustable one, are dealt out along the others."""

import math

import numpy as np

from workbench.backend import Array, backend
from workbench.kernels.blocks import copy_runs, in_pieces


def source_index(source: tuple[int, ...], target: tuple[int, ...], adjustable: int, like: Array) -> Array:
    """For each cell of the target, the flat index of the source cell that it reads."""
    xp = backend(like)
    index = xp.zeros((1,) * len(target), "int64")
    for axis, steps in enumerate(_steps(source, target, adjustable, xp)):
        index = index + steps.reshape(-1, *[1] * (len(target) - 1 - axis))
    return index


def last_source_index(source: tuple[int, ...], target: tuple[int, ...], adjustable: int) -> int:
    """The highest flat index that is read. The axes add to it independently, so each gives its own highest."""
    return sum(int(steps.max()) for steps in _steps(source, target, adjustable, np))


def _steps(source: tuple[int, ...], target: tuple[int, ...], adjustable: int, xp: Array) -> list[Array]:
    """For each axis, what each position along it adds to the flat index."""
    strides = [math.prod(source[axis + 1 :]) for axis in range(len(source))]
    found, period = [], 1
    for axis, (old, new) in enumerate(zip(source, target, strict=True)):
        factor, position = -(-new // old), xp.arange(new)
        if axis == adjustable:
            found.append(position * strides[axis])
        else:
            phase = position % factor * period * target[adjustable]
            found.append(position // factor * strides[axis] + phase * strides[adjustable])
        period *= factor
    return found


def periodic_resample(x: Array, target: tuple[int, ...], adjustable: int) -> Array:
    xp = backend(x)
    others = [axis for axis in range(x.ndim) if axis != adjustable]
    if not math.prod(target):
        return xp.zeros(target, x.dtype)
    if x.size != math.prod(target) or any(target[axis] % x.shape[axis] for axis in others):
        return x.ravel()[source_index(x.shape, target, adjustable, x)]
    # Where sizes divide, it is a transpose: split the adjustable axis into a phase for each other axis, the last
    # axis's phase first, and move each phase behind its axis.
    run = target[adjustable]
    phases = [target[axis] // x.shape[axis] for axis in reversed(others)]
    split = xp.ascontiguousarray(x).reshape(*x.shape[:adjustable], *phases, run, *x.shape[adjustable + 1 :])
    order: list[int] = []
    for axis in range(x.ndim):
        order.append(axis if axis < adjustable else axis + len(others))
        if axis != adjustable:
            order.append(adjustable + len(others) - 1 - others.index(axis))
    moved = split.transpose(order)
    out = xp.empty(moved.shape, x.dtype)
    in_pieces(copy_runs, out, moved, blocks=1)
    return out.reshape(target)
