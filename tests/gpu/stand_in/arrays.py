"""The device array. It holds a NumPy array but is none, so nothing reads it without being counted."""

import json
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np

NAMES = json.loads(Path(__file__).with_name("names.json").read_text(encoding="utf-8"))

# "waits": the host waited for the device. "uploads": an array was copied to it. "kernels": work was queued on it.
counts = Counter()
cupy = None  # the installed module


def to_device(value):
    """NumPy's result as CuPy would give it. Even a single number stays on the device."""
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind not in "biufc" or value.dtype.char in "gG":
            raise ValueError(f"Unsupported dtype {value.dtype}")
        array = object.__new__(ndarray)
        array._host = np.asarray(value)
        return array
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(to_device, value))
    return value


def to_host(value):
    if isinstance(value, ndarray):
        return value._host
    return type(value)(map(to_host, value)) if type(value) in (list, tuple) else value


def _wrapped_key(shape, key):
    """A key for NumPy, in which arrays of indices wrap around instead of being checked, and whether it holds any."""
    parts = []
    for part in key if isinstance(key, tuple) else (key,):
        if not (part is None or part is ... or isinstance(part, slice | int | np.integer)):
            counts["uploads"] += not isinstance(part, ndarray)
            part = np.asarray(to_host(part), int if isinstance(part, list) and not part else None)
            counts["waits"] += part.dtype == bool  # the host must learn how many are true
        parts.append(part)
    widths = [0 if p is None or p is ... else p.ndim if getattr(p, "dtype", None) == np.bool_ else 1 for p in parts]
    axis = 0
    for k, (part, width) in enumerate(zip(parts, widths, strict=True)):
        if isinstance(part, np.ndarray) and part.dtype.kind in "iu" and axis < len(shape) and shape[axis]:
            parts[k] = np.asarray(part.astype("int64") % shape[axis])
        axis += len(shape) - sum(widths) if part is ... else width
    return tuple(parts), any(isinstance(part, np.ndarray) for part in parts)


def places(array, key):
    """The flat position of each cell that a key picks."""
    return np.arange(array.size).reshape(array.shape)[_wrapped_key(array.shape, key)[0]]


class ndarray:
    __slots__ = ("__weakref__", "_host")
    __array_priority__ = 100
    __hash__ = None

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    @property
    def __cuda_array_interface__(self):
        return {"shape": self.shape, "typestr": self.dtype.str, "version": 3}  # but no address to read from

    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        if not hasattr(cupy, ufunc.__name__):
            return NotImplemented
        if "out" in kwargs:
            (kwargs["out"],) = kwargs["out"]
        return getattr(getattr(cupy, ufunc.__name__), method)(*inputs, **kwargs)

    def __array_function__(self, function, types, args, kwargs):
        module = cupy
        for name in function.__module__.split(".")[1:]:
            module = getattr(module, name, None)
        ours = getattr(module, function.__name__, None)
        return NotImplemented if ours is None else ours(*args, **kwargs)

    @property
    def flags(self):
        flags = self._host.flags
        return SimpleNamespace(c_contiguous=flags.c_contiguous, f_contiguous=flags.f_contiguous, owndata=flags.owndata)

    @property
    def data(self):
        return SimpleNamespace(ptr=self._host.ctypes.data)

    def get(self):
        counts["waits"] += 1
        return self._host.copy()

    def __len__(self):
        return len(self._host)

    def __iter__(self):
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key):
        key, picks = _wrapped_key(self.shape, key)
        counts["kernels"] += picks
        if picks:
            return to_device(np.asarray(self._host[key], order="C"))
        return to_device(self._host[key if ... in key else (*key, ...)])  # even one cell is a view

    def __setitem__(self, key, value):
        counts["kernels"] += 1
        wrapped, picks = _wrapped_key(self.shape, key)
        if not picks and not isinstance(value, ndarray) and np.ndim(value):
            raise ValueError("non-scalar numpy.ndarray cannot be used for fill")
        with np.errstate(all="ignore"):
            if not picks:
                self._host[wrapped] = to_host(value)
                return
            targets = np.arange(self.size).reshape(self.shape)[wrapped]
            values = np.broadcast_to(np.asarray(to_host(value)).astype(self.dtype), targets.shape)
        order = np.random.default_rng(0).permutation(targets.size)  # of several writes to a cell, any may win
        self._host.flat[targets.ravel()[order]] = values.ravel()[order]

    def __reduce__(self):
        return to_device, (self.get(),)


def _operator(name, reflected=False):
    def apply(self, other):
        if getattr(other, "__array_ufunc__", True) is None:
            return NotImplemented
        return getattr(cupy, name)(*((other, self) if reflected else (self, other)))

    return apply


def _read(name):
    return lambda self, *args: getattr(self.get(), name)(*args)


_BINARY = {
    "add": "add", "sub": "subtract", "mul": "multiply", "truediv": "true_divide", "floordiv": "floor_divide",
    "mod": "remainder", "pow": "power", "and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor",
    "lshift": "left_shift", "rshift": "right_shift", "matmul": "matmul", "divmod": "divmod",
}  # fmt: skip
_COMPARISONS = {
    "lt": "less", "le": "less_equal", "eq": "equal", "ne": "not_equal", "gt": "greater", "ge": "greater_equal",
}  # fmt: skip
for short, name in (_BINARY | _COMPARISONS).items():
    setattr(ndarray, f"__{short}__", _operator(name))
    if f"__r{short}__" in NAMES["special methods"]:
        setattr(ndarray, f"__r{short}__", _operator(name, reflected=True))
    if f"__i{short}__" in NAMES["special methods"]:
        setattr(ndarray, f"__i{short}__", lambda self, other, name=name: getattr(cupy, name)(self, other, out=self))
for short, name in {"neg": "negative", "pos": "positive", "abs": "absolute", "invert": "invert"}.items():
    setattr(ndarray, f"__{short}__", lambda self, name=name: getattr(cupy, name)(self))
for short in ["bool", "int", "float", "complex", "repr", "str", "format"]:
    setattr(ndarray, f"__{short}__", _read(f"__{short}__"))
for name in ["item", "tolist", "tobytes"]:
    setattr(ndarray, name, _read(name))
for name in ["shape", "dtype", "ndim", "size", "strides", "itemsize", "nbytes"]:
    setattr(ndarray, name, property(lambda self, name=name: getattr(self._host, name)))
for name in ["T", "mT", "real", "imag"]:
    setattr(ndarray, name, property(lambda self, name=name: to_device(getattr(self._host, name))))
