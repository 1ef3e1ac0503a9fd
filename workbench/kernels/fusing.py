"""An elementwise function run with no temporaries but a few scratch arrays: the CPU's answer to `cupy.fuse`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.backend import Array


class _Value(np.lib.mixins.NDArrayOperatorsMixin):
    """It stands for an array, and notes each ufunc that it meets."""

    def __init__(self, steps: list[Any]) -> None:
        self.steps, self.last_read, self.home = steps, -1, -1

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **_: Any) -> "_Value":
        for x in inputs:
            if isinstance(x, _Value):
                x.last_read = len(self.steps)
        self.steps.append((ufunc, inputs, result := _Value(self.steps)))
        return result


def fused(function: Callable[..., Sequence[Any]], count: int, targets: Sequence[int]) -> Callable[..., None]:
    """`run(*arrays)`, which calls the function on the first `count`, and writes its results into those at `targets`.

    A target may be one of the function's own inputs. All the arrays must have one shape and one dtype.
    """
    steps: list[Any] = []
    inputs = [_Value(steps) for _ in range(count)]
    results = function(*inputs)
    holder = dict(enumerate(inputs))  # for each array, scratch ones too, the value that it now holds
    for home, value in holder.items():
        value.home = home
    for value in results:
        value.last_read = len(steps)
    given, wanted = max(count, max(targets) + 1), {id(value): at for value, at in zip(results, targets, strict=True)}
    for now, (_, _, value) in enumerate(steps):
        choices = [wanted.get(id(value), given), *range(given, given + len(steps))]
        value.home = next(home for home in choices if home not in holder or holder[home].last_read <= now)
        holder[value.home] = value

    def run(*arrays: Array) -> None:
        homes = [*arrays, *(np.empty_like(arrays[0]) for _ in range(given, max(holder) + 1))]
        for ufunc, operands, value in steps:
            ufunc(*[homes[x.home] if isinstance(x, _Value) else x for x in operands], out=homes[value.home])
        for value, target in zip(results, targets, strict=True):
            if value.home != target:  # its target was still being read when it was made
                homes[target][...] = homes[value.home]

    return run
