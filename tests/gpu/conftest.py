import os
import sys

import pytest

from tests.gpu import stand_in
from tests.gpu.stand_in import raw
from workbench import backend

collect_ignore = ["compile_twins.py", "compile_updates.py"]  # scripts for the real CuPy


@pytest.fixture
def cupy(device, monkeypatch):
    """CuPy, with the GPU as the default device. A run on the CPU gets the stand-in, for this one test."""
    if device == "gpu":
        yield sys.modules["cupy"]
        return
    monkeypatch.setenv("WORKBENCH_DEVICE", "gpu")
    for name, module in stand_in.modules().items():
        monkeypatch.setitem(sys.modules, name, module)
    backend.gpu_problem.cache_clear()
    yield sys.modules["cupy"]
    backend.gpu_problem.cache_clear()
    backend.memory_bytes.cache_clear()


@pytest.fixture
def counts(cupy, pytestconfig):
    """How many "waits", "uploads" and "kernels" there have been. Clear it before what you count."""
    if pytestconfig.getoption("device") == "gpu":
        pytest.skip("only the stand-in counts")
    return stand_in.counts


@pytest.fixture
def cost(counts, kernels):
    """What a call of a function takes, once a first call has made its weights and slots, and tried its kernels."""

    def count(step):
        step()
        counts.clear()
        step()
        return +counts

    return count


@pytest.fixture
def kernels(cupy, pytestconfig):
    """For a test that needs our CUDA kernels to run."""
    if pytestconfig.getoption("device") != "gpu" and not raw.COMPILER and not os.environ.get("CI"):
        pytest.skip("the stand-in runs kernels only on Linux with g++")
