"""The cell that installs the workbench in Colab, and the workbench on Colab's pinned versions. Colab is not reached."""

import importlib.metadata
import json
import re
import shutil
import subprocess
import sys
import tomllib
import types

import nbformat
import pytest

from tests.browser.test_every_view import SETUP, VIEWS
from tests.classroom.made_up import CONV, RIGHT, students, workbench, write
from tests.cli.test_installs import ROOT, UV, wheel
from workbench.grading.handouts import install_cell

# From googlecolab/backend-info. The first three lines are of August 2026, the next two of February 2026, and
# the last of a later list.
PYTHON = "3.13"
PINS = """
    anywidget==0.9.21 ipykernel==6.17.1 ipython==7.34.0 ipywidgets==7.7.1
    matplotlib==3.10.0 notebook==6.5.7 numpy==2.1.3 pillow==11.3.0
    psutil==5.9.5 scipy==1.16.3 traitlets==5.7.1
    chardet==5.2.0 filelock==3.24.3 jinja2==3.1.6 jupyter-client==7.4.9 jupyter-server==2.14.0 nbclient==0.10.4
    nbformat==5.10.4 pip==24.1.2 pygments==2.19.2 rich==13.9.4 typer==0.24.1 widgetsnbextension==3.6.10
    python-dateutil==2.9.0.post0 threadpoolctl==3.6.0 tomlkit==0.14.0
"""
WIDGET = "application/vnd.jupyter.widget-view+json"
AS_IF_IN_COLAB = """
import sys
from unittest.mock import Mock
sys.modules["google.colab"] = Mock()
sys.modules["google.colab.output"] = Mock(_widgets=Mock(_installed_url="the manager"))
"""
USE = """
for view in views:
    view.set(step=-1) if view._film else view.redraw()
    for control in [*view.controls.values()][:1]:
        if hasattr(control, "options"):
            control.index = len(control.options) - 1
        elif hasattr(control, "max"):
            control.value = min(control.value + control.step, control.max)
    assert view.error is None, view.error
assert wb.predict("offset_of_a_cell").answer(18) and wb.predict("offset_of_a_cell").right
for text in ["“Café” – 5 €", "naïve"]:
    for encoding in ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]:
        open("mine.txt", "w", encoding=encoding).write(text)
        assert wb.data.text("mine.txt", encoding=encoding) == text, encoding
        try:
            assert wb.data.text("mine.txt") == text, encoding
        except ValueError as error:
            assert encoding in ("utf-16-le", "utf-16-be", "cp1252") and "UTF-8" in str(error)
"""


@pytest.fixture
def pip(monkeypatch):
    """Stands for pip, on a machine that lacks the workbench. It keeps the commands that it is given."""
    pip = types.SimpleNamespace(commands=[], returncode=0, stderr="no such repository")
    monkeypatch.setattr(subprocess, "run", lambda command, **_: pip.commands.append(command) or pip)
    monkeypatch.setattr(importlib.metadata, "distributions", lambda **_: iter([]))
    return pip


def test_the_cell_acts_only_in_colab_and_only_once(pip, monkeypatch):
    exec(cell := install_cell("a.whl"))
    assert not pip.commands
    monkeypatch.setitem(sys.modules, "google.colab", types.ModuleType("google.colab"))
    exec(cell)
    assert pip.commands == [[sys.executable, "-m", "pip", "install", "--no-deps", "a.whl"]]
    pip.returncode = 1
    with pytest.raises(RuntimeError, match=r"from a\.whl:\nno such repository"):
        exec(cell)
    monkeypatch.setattr(importlib.metadata, "distributions", lambda name: iter([name]))
    exec(cell)
    assert len(pip.commands) == 2


@pytest.mark.parametrize(
    "source", ['my "drive"/it\'s.whl', "a/\n!ls\n{0} $HOME; \\", "git+https://example.org/授業@v1"]
)
def test_the_source_reaches_pip_as_one_word(pip, monkeypatch, source):
    monkeypatch.setitem(sys.modules, "google.colab", types.ModuleType("google.colab"))
    exec(install_cell(source))
    assert [command[5:] for command in pip.commands] == [[source]]


@pytest.mark.parametrize("source", ["", "workbench", "gradient-workbench", "--target=/a"])
def test_a_name_or_a_flag_is_no_source(tmp_path, source):
    with pytest.raises(ValueError, match=r"git\+URL"):
        workbench("assign", "--exercises", CONV, f"--colab={source}", "--out", tmp_path / "a.ipynb")
    assert not list(tmp_path.iterdir())


def test_the_docs_give_the_same_cell():
    page = (ROOT / "docs/install.md").read_text(encoding="utf-8")
    assert install_cell("git+https://HOST/PATH.git").replace("'", '"') in page


def test_colab_has_every_dependency_but_jupyterlab():
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
    assert {re.match(r"[\w-]+", need)[0] for need in needs} - set(re.findall(r"(\S+)==", PINS)) == {"jupyterlab"}


def solved_handout(folder, source):
    workbench("assign", "--exercises", f"{CONV}=3", "--colab", source, "--out", folder / "hw.ipynb")
    notebook = nbformat.read(folder / "hw.ipynb", as_version=4)
    next(cell for cell in notebook.cells if cell.id == f"answer-{CONV}").source = RIGHT[CONV]
    return notebook


@pytest.mark.slow
def test_a_handout_with_the_cell_is_graded(tmp_path):
    write(tmp_path / "class", {"ada.ipynb": nbformat.writes(solved_handout(tmp_path, "a.whl"))})
    workbench("grade", tmp_path / "class", "--handout", tmp_path / "hw.ipynb", "--out", tmp_path / "out")
    (ada,) = students(tmp_path / "out").values()
    assert (ada["points"], ada["notes"]) == (3, [])


def colabs_python(scratch):
    """From uv if it has that version, or else from conda-forge, or else this Python."""
    if found := subprocess.run([UV, "python", "find", "--no-project", PYTHON], capture_output=True, text=True).stdout:
        return found.strip()
    create = ["micromamba", "create", "-qy", "-p", scratch / "python", "-c", "conda-forge", f"python={PYTHON}"]
    obtained = shutil.which("micromamba") and not subprocess.run(create).returncode
    return scratch / "python/bin/python" if obtained else sys.executable


@pytest.mark.slow
@pytest.mark.skipif(UV is None or sys.platform != "linux", reason="needs uv, and Linux as Colab has")
def test_on_colabs_pins_nothing_moves_and_checks_views_and_predictions_work(tmp_path):
    env = tmp_path / "env"
    subprocess.run([UV, "venv", "--python", colabs_python(tmp_path), env], check=True)
    subprocess.run([UV, "pip", "install", "--quiet", "--python", env, *PINS.split()], check=True)

    def run(program, *arguments):
        variables = {"PATH": f"{env / 'bin'}:/usr/bin:/bin", "HOME": str(tmp_path), "OMP_NUM_THREADS": "1"}
        return subprocess.check_output([env / "bin" / program, *arguments], cwd=tmp_path, env=variables, text=True)

    def installed():
        return {each["name"]: each["version"] for each in json.loads(run("pip", "list", "--format=json", "--no-index"))}

    before, notebook = installed(), solved_handout(tmp_path, wheel(tmp_path).name)
    shown = [f"views.append({call}); views[-1]" for name, call in VIEWS.items() if name != "training_curves"]
    shown += ["wb.predict('offset_of_a_cell')"]
    sources = [
        AS_IF_IN_COLAB,
        f"{SETUP}\nviews = []",
        *shown,
        "for _ in (c := v.training_curves(3)): c.add(loss=1)",
        USE,
    ]
    first, *last = map(nbformat.v4.new_code_cell, sources)
    notebook.cells = [first, *notebook.cells, *last]
    nbformat.write(notebook, tmp_path / "run.ipynb")
    run("jupyter-execute", "--inplace", "run.ipynb")

    after = installed()
    assert after.pop("gradient-workbench") and after == before and after["ipywidgets"] == "7.7.1"
    assert "\n1 of " in run("workbench", "progress")
    for cell in nbformat.read(tmp_path / "run.ipynb", as_version=4).cells:
        if cell.source in shown:
            (live,) = [output for output in cell.outputs if WIDGET in output.get("data", {})]
            assert live.metadata[WIDGET]["colab"]["custom_widget_manager"]["url"] == "the manager", cell.source
