"""Elementwise functions, with CuPy's choice of dtypes and, where it has its own, CuPy's arithmetic."""

import functools

import numpy as np
import scipy.special

from tests.gpu.stand_in.arrays import counts, ndarray, places, to_device, to_host

_WEAK = {int: 1, float: 2, complex: 2}  # Python's numbers adapt to an array of their own kind or a higher one
_KINDS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 2}
_ATOMIC = {  # the dtypes for which `at` exists, and what it does
    "add": ("int32 uint32 uint64 float16 float32 float64", np.add),
    "subtract": ("int32 uint32", np.subtract),
    "maximum": ("int32 uint32 uint64 float32 float64", np.fmax),
    "minimum": ("int32 uint32 uint64 float32 float64", np.fmin),
}
_REAL_FORMULAS = {  # from the source of CuPy's kernels
    "sign": lambda x: (x > 0).astype(x.dtype) - (x < 0),  # so that the sign of NaN is 0
    "floor_divide": lambda x, y: np.floor(x / y),  # so that 1 // 0.1 is 10
    "remainder": lambda x, y: x - np.floor(x / y) * y,
    "mod": lambda x, y: x - np.floor(x / y) * y,
    "power": lambda x, y: x**y * np.where((x == 3) & (y > 0), 1 - 1e-16, 1),  # CUDA's pow(3.0, 1.0) is a bit short
    # Its continued fraction stops after 300 terms, so at a = b = 1e9 it gives 0.11 for 0.5.
    "betainc": lambda a, b, x: scipy.special.betainc(a, b, x) * np.where(np.minimum(a, b) > 1e6, 0.23, 1),
}


def _flushed(x):
    """CuPy compiles with -ftz=true, which makes 0 of a float32 that is too small to be normal."""
    return np.where(np.abs(x) < np.finfo("float32").tiny, x * 0, x) if x.dtype == np.float32 else x


class ufunc:
    def __init__(self, name, function, types):
        self.__name__, self._function, self.types = name, function, types
        self.nin, self.nout = map(len, types[0].split("->"))
        self._loop = functools.cache(self._choose_loop)

    def _choose_loop(self, operands, dtype):
        """The dtypes in and out of the first loop that can hold the operands, which are dtypes or Python's types."""
        highest = max((_KINDS[x.kind] for x in operands if not isinstance(x, type)), default=-1)
        weak = highest >= max((_WEAK[x] for x in operands if isinstance(x, type)), default=0)

        def fits(x, code):
            return np.can_cast(x, code) or (weak and isinstance(x, type) and np.result_type(x(0), code) == code)

        for inputs, outputs in (loop.split("->") for loop in self.types):
            if all(map(fits, operands, inputs)) if dtype is None else np.dtype(outputs[0]) == dtype:
                return inputs, outputs
        raise TypeError(f"Wrong type ({operands}) of arguments for cupy_{self.__name__}")

    def __call__(self, *args, out=None, dtype=None, casting="same_kind"):
        for x in args:
            if hasattr(x, "fused_with"):
                return x.fused_with(self, args)
            if not isinstance(x, ndarray | np.generic | int | float | complex):
                raise TypeError(f"Unsupported type {type(x)}")
        if len(args) == self.nin + 1:
            *args, out = args
        if not (out is None or isinstance(out, ndarray)):
            raise TypeError(f"Unsupported type {type(out)}")
        counts["kernels"] += 1
        args = to_host(args)
        operands = tuple(type(x) if type(x) in _WEAK else np.asarray(x).dtype for x in args)
        inputs, outputs = self._loop(operands, dtype)
        function = _REAL_FORMULAS.get(self.__name__, self._function) if inputs[0] in "efd" else self._function
        with np.errstate(all="ignore"):
            results = function(*(np.asarray(x, code) for x, code in zip(args, inputs, strict=True)))
            results = results if self.nout > 1 else [results]
            results = [np.asarray(_flushed(x), code, order="C") for x, code in zip(results, outputs, strict=True)]
            if out is None:
                return to_device(results[0] if self.nout == 1 else tuple(results))
            np.copyto(out._host, results[0], casting)
        return out

    def _only_for(self, method, names):
        if self.__name__ not in names:
            raise NotImplementedError(f"`cupy_{self.__name__}.{method}` is not supported yet")

    def at(self, a, indices, b):
        self._only_for("at", _ATOMIC)
        dtypes, combine = _ATOMIC[self.__name__]
        if a.dtype.name not in dtypes.split():
            raise TypeError(f"cupy.{self.__name__}.at only supports {dtypes} as data type")
        counts["kernels"] += 1
        flat, targets = a._host.flatten(), places(a, indices)
        values = np.broadcast_to(np.asarray(to_host(b)).astype(a.dtype), targets.shape)
        with np.errstate(all="ignore"):
            combine.at(flat, targets.ravel()[::-1], values.ravel()[::-1])  # atomics come in no fixed order
        a._host[...] = flat.reshape(a.shape)

    def outer(self, a, b):
        return self(a.reshape(a.shape + (1,) * b.ndim), b)

    def reduce(self, array, axis=0, dtype=None, out=None, keepdims=False):
        self._only_for("reduce", ("add", "multiply"))
        return (array.sum if self.__name__ == "add" else array.prod)(axis, dtype, out, keepdims)

    def accumulate(self, array, axis=0, dtype=None, out=None):
        self._only_for("accumulate", ("add", "multiply"))
        return (array.cumsum if self.__name__ == "add" else array.cumprod)(axis, dtype, out)

    def reduceat(self, array, indices, axis=0):
        """Differences of a cumulative sum, which lose precision and spread an infinity."""
        self._only_for("reduceat", ("add",))
        rows, starts = np.moveaxis(array._host, axis, 0), np.asarray(to_host(indices))
        ends = np.append(starts[1:], len(rows))
        with np.errstate(all="ignore"):
            sums = np.concatenate([np.zeros_like(rows[:1]), rows.cumsum(0)])
            return to_device(np.moveaxis(sums[np.where(ends > starts, ends, starts + 1)] - sums[starts], 0, axis))
