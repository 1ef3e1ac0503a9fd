"""Run the tests on the GPU, then time it beside PyTorch on the same card, in float32 with TF32 off on both sides.

    python benchmarks/gpu.py [WORD ...]    # only the rows with one of these words in their name

It runs from a plain checkout. Each row first checks that both sides give the same answer.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

import workbench as wb  # noqa: E402
from benchmarks.rows import ON_A_GPU  # noqa: E402
from benchmarks.workloads import Convolution, Place  # noqa: E402
from workbench.backend import backend_for, gpu_problem  # noqa: E402


def seconds(work, wait, repeats):
    """The median time of work that the device has finished. The first runs compile kernels, so they do not count."""
    times = []
    for _ in range(2 + repeats):
        wait()
        start = time.perf_counter()
        work()
        wait()
        times.append(time.perf_counter() - start)
    return statistics.median(times[2:] or times)


def compare(torch, workload, place, repeats):
    """Our time and PyTorch's, which gets the faster of its two memory layouts for a convolution."""
    ours, peers = workload.workbench(place), [workload.torch(torch, place)]
    if isinstance(workload, Convolution):
        peers.append(workload.torch(torch, place, torch.Tensor.contiguous))
    expected = peers[0]().cpu().numpy()
    # Rounding flips a few of the CNN's millions of ReLUs and maxima.
    np.testing.assert_allclose(ours().numpy(), expected, rtol=0, atol=1e-2 * np.abs(expected).max())
    wait = torch.cuda.synchronize if place.torch_device == "cuda" else wb.synchronize
    return seconds(ours, wait, repeats), min(seconds(peer, wait, repeats) for peer in peers)


def count(workload, place):
    from tests.gpu.stand_in import counts

    ours = workload.workbench(place)
    ours()
    counts.clear()
    ours()
    return f"{counts['kernels']:4} kernels, {counts['waits']} waits"


def benchmark(words, stand_in):
    import torch

    cupy, place, ratios = backend_for("gpu"), Place("gpu", "cpu" if stand_in else "cuda"), []
    card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    print(f"{card}; CuPy {cupy.__version__}; PyTorch {torch.__version__}")
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    for label, (make, size, target) in ON_A_GPU.items():
        if any(word in label for word in words):
            workload = make(max(size // 500, 1) if stand_in else size)
            own, other = compare(torch, workload, place, 0 if stand_in else 10)
            ratios.append(own / other)
            times = f"{own * 1e3:8.2f} ms against {other * 1e3:8.2f} ms  ratio {own / other:.2f}  target {target:.2f}"
            print(f"{label:20}{count(workload, place) if stand_in else times}", flush=True)
    if ratios and not stand_in:
        print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, target 1.30")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--no-tests", action="store_true", help="only time")
    parser.add_argument(
        "--stand-in", action="store_true", help="rehearse with no GPU on tiny sizes, and count launches"
    )
    options = parser.parse_args()
    os.environ.update(CUPY_TF32="0", WORKBENCH_DEVICE="cpu")
    if options.stand_in:
        from tests.gpu.stand_in import install

        install()
        print("This is a rehearsal on the stand-in: it counts, and says nothing about speed.", flush=True)
    if gpu_problem():
        sys.exit(gpu_problem())
    tests = [sys.executable, "-m", "pytest", "-q", "--device", "stand-in" if options.stand_in else "gpu"]
    status = 0 if options.no_tests else subprocess.run(tests, cwd=ROOT).returncode
    benchmark(options.words, options.stand_in)
    sys.exit(status and "Some tests failed: see above.")


if __name__ == "__main__":
    main()
