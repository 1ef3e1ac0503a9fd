"""The lesson on the GPU has a branch for a machine that has one."""

import nbformat
import numpy as np
import pytest

import workbench as wb
from tests.lessons.running import Run
from tools.refresh_lessons import lessons


@pytest.mark.slow
def test_with_a_gpu_the_lesson_measures_both_devices(pytestconfig):
    notebook = nbformat.read(lessons()["the_gpu"], as_version=4)
    run = Run(notebook, stand_in=pytestconfig.getoption("device") != "gpu")
    assert list(run.gradients) == list(run.measured) == list(run.steps) == ["cpu", "gpu"]
    np.testing.assert_allclose(run.gradients["gpu"], run.gradients["cpu"], rtol=1e-9)
    assert set(run.wins) <= set(run.sides)


def test_the_source_of_a_routine_comes_with_its_kernel():
    pytest.importorskip("pygments")
    (_, array_form), (heading, kernel) = wb.viz.source(wb.kernels.gelu.gelu).sections
    assert "def gelu(" in array_form
    assert heading == "gelu, as a CUDA kernel"
    assert kernel.startswith("KERNEL gelu(")
    assert kernel.count("KERNEL") == 1
