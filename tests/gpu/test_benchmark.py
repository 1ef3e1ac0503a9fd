"""The benchmark is for a machine that we lack, so it is rehearsed here."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.rows import ON_A_GPU

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "gpu.py"


@pytest.mark.slow
def test_a_rehearsal_runs_from_any_folder_and_says_what_it_is(tmp_path):
    pytest.importorskip("torch")
    printed = subprocess.check_output([sys.executable, SCRIPT, "--stand-in", "--no-tests"], cwd=tmp_path, text=True)
    assert "says nothing about speed" in printed.splitlines()[0]
    waits = {line[:20].strip(): int(line.split()[-2]) for line in printed.splitlines()[2:]}
    assert waits == dict.fromkeys(ON_A_GPU, 0) | {"beam search": 4}
