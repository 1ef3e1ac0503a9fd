"""Ops that add up many cells do so in a wider dtype, and round once at the end.

A float16 sum of ones stalls at 2,048, and a uint8 one wraps around at 256. Neither gives any sign of it.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from workbench.backend import Array
from workbench.core.computing import Computation
from workbench.core.dtypes import DType, promoted, summed
from workbench.core.parameters import Parameters, Role
from workbench.core.primitive import Op, Primitive, primitive
from workbench.core.tensor import Tensor
from workbench.core.trees import map_leaves

AnyOp = TypeVar("AnyOp", bound=Op[Any])


def widened(dtype: DType) -> DType:
    """The dtype in which to add up values of this one."""
    if dtype.char == "e":
        return np.dtype("float32")
    return np.dtype("int64") if dtype.kind in "iu" and dtype.itemsize < 8 else dtype


def adds_up(op: AnyOp) -> AnyOp:
    """Decorate an op so that its inputs reach it in one dtype, which is wide. Its results keep their usual dtype."""
    if isinstance(op, Primitive):
        op.computation.function = _on_wide_arrays(op.computation)
    else:
        op.function = _on_wide_tensors(op.function, op.parameters)
    return op


def _on_wide_arrays(computation: Computation) -> Callable[..., Array]:
    function, parameters = computation.function, computation.parameters

    def wide_function(*arrays: Array, **settings: Any) -> Array:
        dtype = arrays[0].dtype
        if dtype.char in "fd" and all(x.dtype is dtype for x in arrays):  # the usual case
            return function(*arrays, **settings)
        places = [k for k, _ in parameters.differentiable_places(len(arrays))]
        dtype = promoted(*[arrays[k].dtype for k in places])
        wide = (
            dtype if dtype.kind in "iu" and computation.dtype_rule is summed else widened(dtype)
        )  # NumPy widens those
        result = function(*[x.astype(wide, copy=False) if k in places else x for k, x in enumerate(arrays)], **settings)
        return result if wide == dtype else _narrowed(result, computation.dtype(arrays, settings))

    return wide_function


def _on_wide_tensors(function: Callable[..., Any], parameters: Parameters) -> Callable[..., Any]:
    names = [name for name, role in parameters.inputs if role is Role.VALUES]

    @functools.wraps(function)
    def wide_function(**arguments: Any) -> Any:
        given = {name: arguments[name] for name in names if arguments[name] is not None}
        wide = widened(dtype := promoted(*[t.dtype for t in given.values()]))
        result = function(**arguments | {name: t.astype(wide) for name, t in given.items() if t.dtype != wide})
        return result if wide == dtype else map_leaves(lambda t: _narrow(t, dtype) if t.dtype == wide else t, result)

    return wide_function


@np.errstate(all="ignore")
def _narrowed(x: Array, dtype: DType) -> Array:
    narrow = x.astype(dtype, copy=False)
    if dtype.kind in "iu" and x.dtype != dtype and (wrong := narrow != x).any():
        raise ValueError(
            f"the result holds {int(x.ravel()[int(wrong.argmax())])}, which would overflow {dtype} and wrap around. "
            'Use wb.cast on an input first, to "float32" or "int64"'
        )
    return narrow


@primitive(shape=lambda x, dtype: x, dtype=lambda _, dtype: dtype)
def _narrow(x: Array, dtype: DType) -> Array:
    return _narrowed(x, dtype)


@_narrow.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, dtype: DType) -> Tensor:
    return g


narrow = _narrow  # back from a wide dtype, for an op that `adds_up` cannot wrap
