"""NumPy or CuPy: which library owns an array, and how arrays move between devices."""

import importlib
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Annotated, Any, TypeAlias

import numpy as np

Array: TypeAlias = Annotated[Any, "a NumPy or a CuPy array"]

_INSTALL = 'with `pip install ".[gpu]"` (".[gpu-cuda13]" for CUDA 13) or from environment-gpu.yml'
_NO_CUPY = f"CuPy is not installed. Install CuPy {_INSTALL}, then run `workbench doctor`."
_default: ContextVar[str | None] = ContextVar("device", default=None)


def backend(*arrays: Array) -> Any:
    """The module that computes on these arrays: `cupy` if any of them is on the GPU, otherwise `numpy`."""
    for array in arrays:
        if type(array) is not np.ndarray and on_gpu(array):
            return sys.modules["cupy"]
    return np


def on_gpu(array: object) -> bool:
    """Whether this is a CuPy array. Nobody can hold one before CuPy is imported, so this never imports it."""
    return isinstance(array, getattr(sys.modules.get("cupy"), "ndarray", ()))


def device_of(array: Array) -> str:
    return "cpu" if isinstance(array, np.ndarray) else "gpu"


def overlap(a: Array, b: Array) -> bool:
    """Whether writing to one array might change the other."""
    return device_of(a) == device_of(b) and bool(backend(a).may_share_memory(a, b))


@cache
def gpu_problem() -> str | None:
    """Why no GPU can be used, or None if one can."""
    try:
        cupy = importlib.import_module("cupy")
    except ModuleNotFoundError:
        return _NO_CUPY
    except Exception as error:  # conda's build raises TypeError outside its activated environment
        return f"CuPy is installed but fails to import ({error}). Activate its environment, or install it again."
    if not cupy.cuda.is_available():
        return "CuPy is installed but finds no CUDA device. It needs an NVIDIA GPU and its driver; try `nvidia-smi`."
    try:  # CuPy finds a device even without the kernel compiler and cuBLAS, which it loads only when it needs them
        ones = cupy.ones((2, 2), "float32")
        (ones @ ones + 1).get()
    except Exception as error:
        reason = " ".join(str(error).split())[:200]
        return f"CuPy finds a GPU but cannot compute on it ({reason}). Install CUDA's libraries {_INSTALL}."
    return None


@cache
def _instead_of_gpu(problem: str) -> str:
    """Whoever has installed CuPy expects a GPU, and is told once why there is none."""
    if problem != _NO_CUPY:
        warnings.warn(f'"auto" uses the CPU. {problem}', stacklevel=3)
    return "cpu"


def choose_device(device: str | None = None) -> str:
    """Turn "auto", or None for the default that WORKBENCH_DEVICE sets, into "cpu" or "gpu"."""
    source, device = "device", _default.get() if device is None else device
    if device is None:
        source, device = "WORKBENCH_DEVICE", os.environ.get("WORKBENCH_DEVICE", "").strip().lower() or "cpu"
    if device == "auto":
        return _instead_of_gpu(problem) if (problem := gpu_problem()) else "gpu"
    if device not in ("cpu", "gpu"):
        raise ValueError(f'{source} must be "cpu", "gpu" or "auto", not {device!r}')
    if device == "gpu" and gpu_problem():
        raise RuntimeError(f'{source} is "gpu", but {gpu_problem()} With "auto" the CPU is used when there is no GPU.')
    return device


@contextmanager
def default_device(device: str | None) -> Iterator[None]:
    """Inside this block, what is made from no tensor goes on this device. None changes nothing."""
    token = _default.set(device or _default.get())
    try:
        yield
    finally:
        _default.reset(token)


def backend_for(device: str | None = None) -> Any:
    """The module that makes new arrays on a device; by default, on the default device."""
    return np if choose_device(device) == "cpu" else sys.modules["cupy"]


def move(array: Array, device: str) -> Array:
    """The array on "cpu" or "gpu"; itself if it is already there."""
    if device_of(array) == device:
        return array
    if device == "cpu":
        return array.get()
    if array.dtype.kind not in "biufc":
        raise TypeError(f"a GPU holds only numbers and booleans, not {array.dtype}")
    # An upload is queued like a kernel. CuPy would read pinned memory, which no array owns, only when its turn came.
    return backend_for("gpu").asarray(array if array.flags.owndata else array.copy())


def constant(array: Array, device: str) -> Array:
    """`move` for a few numbers on the host, which nobody will write to. The GPU keeps those it was lately given."""
    if device == "cpu":
        return array
    return _kept_on_gpu(array.tobytes(), array.dtype, array.shape, backend_for("gpu").cuda.Device().id)


@lru_cache(1024)
def _kept_on_gpu(bits: bytes, dtype: np.dtype[Any], shape: tuple[int, ...], card: int) -> Array:
    return move(np.ndarray(shape, dtype, bits), "gpu")


def synchronize() -> None:
    """Wait until the GPU has finished the work queued on it. Call this before you read a clock.

    >>> wb.synchronize()  # with no GPU in use, there is nothing to wait for
    """
    if "cupy" in sys.modules and not gpu_problem():
        sys.modules["cupy"].cuda.Device().synchronize()


def special(*arrays: Array) -> Any:
    """The special functions for these arrays. SciPy is slow to import, so it is loaded on first use."""
    return importlib.import_module("scipy.special" if backend(*arrays) is np else "cupyx.scipy.special")


@cache
def memory_bytes(device: str) -> float:
    """All the memory that a device has, or that a container allows. Infinite where the system does not say."""
    if device == "gpu":
        return float(backend_for("gpu").cuda.Device().mem_info[1])
    if not hasattr(os, "sysconf"):
        return float("inf")  # Windows never overcommits, so NumPy's own MemoryError comes at once
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    try:
        with open("/sys/fs/cgroup/memory.max", encoding="ascii") as limit:  # noqa: PTH123 (pathlib is slow to import)
            return min(total, int(limit.read()))
    except (OSError, ValueError):
        return total
