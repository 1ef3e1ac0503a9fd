"""How an op's inputs become tensors of one device."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.backend import Array, choose_device, constant, device_of, on_gpu
from workbench.core.bounds import moved
from workbench.core.errors import describe, require_memory
from workbench.core.parameters import Input, Parameters, Role
from workbench.core.protocols import Operand
from workbench.core.settings import frozen
from workbench.core.tensor import NO_TAPE, Tensor, next_serial, wrap
from workbench.core.trees import leaves

_VALUES, _FIXED = Role.VALUES, Role.FIXED  # reading an enum's member is slow enough to show in a chain of tiny ops
_PYTHON = (float, int, list, tuple, bool, complex, range)
_WEAK_SCALAR = {"b": False, "i": 0, "u": 0, "f": 0.0, "c": 0j}


class Borrowed(Tensor):
    """A tensor around the user's own array, which they may yet write to. It is copied only if something keeps it."""

    __slots__ = ("_copy",)

    def __init__(self, array: Array) -> None:
        self._array, self._node, self._tapes, self._serial = array, None, NO_TAPE, next_serial()
        self._copy: Tensor | None = None

    def _kept(self) -> Tensor:
        if self._copy is None:
            require_memory(self.shape, self.dtype, "a copy of the input", self.device)
            self._copy = wrap(self._array.copy())
        return self._copy


def own(t: Tensor) -> Tensor:
    """The tensor in a form that the user cannot change by writing to an array of theirs."""
    return t._kept() if type(t) is Borrowed else t


def convert(
    values: Sequence[Any], parameters: Parameters, settings: dict[str, Any]
) -> tuple[Sequence[Tensor], dict[str, Any]]:
    """A primitive's arguments, as it computes with them and records them."""
    if settings:
        settings = {name: frozen(value) for name, value in settings.items()}
    if parameters.all_differentiable and (inputs := _already_converted(values)):
        return inputs, settings
    return to_tensors(values, parameters.inputs_for(len(values))), settings


def _already_converted(values: Sequence[Any]) -> Sequence[Tensor] | None:
    """The values, if all are tensors on one device, as in most calls. A float may follow one, as in `t * 0.5`."""
    array = None
    for x in values:
        if type(x) is Tensor and (array is None or type(x._array) is type(array)):
            array = x._array
        elif type(x) is float and array is not None and len(values) == 2:
            return values[0], wrap(constant(_adapted(x, array.dtype, ""), device_of(array)))
        else:
            return None
    return values


def as_tensors(*values: Any, name: str = "an input", beside: Sequence[Tensor] = ()) -> list[Tensor]:
    """Tensors for values that will be computed with together, and on the device of the tensors `beside` them."""
    inputs = [Input(name)] * len(values) + [Input(name, Role.FIXED)] * len(beside)
    return to_tensors([*values, *beside], inputs)[: len(values)]


def to_tensors(values: Sequence[Any], inputs: Sequence[Input], device: str | None = None) -> list[Tensor]:
    """Each value as a tensor, checked against its role, and all on one device."""
    tensors, plain = list(values), []
    dtype = None  # of the arrays that Python numbers adapt to
    for k, value in enumerate(values):
        role = inputs[k].role
        if type(value) is not float and not isinstance(value, Tensor):
            value = _unwrapped(value)
        if isinstance(value, Tensor):
            if device != "gpu" and value._array is not None:
                device = "cpu" if isinstance(value._array, np.ndarray) else "gpu"
        elif type(value) in _PYTHON and role is _VALUES:
            plain.append(k)
            continue
        else:
            value = _from_array(value, *inputs[k])
        if role is _VALUES:
            found = value.dtype
            dtype = found if dtype is None or dtype is found else np.result_type(dtype, found)
        elif role is not _FIXED:
            _check_role(value, *inputs[k])
        tensors[k] = value
    for k in plain:
        tensors[k] = wrap(_adapted(tensors[k], dtype, inputs[k].name))
    if tensors and (device or choose_device()) == "gpu":
        return [t if t.graph or t.device == "gpu" else _to_gpu(t) for t in tensors]
    return tensors


def _unwrapped(value: Any) -> Any:
    """A tensor for what is one in all but name, such as a list of tensors; anything else as it is."""
    if isinstance(value, list | tuple):
        holds_tensors = any(isinstance(leaf, Operand) or _has_mask(leaf) or on_gpu(leaf) for leaf in leaves(value))
        return Tensor._stack(value) if holds_tensors else value  # type: ignore[arg-type, misc]
    if isinstance(value, Operand):
        return value.to_dense()  # type: ignore[attr-defined]
    return Borrowed(value) if on_gpu(value) else value


def _to_gpu(t: Tensor) -> Tensor:
    return t.to("gpu") if t._tapes or t._is_variable else wrap(moved(t._array, "gpu"))


def _from_array(value: Any, name: str, role: Role) -> Tensor:
    array = _as_array(value, name)
    if not array.size and type(value) in _PYTHON and role is not _FIXED:  # NumPy takes [] for floats
        array = array.astype("int64" if role is Role.INDICES else "bool")
    return wrap(array) if type(value) in _PYTHON else Borrowed(array)


def _has_mask(value: Any) -> bool:
    return type(value) is not np.ndarray and isinstance(value, np.ndarray) and np.ma.is_masked(value)


def _as_array(value: Any, name: str) -> Array:
    if _has_mask(value):
        raise TypeError(
            f"{name} is a masked array, and a tensor has no mask, so the hidden cells would count. Give them a value "
            "with .filled(0), or leave them out with .compressed()"
        )
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} is ragged: its rows must all be the same length") from None
    if array.dtype.kind not in "biufcSU":
        raise TypeError(f"{name} must be a tensor, an array, a list or a number, not {describe(value)}")
    return array


def _adapted(value: Any, dtype: Any, name: str) -> Array:
    """A Python number or list in the dtype of the arrays beside it, if that is of a kind that can hold it."""
    if type(value) in (float, int) and dtype is not None and dtype.kind == "f" and -6e4 < value < 6e4:
        return np.array(value, dtype)
    array = _as_array(value, name)
    if dtype is None or dtype.kind not in _WEAK_SCALAR or array.dtype.kind not in _WEAK_SCALAR:
        return array
    with np.errstate(all="ignore"):
        adapted = array.astype(np.result_type(dtype, _WEAK_SCALAR[array.dtype.kind]))
    return array if adapted.dtype.kind in "iu" and (adapted != array).any() else adapted  # 300 is no uint8


def _check_role(t: Tensor, name: str, role: Role) -> None:
    if t.dtype.kind not in ("iu" if role is Role.INDICES else "b"):
        fix = f'wb.cast({name}, "int64")' if role is Role.INDICES else f"a comparison, such as {name} != 0"
        raise TypeError(f"{name} must hold {role.value}, not {t.dtype}. Use {fix}")
