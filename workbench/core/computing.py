"""Running a primitive's function on arrays, with a guard on each side, and its shape and dtype without running it."""

import contextvars
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from workbench.backend import Array, choose_device, on_gpu, overlap
from workbench.core.conversion import Borrowed
from workbench.core.dtypes import DType, promoted
from workbench.core.errors import require_memory
from workbench.core.parameters import Parameters, Role
from workbench.core.shapes import UNKNOWN, UNRANKED, RankUnknownError, Shape, broadcast_shape, fully_known, same_shape
from workbench.core.tensor import Tensor, static_shape
from workbench.kernels.blocks import cellwise

_LARGE = 10_000_000  # cells; anything smaller is sure to fit in memory
_WORTH_SHARING = 1 << 19  # cells; among the CPU's cores


# inf and NaN are results, not faults, so NumPy's warnings are off. It keeps that setting in a context variable.
_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")


class Computation:
    def __init__(
        self,
        function: Callable[..., Array],
        parameters: Parameters,
        shape_rule: Callable[..., Shape],
        dtype_rule: Callable[..., DType] | None,
        ours: bool,
    ) -> None:
        names = [name for name, _ in parameters.inputs]
        if names != parameters.names[: len(names)]:
            raise TypeError(f"{function.__name__} must take its arrays first and its settings after them")
        # Entering a ready context is far quicker than `np.errstate`, but hides the caller's own from the function.
        self_contained = ours and bool(names)  # an op with no inputs must see the default device
        self.function = function if self_contained else np.errstate(all="ignore")(function)
        self._context = _QUIET.copy if self_contained else contextvars.copy_context
        reads_values = any(role is not Role.FIXED for _, role in parameters.inputs)
        self._is_cellwise = ours and reads_values and shape_rule is broadcast_shape
        # A training loop repeats its calls, and a shape rule can cost more than its op. So those that fit are noted.
        self._fitting: set[Any] | None = set() if self_contained and shape_rule is not same_shape else None
        self.parameters, self.shape_rule, self.dtype_rule = parameters, shape_rule, dtype_rule

    def run(self, inputs: Sequence[Tensor], settings: dict[str, Any]) -> Array:
        arrays, most_cells, borrowed = [], 1, []
        for x in inputs:
            arrays.append(array := x._array)
            most_cells *= array.size
            if type(x) is Borrowed:
                borrowed.append(array)
        # NumPy checks an elementwise op's shapes itself, so a small one meets its rule only to explain an error.
        if self.shape_rule is not broadcast_shape or most_cells > _LARGE:
            self._check_fits(inputs, settings)
        try:
            shared = most_cells >= _WORTH_SHARING and self._is_cellwise
            function = partial(cellwise, self.function) if shared else self.function
            result = self._context().run(function, *arrays, **settings)
        except ValueError:
            self.shape(inputs, settings)
            raise
        if type(result) is not np.ndarray and not on_gpu(result):
            if result is None or isinstance(result, Tensor | tuple):
                raise TypeError(f"a primitive takes arrays and must return one array, not {type(result).__name__}")
            result = np.asarray(result)
        for array in borrowed:
            if overlap(result, array):
                return result.copy()  # a view would change when the user's array does
        return result

    def _check_fits(self, inputs: Sequence[Tensor], settings: dict[str, Any]) -> None:
        fitting = self._fitting
        if fitting is not None and (call := (*[x._array.shape for x in inputs], repr(settings))) in fitting:
            return  # by its repr, since 2.0 equals 2 and is no size
        shape = self.shape(inputs, settings)
        if fully_known(shape) and math.prod(shape) > _LARGE:
            require_memory(shape, self.dtype(inputs, settings), device=inputs[0].device if inputs else choose_device())
        elif fitting is not None:
            if len(fitting) > 200:
                fitting.clear()
            fitting.add(call)

    def shape(self, inputs: Sequence[Tensor], settings: dict[str, Any]) -> Shape:
        try:
            shape = self.shape_rule(*map(static_shape, inputs), **settings)
        except RankUnknownError:
            return UNRANKED  # type: ignore[no-any-return]
        return shape if shape is UNRANKED else tuple(UNKNOWN if size is None else size for size in shape)

    def dtype(self, inputs: Sequence[Tensor], settings: dict[str, Any]) -> DType:
        if self.dtype_rule is None and self.shape_rule is broadcast_shape:  # one cell shows what NumPy does
            cells = [np.ones(1, x.dtype) for x in inputs]
            return np.asarray(self._context().run(self.function, *cells, **settings)).dtype
        return (self.dtype_rule or promoted)(*[x.dtype for x in self.parameters.differentiable(inputs)], **settings)
