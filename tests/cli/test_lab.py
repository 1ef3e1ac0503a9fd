import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

import workbench
from workbench import cli
from workbench.cli.lab import split_arguments
from workbench.course import material

ROOT = Path(__file__).parents[2]
TOUR, HANDOUT = material.TOUR, "exercises/tour.ipynb"


def source_of(path):
    return nbformat.read(path, as_version=4).cells[0].source


def save(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    cell = new_code_cell(source, id="a", execution_count=1, outputs=[new_output("stream", text="the answer")])
    nbformat.write(new_notebook(cells=[cell]), path)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def shipped(tmp_path, monkeypatch):
    """A small course, installed."""
    for name in (TOUR, HANDOUT, "notebooks/0_start/.ipynb_checkpoints/1_tour-checkpoint.ipynb"):
        save(tmp_path / "shipped" / name, "first é")
    monkeypatch.setattr(material, "shipped_folder", lambda: tmp_path / "shipped")
    return tmp_path / "shipped"


@pytest.fixture
def folder(shipped, tmp_path):
    """A learner's folder, after their first `workbench lab`."""
    material.update(tmp_path / "mine")
    return tmp_path / "mine"


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["workbench", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


def test_the_copy_has_the_same_layout_and_no_outputs(folder):
    assert set(contents(folder)) == {TOUR, HANDOUT, material.RECORD}
    (cell,) = nbformat.read(folder / TOUR, as_version=4).cells
    assert (cell.source, cell.outputs, cell.execution_count) == ("first é", [], None)


def test_starting_again_changes_nothing(folder):
    save(folder / HANDOUT, "my work")
    before = contents(folder)
    assert material.update(folder) == []
    assert contents(folder) == before


def test_an_upgrade_replaces_only_what_the_learner_has_not_touched(shipped, folder):
    save(folder / HANDOUT, "my work")
    for name in (TOUR, HANDOUT):
        save(shipped / name, "second")
    updated, kept = material.update(folder)
    assert TOUR in updated
    assert "tour.new.ipynb" in kept
    assert source_of(folder / TOUR) == source_of(folder / "exercises/tour.new.ipynb") == "second"
    assert source_of(folder / HANDOUT) == "my work"
    assert material.update(folder) == []

    save(folder / "exercises/tour.new.ipynb", "more work")
    save(shipped / HANDOUT, "third")
    material.update(folder)
    assert [source_of(folder / f"exercises/tour{label}.ipynb") for label in ("", ".new", ".new2")] == [
        "my work",
        "more work",
        "third",
    ]


def test_a_deleted_lesson_comes_back_and_a_withdrawn_one_stays(shipped, folder):
    (folder / TOUR).unlink()
    (shipped / HANDOUT).unlink()
    material.update(folder)
    assert source_of(folder / TOUR) == source_of(folder / HANDOUT) == "first é"


@pytest.mark.parametrize("damage", [b"", b"\xff{", b"[]", b'{"version": "one"}', b'{"version": 1, "files": 3}'])
def test_a_damaged_record_costs_no_work(folder, damage):
    save(folder / TOUR, "my work")
    (folder / material.RECORD).write_bytes(damage)
    material.update(folder)
    assert source_of(folder / TOUR) == "my work"
    assert json.loads((folder / material.RECORD).read_bytes())["version"] == 1


def test_a_newer_record_is_left_alone(folder):
    (folder / material.RECORD).write_bytes(b'{"version": 2}')
    with pytest.raises(ValueError, match="newer workbench"):
        material.update(folder)
    assert (folder / material.RECORD).read_bytes() == b'{"version": 2}'


def test_a_fresh_copy_goes_beside_the_learners(folder, run):
    save(folder / TOUR, "my work")
    status, printed, _ = run("lab", folder, "--fresh", "tour", "--copy-only")
    assert status == 0
    assert "1_tour.fresh.ipynb" in printed
    assert source_of(folder / TOUR) == "my work"
    assert source_of(folder / "notebooks/0_start/1_tour.fresh.ipynb") == "first é"
    assert source_of(folder / "exercises/tour.fresh.ipynb") == "first é"


def test_the_folder_can_come_from_the_environment(shipped, tmp_path, monkeypatch, run):
    monkeypatch.setenv("WORKBENCH_FOLDER", str(tmp_path / "my course"))
    assert run("lab", "--copy-only")[0] == 0
    assert (tmp_path / "my course" / TOUR).exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["lap"], "No such command"),
        (["lab", "--fresh"], "requires an argument"),
        (["lab", "mine", "--frsh", "tour"], "--frsh is a flag of neither"),
        (["lab", "my", "course"], "in quotes"),
        (["lab", "mine", "--fresh", "toor"], "the lessons are tour"),
        (["lab", "shipped"], "course's own files"),
        (["lab", "shipped/notebooks/mine"], "course's own files"),
        (["lab", "notes.txt"], "is a file"),
        (["lab", "notes.txt/course"], "notes.txt"),
    ],
)
def test_a_mistake_gets_one_sentence(shipped, tmp_path, monkeypatch, run, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").touch()
    before = contents(shipped)
    status, _, complaint = run(*arguments[:1], "--copy-only", *arguments[1:])
    assert status != 0
    assert cause in complaint
    assert complaint.count("\n") == 1
    assert contents(shipped) == before


@pytest.mark.parametrize(
    ("line", "named", "flags"),
    [
        ("", None, ""),
        ("--port 9999", None, "--port 9999"),
        ("mine --port 9999", "mine", "--port 9999"),
        ("--port=9999 mine", "mine", "--port=9999"),
        ("--no-browser mine", "mine", "--no-browser"),
    ],
)
def test_the_folder_is_told_from_jupyters_flags(line, named, flags):
    assert split_arguments(line.split(), switches={"no-browser"}) == (named, flags.split())


def test_version_and_help(run):
    assert run("--version") == (0, f"workbench {workbench.__version__}\n", "")
    status, printed, _ = run()
    assert status == 0
    assert "Usage" in printed


def test_the_command_starts_without_its_heavy_libraries():
    script = "import sys, workbench.cli; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"jupyterlab", "matplotlib", "scipy", "ipywidgets", "nbformat", "PIL", "distributed"}


@pytest.mark.parametrize("name", ["environment.yml", "environment-gpu.yml"])
def test_the_conda_environment_lists_the_projects_dependencies(name):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    listed = re.findall(r"- (\S+>=\S+)", (ROOT / name).read_text(encoding="utf-8").replace("-base", ""))
    gpu = [wanted.replace("-cuda12x[ctk]", "") for wanted in project["optional-dependencies"]["gpu"] if "gpu" in name]
    assert set(listed) == {f"python{project['requires-python']}", *project["dependencies"], *gpu}


def test_no_learner_is_given_the_packs():
    assert not [name for name in material.shipped_files() if "packs" in name or name.endswith(".py")]
