"""Compile every CUDA kernel with NVRTC, in each type that it is tried in. Run it with the real CuPy, and no GPU."""

import re
from pathlib import Path

import numpy as np
from cupy.cuda import compiler

from workbench.kernels.cuda import launching

OTHERS = {  # beside float32 and float64, one value at a time
    "scatter": [("int32", 1), ("int64", 1)],
    "windows": [("float32", 4), ("float64", 2)],
}

for path in sorted(Path(launching.__file__).parent.glob("*.cu")):
    for dtype, lanes in [("float32", 1), ("float64", 1), *OTHERS.get(path.stem, [])] * (path.stem != "common"):
        code = launching.source(path.stem, np.dtype(dtype), lanes)
        for card in "sm_75", "sm_90":  # a T4 and an H100. CuPy adds the card's own, and -ftz
            program = compiler._NVRTCProgram(code, method="cubin")
            binary, _ = program.compile((*launching.OPTIONS, f"-arch={card}", "-ftz=true"))
            for name in re.findall(r"^KERNEL (\w+)", code, re.MULTILINE):
                assert name.encode() in binary
                print(f"{path.stem}.{name}")
