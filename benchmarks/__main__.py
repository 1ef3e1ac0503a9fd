"""Time the workbench beside PyTorch, MyGrad and HIPS autograd, each if it is installed.

    python -m benchmarks [WORD ...]    # on one core; only the rows with one of these words in their name
    python -m benchmarks --all-cores   # beside PyTorch, with every core given to both

Both sides must first give the same answer. They then take turns, and the best time of each is compared.
"""

import os
import sys

os.environ["WORKBENCH_DEVICE"] = "cpu"
os.environ.update(  # the libraries read these as they load
    {
        f"{name}_NUM_THREADS": str(os.cpu_count() if "--all-cores" in sys.argv else 1)
        for name in ("OMP", "OPENBLAS", "MKL")
    }
)

import argparse
import compileall
import importlib.metadata
import platform
import statistics
import subprocess
import time
import tracemalloc

import numpy as np

import workbench as wb
from benchmarks import workloads as w
from benchmarks.rows import ON_THE_CPU

ALL_CORES = "--all-cores" in sys.argv
GROWTH = {  # the workload as a function of a size, and the size to start from
    "growth of conv2d with the batch": (lambda batch: w.Convolution((batch, 32, 32, 32), (3, 3, 32, 64)), 32),
    "growth of the crf with the length": (lambda length: w.CRF(32, length), 50),
    "growth of beam search with the vocabulary": (lambda size: w.BeamSearch(16, size), 50_257),
}


def best_times(*functions, seconds=3):
    """With all cores a turn is a pause and then a burst, since a library's threads spin for a while after its work."""
    times, deadline = {function: [] for function in functions}, time.monotonic() + seconds * (1 + ALL_CORES)
    while len(times[functions[-1]]) < 3 or time.monotonic() < deadline:
        for function in functions:
            time.sleep(0.2 * ALL_CORES)
            turn, taken = time.monotonic() + 0.5 * ALL_CORES, len(times[function])
            while len(times[function]) == taken or time.monotonic() < turn:
                start = time.perf_counter()
                function()
                times[function].append(time.perf_counter() - start)
    return [min(found) for found in times.values()]


def peak_megabytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def compare_with(name, rows):
    try:
        peer = importlib.import_module(name)
    except ModuleNotFoundError:
        print(f"\n{name} is not installed, so it is left out.")
        return
    print(f"\nBeside {name} {importlib.metadata.version(name)}")
    ratios = []
    for label, (make, targets) in rows.items():
        if name in targets:
            workload = make()
            ours, theirs = workload.workbench(), getattr(workload, name)(peer)
            expected = np.asarray(theirs())
            np.testing.assert_allclose(ours(), expected, rtol=0, atol=2e-3 * np.abs(expected).max(), err_msg=label)
            own, other = best_times(ours, theirs)
            ratios.append(own / other)
            target = f"  target {targets[name]:.2f}" + "  MISSED" * (ratios[-1] > targets[name])
            times = f"{own * 1e3:7.1f} ms against {other * 1e3:7.1f} ms"
            print(f"{label:20}{times}  ratio {ratios[-1]:.2f}{'' if ALL_CORES else target}", flush=True)
    if len(ratios) > 2:
        print(f"geometric mean {statistics.geometric_mean(ratios):.2f}")


def measure_growth(label, make, size):
    runs = make(size).workbench(), make(10 * size).workbench()
    (quick, slow), (least, most) = best_times(*runs), map(peak_megabytes, runs)
    print(f"{label}, from {size} to {10 * size}: time x{slow / quick:.1f}, peak {least:.1f} MB x{most / least:.1f}")


def measure_import():
    compileall.compile_dir(wb.__path__[0], quiet=1)  # as an installer does, and has done for NumPy
    code = "from time import perf_counter as now; a = now(); import numpy; b = now(); import workbench; "
    code += "print((now() - a) / (b - a))"
    ratios = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(11)]
    print(f"import workbench: {statistics.median(ratios):.2f} times import numpy, target 1.50")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--all-cores", action="store_true")
    words = parser.parse_args().words

    def chosen(label):
        return any(word in label for word in words)

    print(f"{platform.platform()}; Python {platform.python_version()}; NumPy {np.__version__}; ", end="")
    print(f"{os.environ['OMP_NUM_THREADS']} of {os.cpu_count()} cores")
    for peer in ["torch"] if ALL_CORES else ["torch", "mygrad", "autograd"]:
        compare_with(peer, {label: row for label, row in ON_THE_CPU.items() if chosen(label)})
    if ALL_CORES:
        return
    print()
    for label in filter(chosen, GROWTH):
        measure_growth(label, *GROWTH[label])
    if chosen("import"):
        measure_import()


if __name__ == "__main__":
    main()
