"""`workbench doctor`: what this installation has, and what to do about what it lacks."""

import os
import platform
import sys
from importlib import metadata

import typer


def doctor() -> None:
    """Report what was found: Python, NumPy, JupyterLab, the GPU and the isolation for grading."""
    import numpy as np

    from workbench._version import __version__
    from workbench.backend import choose_device, gpu_problem
    from workbench.classroom.sandbox import bubblewrap
    from workbench.kernels.threads import thread_count

    blas = np.show_config("dicts").get("Build Dependencies", {}).get("blas", {})
    found = {
        "workbench": __version__,
        "Python": f"{platform.python_version()} at {sys.executable}",
        "NumPy": f"{np.__version__}, with BLAS from {blas.get('name', 'an unknown library')}",
    }
    faults = []
    for name in ["SciPy", "matplotlib", "JupyterLab", "ipywidgets", "anywidget"]:
        try:
            found[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            found[name] = "not installed"
            faults.append(f"The lessons need {name}: `pip install {name.lower()}`.")
    found["GPU"] = _gpu()
    if not gpu_problem():
        found["GPU kernels"], failed = _kernels()
        faults += failed
    found["CuPy"] = getattr(sys.modules.get("cupy"), "__version__", "not available")
    setting = os.environ.get("WORKBENCH_DEVICE")
    try:
        device = choose_device()
    except (ValueError, RuntimeError) as error:
        device = "none"
        faults.append(str(error))
    found["Default device"] = f"{device} (WORKBENCH_DEVICE is {repr(setting) if setting else 'not set'})"
    found["CPU threads"] = str(thread_count(np.zeros(0)))
    found["Grading isolation"] = bubblewrap.describe()
    for name, value in found.items():
        typer.echo(f"{name:<19}{value}")
    typer.echo("\n" + ("\n".join(faults) or "The lessons have all that they need."))
    if faults:
        raise typer.Exit(1)


def _gpu() -> str:
    from workbench.backend import backend_for, gpu_problem, memory_bytes

    if problem := gpu_problem():
        return f"none, and no lesson needs one. {problem}"
    cupy = backend_for("gpu")
    name = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    return f"{name}, {memory_bytes('gpu') / 2**30:.0f} GiB"


def _kernels() -> tuple[str, list[str]]:
    """Compare each of our CUDA kernels with its NumPy form, on this card."""
    from workbench import nn, sequence  # noqa: F401 (each routine that has a twin is listed as it is loaded)
    from workbench.kernels.cuda import array_forms
    from workbench.kernels.cuda.trials import dtypes_of, fault

    failed = []
    for name, array_form in sorted(array_forms.items()):
        if found := next(filter(None, (fault(name, array_form, dtype) for dtype in dtypes_of(name))), None):
            failed.append(found)
    return f"{len(array_forms) - len(failed)} of {len(array_forms)} agree with their NumPy forms", failed
