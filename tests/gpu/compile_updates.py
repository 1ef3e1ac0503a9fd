"""Trace each optimizer's rule with the real CuPy's fusion, and compile it with NVRTC. Run it with no GPU in sight.

CuPy does both only on its way to a launch, so this reaches into its private modules to stop short of one.
"""

import contextlib
from pathlib import Path

import cupy
import numpy as np
from cuda.pathfinder import find_nvidia_header_directory
from cupy._core import _carray, _kernel, _scalar
from cupy.cuda import compiler

import workbench as wb
from workbench.kernels.updates import _fused

OPTIMIZERS = [
    wb.optim.SGD(0.1),
    wb.optim.SGD(0.1, momentum=0.9),
    wb.optim.SGD(0.1, momentum=0.9, nesterov=True),
    *(getattr(wb.optim, name)(0.1) for name in ["Adagrad", "RMSProp", "Adam", "AdamW", "AMSGrad", "AdaMax", "FTRL"]),
]
HEADERS = [Path(cupy.__file__).parent / "_core" / "include", find_nvidia_header_directory("cudart")]
# CuPy gives NVRTC the same, with the architecture of the GPU that it finds.
OPTIONS = (
    "--std=c++17",
    "-arch=sm_80",
    "-ftz=true",
    "--device-as-default-execution-space",
    *(f"-I{folder}" for folder in HEADERS),
)
ARRAY, INDEXER, SCALAR = 1, 2, 3  # CuPy's kinds of argument


def without_memory(shape, dtype):
    memory = cupy.cuda.UnownedMemory(512, 512, None, device_id=0)
    return cupy.ndarray(shape, dtype, cupy.cuda.MemoryPointer(memory, 0))


def trace(rule, arguments):
    fused = _fused.__wrapped__(rule, cupy)
    with contextlib.suppress(cupy.cuda.runtime.CUDARuntimeError):  # the launch, which comes after the trace
        fused(*arguments)
    assert fused.new_fusion is None, "CuPy could not make one elementwise kernel of this rule"
    ((kernel, _),) = fused._memo.values()
    return kernel


def source(kernel, arguments):
    dtype, rank = arguments[0].dtype, arguments[0].ndim
    assert all(parameter.dtype == dtype for parameter in kernel.params[:-1]), "the rule changes the dtype"
    array = _kernel._ArgInfo(ARRAY, cupy.ndarray, dtype.type, rank, True, True)
    scalar = _kernel._ArgInfo(SCALAR, _scalar.CScalar, dtype.type, 0, True, True)
    indexer = _kernel._ArgInfo(INDEXER, _carray.Indexer, None, rank, True, True)
    kinds = (*(array if isinstance(x, cupy.ndarray) else scalar for x in arguments), *[array] * kernel.nout, indexer)
    body = _kernel._get_elementwise_kernel_code(
        kinds, _kernel._TypeMap(()), kernel.params, kernel.operation, kernel.name, kernel.preamble
    )
    return "#include <cupy/carray.cuh>\n" + body


for optimizer in OPTIMIZERS:
    rule, numbers = optimizer._rule(0.1, 1)
    for dtype, shape in [(np.float32, (3,)), (np.float32, ()), (np.float64, (3, 2))]:
        arrays = [without_memory(shape, dtype) for _ in range(2 + len(optimizer.slot_names))]
        arguments = [*arrays, *map(dtype, numbers)]
        kernel = trace(rule, arguments)
        assert kernel.nout == 1 + len(optimizer.slot_names)
        code = source(kernel, arguments)
        assert dtype is np.float64 or "double" not in kernel.operation, "doubles are slow on most GPUs"
        binary, _ = compiler._NVRTCProgram(code, method="cubin").compile(OPTIONS)
        assert kernel.name.encode() in binary
    print("compiled", kernel.name)
