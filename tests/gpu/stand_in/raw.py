"""`cupy.RawModule`. It compiles the CUDA source with g++ and `cuda.h`, so the kernel's own arithmetic is what runs."""

import ctypes
import functools
import hashlib
import itertools
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np

from tests.gpu.stand_in.arrays import counts, ndarray

COMPILER = shutil.which("g++") if sys.platform == "linux" else None
FLAGS = ["-std=c++17", "-O1", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-fcf-protection=none", "-fno-strict-aliasing"]
FLAGS += ["-fno-gnu-unique", "-Wl,-Bsymbolic"]  # each library keeps its own helpers, which differ in T
MARGIN = 4096  # bytes on either side of an array, where a kernel must not write, and reads NaN or -1
_turns, _lock = itertools.count(), threading.Lock()


@functools.cache
def _compiled(code):
    if not COMPILER:
        raise RuntimeError("the stand-in runs kernels only on Linux with g++")
    defines_t, _, rest = code.partition("\n")
    exports = "".join(f"\nEXPORT({name})" for name in re.findall(r"^KERNEL (\w+)", code, re.MULTILINE))
    text = "\n".join([defines_t, Path(__file__).with_name("cuda.h").read_text("utf-8"), rest, exports])
    folder = Path(__file__).with_name("__pycache__")
    library = folder / f"{hashlib.sha256((text + str(FLAGS)).encode()).hexdigest()[:20]}.so"
    if not library.exists():
        folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:  # another process may be compiling the same
            command = [COMPILER, *FLAGS, "-o", f"{scratch}/made.so", "-x", "c++", "-"]
            if (done := subprocess.run(command, input=text, capture_output=True, text=True)).returncode:
                raise RuntimeError(done.stderr)
            Path(scratch, "made.so").replace(library)
    return ctypes.CDLL(str(library))


class RawModule:
    def __init__(self, code, *, options=()):
        self._code = code

    def get_function(self, name):
        library = _compiled(self._code)
        describe, run = library[f"signature_of_{name}"], library[f"launch_{name}"]
        describe.restype, run.restype = ctypes.c_char_p, ctypes.c_bool
        return functools.partial(_launch, name, run, [word.split(",") for word in describe().decode().split()])


def _launch(name, run, parameters, grid, block, arguments):
    (blocks,), (threads,) = grid, block
    assert blocks > 0 and threads in range(32, 1025, 32), f"{name} cannot run {blocks} blocks of {threads}"
    counts["kernels"] += 1
    values, fenced = [], []
    for (use, dtype, alignment), x in zip(parameters, arguments, strict=True):
        assert isinstance(x, np.generic if use == "v" else ndarray) and x.dtype == dtype, f"{name} wants {dtype}"
        if use != "v":
            assert x.flags.c_contiguous and x.data.ptr % int(alignment) == 0, f"{name} would misread an array"
            memory = np.full(x.nbytes + 2 * MARGIN, 255, "uint8")
            cells = memory[MARGIN:-MARGIN].view(dtype).reshape(x.shape)
            cells[...] = x._host
            fenced.append((use, x, memory, cells))
            x = np.uint64(memory.ctypes.data + MARGIN)
        values.append(np.array(x))
    addresses = (ctypes.c_void_p * len(values))(*[value.ctypes.data for value in values])
    with _lock:
        assert run(blocks, threads, addresses, next(_turns) % 2), f"the threads of {name} part ways at a barrier"
    for use, x, memory, cells in fenced:
        assert memory[:MARGIN].min() == memory[-MARGIN:].min() == 255, f"{name} writes outside an array"
        if use == "w":
            x._host[...] = cells
