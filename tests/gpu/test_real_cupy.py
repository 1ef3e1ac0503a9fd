"""What can be checked against the real CuPy with no GPU. Each release is installed apart from the project."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.gpu import stand_in
from tests.gpu.stand_in.arrays import NAMES, ndarray
from workbench.kernels.cuda import launching

HERE = Path(__file__).parent

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "darwin", reason="CuPy has no build for macOS")]


@pytest.fixture(scope="module", params=["==14.0.*", "==14.*"])
def run_with_cupy(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cupy")
    packages = [f"cupy-cuda12x{request.param}", "cuda-toolkit[cudart,nvrtc]==12.*"]
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    if uv := shutil.which("uv"):
        subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder], check=True)
        subprocess.run([uv, "pip", "install", "--quiet", "--python", python, *packages], check=True)
    else:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    hidden = {"PYTHONPATH": str(HERE.parent.parent), "CUDA_VISIBLE_DEVICES": "-1", "WORKBENCH_DEVICE": "cpu"}
    yield lambda *words: subprocess.check_output([python, *words], env=os.environ | hidden, text=True)
    shutil.rmtree(folder)


def test_the_stand_in_offers_only_what_cupy_has(run_with_cupy):
    real = json.loads(run_with_cupy(HERE / "describe_cupy.py"))
    if real["version"] == NAMES["version"]:
        assert real == NAMES
    for label, owner in (stand_in.modules() | {"ndarray": ndarray}).items():
        if label in NAMES:
            assert {name for name in dir(owner) if name[0] != "_"} <= real[label].keys()
            for name in filter(vars(owner).__contains__, NAMES[label]):
                assert set(NAMES[label][name].split()) <= set(real[label][name].split()), name
    special = {name for name in dir(ndarray) if name[:2] == "__" and not hasattr(object, name)}
    assert special - {"__weakref__"} <= set(real["special methods"])


def test_every_optimizer_fuses_into_one_kernel_that_compiles(run_with_cupy):
    assert run_with_cupy(HERE / "compile_updates.py").count("compiled") == 10


def test_every_kernel_that_is_launched_compiles(run_with_cupy):
    code = "".join(path.read_text("utf-8") for path in Path(launching.__file__).parent.glob("*.py"))
    launched = set(re.findall(r'(?:launch|for_cells|for_rows)\(\s*"(\w+\.\w+)"', code))
    assert set(run_with_cupy(HERE / "compile_twins.py").split()) == launched


def test_cupy_with_no_device_is_explained(run_with_cupy):
    code = "from workbench.backend import *; print(choose_device('auto'), gpu_problem())"
    assert run_with_cupy("-c", code).startswith("cpu CuPy is installed but finds no CUDA device")
