"""The peak memory of one gradient of the CNN and of the GPTs, beside PyTorch's. It needs Linux.

The peak is how far the process's resident memory rises during a second step. Freed arrays go straight back to the
system, so neither side can hide in what the first step left behind.
"""

import os
import re
import sys
from pathlib import Path

SETTINGS = {"MALLOC_MMAP_THRESHOLD_": "65536", "NUMPY_MADVISE_HUGEPAGE": "0", "OMP_NUM_THREADS": "1"}


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text("ascii"))[1]) * 1024 / 1e6


def peak(step):
    step()
    Path("/proc/self/clear_refs").write_text("5", "ascii")  # which starts the high-water mark again
    before = megabytes("VmRSS")
    step()
    return megabytes("VmHWM") - before


def main():
    import torch

    from benchmarks.rows import ON_THE_CPU

    for label in "cnn gradient", "gpt gradient, 0.8M", "gpt gradient, 11M":
        workload = ON_THE_CPU[label][0]()
        own, other = peak(workload.workbench()), peak(workload.torch(torch))
        print(f"{label:20}{own:7.1f} MB against {other:7.1f} MB  ratio {own / other:.2f}  target 1.25")


if __name__ == "__main__":
    if not SETTINGS.items() <= os.environ.items():  # the allocator reads them as the process starts
        os.execve(sys.executable, [sys.executable, "-m", "benchmarks.memory"], os.environ | SETTINGS)
    main()
