"""A strict stand-in for CuPy that computes with NumPy, so that the GPU path is tested where there is no GPU.

It offers only the names and arguments in names.json, which describe_cupy.py read from CuPy 14.0. It refuses what CuPy
refuses, and imitates what CuPy silently does differently. It says nothing about speed.
"""

import functools
import sys
from types import ModuleType, SimpleNamespace

import numpy as np
import scipy.special

from tests.gpu.stand_in import arrays, functions, fusion, raw
from tests.gpu.stand_in.arrays import NAMES, counts, ndarray
from tests.gpu.stand_in.ufuncs import ufunc

__all__ = ["counts", "install", "modules"]

_SOURCES = {
    "cupy": np,
    "cupy.fft": np.fft,
    "cupy.lib.stride_tricks": np.lib.stride_tricks,
    "cupy.linalg": np.linalg,
    "cupyx.scipy.special": scipy.special,
}
_EMPTY = ["cupy.lib", "cupy.cuda", "cupyx", "cupyx.scipy"]


class Device:
    id = 0
    mem_info = (8 << 30, 8 << 30)

    def synchronize(self):
        counts["waits"] += 1


def _module(name):
    module, source = ModuleType(name), _SOURCES[name]
    for item, description in NAMES[name].items():
        kind, *details = description.split()
        original = vars(source).get(item)
        if original is None or isinstance(original, ModuleType):
            continue
        if kind == "ufunc":
            original = ufunc(item, original, details)
        elif kind == "function":
            original = functions.on_device(item, original, details)
        elif not isinstance(original, type | float):
            continue
        setattr(module, item, original)
    return module


@functools.cache
def modules():
    """The stand-in's modules, by CuPy's names."""
    modules = {name: _module(name) for name in _SOURCES} | {name: ModuleType(name) for name in _EMPTY}
    for name, module in modules.items():
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(modules[parent], child, module)
    cupy = modules["cupy"]
    vars(cupy).update(
        __version__=f"{NAMES['version']}+stand.in",
        asnumpy=lambda a: a.get() if isinstance(a, ndarray) else np.asarray(a),
        fuse=fusion.fuse,
        ndarray=ndarray,
        newaxis=None,
        RawModule=raw.RawModule,
        ufunc=ufunc,
    )
    runtime = SimpleNamespace(getDeviceProperties=lambda device: {"name": b"NumPy stand-in"})
    vars(cupy.cuda).update(Device=Device, is_available=lambda: True, runtime=runtime)
    arrays.cupy = cupy
    return modules


def install():
    """Make `import cupy` give the stand-in."""
    sys.modules.update(modules())
