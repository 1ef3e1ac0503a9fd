"""Compiling a kernel, and handing it arguments of the very types that it declares. CuPy itself would check none."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from workbench.backend import Array, backend_for

MOST_CELLS = 1 << 30
OPTIONS = ("--std=c++17",)
_TYPES = {"bool": "?", "int": "i4", "int64": "i8", "uint64": "u8", "float": "f4", "double": "f8"}
_SPELLED = {"float32": "float", "float64": "double", "int32": "int", "int64": "long long"}


class DeclinedError(NotImplementedError):
    """A kernel cannot take these arguments, so the array form must."""


def for_cells(name: str, count: int, *arguments: Any, lanes: int = 1) -> None:
    """Launch a thread for each of `count` cells. The kernel is given that number last."""
    launch(name, -(-count // 256), 256, *arguments, count, lanes=lanes)


def for_rows(name: str, x: Array, *arguments: Any) -> None:
    """Launch a block for each row of x. The kernel is given x first, and the length of a row last."""
    n = x.shape[-1]
    launch(name, x.size // n, threads_for(n // 8), x, *arguments, n)


def threads_for(items: int) -> int:
    """Whole warps, and as many as a block may have."""
    return min(max(-(-items // 32), 1) * 32, 1024)


def launch(name: str, blocks: int, threads: int, *arguments: Any, lanes: int = 1) -> None:
    """Queue a kernel, named as "file.kernel". Its T is the dtype of the first argument."""
    kernel, adapters = _prepared(name, arguments[0].dtype, lanes)
    given = tuple([adapt(value) for adapt, value in zip(adapters, arguments, strict=True)])
    if blocks:
        kernel((blocks,), (threads,), given)


def source(file: str, dtype: np.dtype[Any], lanes: int = 1) -> str:
    """All that the compiler is given."""
    head = f"typedef {_SPELLED[dtype.name]} T;\n#define LANES {lanes}\n"
    return f"{head}{_text('common')}\n{_text(file)}"


def listing(kernel: str) -> list[str]:
    """The source of the kernel of this name, if there is one."""
    texts = (path.read_text("utf-8") for path in Path(__file__).parent.glob("*.cu"))
    return [found for text in texts for found in re.findall(rf"(?ms)^KERNEL {kernel}\(.*?^}}", text)]


def _text(file: str) -> str:
    return Path(__file__).with_name(f"{file}.cu").read_text("utf-8")


@cache
def _prepared(name: str, dtype: np.dtype[Any], lanes: int) -> tuple[Any, list[Callable[[Any], Any]]]:
    file, _, kernel = name.partition(".")
    (declared,) = re.findall(rf"KERNEL {kernel}\((.*?)\)", _text(file), re.DOTALL)
    code = source(file, dtype if re.search(r"\b(T|Pack)\b", declared) else np.dtype("float32"), lanes)
    adapters = [
        _adapter(np.dtype(_TYPES.get(kind, dtype)), bool(pointer), bool(constant))
        for constant, kind, pointer in re.findall(r"(const )?(\w+)(\*?) \w+", declared)
    ]
    return backend_for("gpu").RawModule(code=code, options=OPTIONS).get_function(kernel), adapters


def _adapter(dtype: np.dtype[Any], is_array: bool, only_read: bool) -> Callable[[Any], Any]:
    def number(value: Any) -> Any:
        if dtype == "i4" and abs(value) >= MOST_CELLS:
            raise DeclinedError
        return dtype.type(value)

    def array(x: Array) -> Array:
        fits = x.dtype == dtype and x.flags.c_contiguous
        if x.size >= MOST_CELLS or not (fits or (only_read and np.can_cast(x.dtype, dtype))):
            raise DeclinedError
        return x if fits else x.astype(dtype, order="C")

    return array if is_array else number
