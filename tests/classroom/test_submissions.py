import stat
import tarfile
import zipfile

import pytest

from tests.classroom.made_up import tarred, write, zipped
from workbench.classroom.intake import submissions
from workbench.classroom.intake.submissions import one_submission, open_class


def found(path, roster=None):
    with open_class(path, roster=roster) as roll:
        return list(roll)


@pytest.fixture(params=["folder", "zip", "zipped folder"])
def download(request, tmp_path):
    def make(files):
        if request.param == "folder":
            return write(tmp_path / "class", files)
        wrapper = "week 1/" * (request.param == "zipped folder")
        return (
            write(tmp_path, {"class.zip": zipped({wrapper + name: data for name, data in files.items()})}) / "class.zip"
        )

    return make


@pytest.mark.parametrize(
    ("name", "student", "file"),
    [
        ("de_la_cruz_ana_12_345_hw_2_3_b.ipynb", ("de_la_cruz_ana", "canvas", "12", False), "hw_2_3_b.ipynb"),
        ("lee_LATE_12_345_hw-1.ipynb", ("lee", "canvas", "12", True), "hw-1.ipynb"),
        ("LATE_anon_a9Xk2_345_hw.ipynb", ("anon", "canvas", "a9Xk2", True), "hw.ipynb"),
        ("Zoë 李_4711_assignsubmission_file_/hw.py", ("Zoë 李", "moodle", "4711", False), "hw.py"),
        ("A_B_4711_assignsubmission_file/hw.py", ("A_B", "moodle", "4711", False), "hw.py"),
        ("A B_4711_assignsubmission_file_hw_1_2_x.py", ("A B", "moodle", "4711", False), "hw_1_2_x.py"),
        ("Default group_assignsubmission_file/hw.py", ("Default group", "moodle", None, False), "hw.py"),
        ("A_7_assignsubmission_onlinetext_onlinetext.html", ("A", "moodle", "7", False), "onlinetext.html"),
        ("A_7_assignsubmission_onlinepoodll/a.mp3", ("A", "moodle", "7", False), "a.mp3"),
        ("lee_12_text.html", ("lee", "canvas", "12", False), "text.html"),
        ("team_2_LATE_12_link.html", ("team_2", "canvas", "12", True), "link.html"),
        ("anon_a9Xk2_text.html", ("anon", "canvas", "a9Xk2", False), "text.html"),
        ("team_2_LATE_12_345_1_hw.py", ("team_2", "canvas", "12", True), "1_hw.py"),
        ("lee_12_345_01_hw.py", ("lee", "canvas", "12", False), "01_hw.py"),
        ("ana.maria.PY", ("ana.maria", None, None, False), "ana.maria.PY"),
    ],
)
def test_names(download, name, student, file):
    (only,) = found(download({name: "x", "__MACOSX/._x.py": "", ".DS_Store": ""}))
    assert (only.student.name, only.student.platform, only.student.id, only.student.late) == student
    assert only.files == {file: b"x"}


@pytest.mark.parametrize(
    ("names", "has_gradebook", "owners"),
    [
        ("team_2_101_9001_hw.py", True, {("team_2", None): ["9001_hw.py"]}),
        ("team_2_101_9001_hw.py", False, {("team_2", None): ["9001_hw.py"]}),
        ("team_2_101_text.html", True, {("team_2", None): ["text.html"]}),
        ("team_2_101_9001_a.py team_2_101_9002_b.py", False, {("team_2", "101"): ["a.py", "b.py"]}),
        (
            "team_1_102_9002_a.py team_2_101_text.html",
            True,
            {("team_1", "102"): ["a.py"], ("team_2", "101"): ["text.html"]},
        ),
        ("leeann_2_101_7_hw.py", True, {("leeann", "2"): ["7_hw.py"]}),
        ("leeann_2_101_text.html", True, {("leeann", "2"): ["text.html"]}),
        ("dropped_55_101_7_hw.py", True, {("dropped_55", None): ["7_hw.py"]}),
        ("lee_5_101_7_a.py lee_5_102_b.py", False, {("lee", "5"): ["7_a.py", "b.py"]}),
        ("bo_6_91_1_a.py lee_5_90_1_a.py", False, {("bo", "6"): ["1_a.py"], ("lee", "5"): ["1_a.py"]}),
    ],
)
def test_a_number_in_a_canvas_name_is_an_id_only_if_that_is_sure(tmp_path, names, has_gradebook, owners):
    roster = {"1": "Orr, Flo", "2": "Lee, Ann", "101": "Wu, Cy", "102": "Ray, Di"} if has_gradebook else None
    work = found(write(tmp_path, dict.fromkeys(names.split(), "")), roster)
    assert {(each.student.name, each.student.id): sorted(each.files) for each in work} == owners


def test_only_a_platform_joins_files(download):
    names = ["lee_1_10_a.py", "lee_1_11_b.py", "lee_2_12_a.py", "bo.py", "bo.ipynb", "hw_1_2_ann.py", "hw_1_2_cy.py"]
    groups = [sorted(each.files) for each in found(download(dict.fromkeys(names, "")))]
    assert groups == [["bo.ipynb"], ["bo.py"], ["hw_1_2_ann.py"], ["hw_1_2_cy.py"], ["a.py", "b.py"], ["a.py"]]


def test_a_class_deep_in_a_zip_is_not_one_student(tmp_path):
    write(
        tmp_path,
        {"class.zip": zipped({"a/": "", "a/b/": "", "a/b/ann.py": "1", "a/b/bo.tar.gz": tarred({"x.py": "2"})})},
    )
    assert {each.student.name: each.files for each in found(tmp_path / "class.zip")} == {
        "ann": {"ann.py": b"1"},
        "bo": {"bo/x.py": b"2"},
    }


def test_a_student_whose_folder_holds_nothing_is_still_listed(download):
    ann, bo = found(download({"ann/.DS_Store": "", "bo.py": ""}))
    assert (ann.student.name, ann.student.file.rpartition("/")[2], ann.files, bo.student.name) == (
        "ann",
        "ann",
        {},
        "bo",
    )


def test_an_environment_is_skipped_whatever_its_name(tmp_path):
    files = {"hw.py": "", "env/pyvenv.cfg": "", "env/bin/activate_this.py": "", "c/conda-meta/history": ""}
    write(tmp_path / "ann", files).joinpath("env/bin/python").symlink_to(tmp_path)
    write(tmp_path, {"bo.zip": zipped(files | {link("env/lib64"): "lib"})})
    assert [sorted(each.files) for each in found(tmp_path)] == [
        ["env/pyvenv.cfg", "hw.py"],
        ["bo/env/pyvenv.cfg", "bo/hw.py"],
    ]


def test_other_files_are_reported(tmp_path):
    with open_class(write(tmp_path, {"a.py": "", "roster.csv": ""})) as roll:
        assert (len(roll), roll.ignored) == (1, ["roster.csv"])


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


def tar_link(name):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = tarfile.SYMTYPE, "../elsewhere"
    return member


@pytest.mark.parametrize(
    ("member", "content", "reason"),
    [
        ("../out.py", "", "../out.py has a path that climbs out"),
        ("a\\..\\..\\out.py", "", "a/../../out.py has a path that climbs out"),
        ("/out.py", "", "/out.py has a path that climbs out"),
        ("C:\\out.py", "", "C:/out.py has a path that climbs out"),
        (link("key.py"), "../elsewhere", "key.py is a link"),
        ("big.py", " " * 2**21, "big.py takes the submission past its limit of 1 MB"),
        ("in.zip", zipped({"big.py": " " * 2**21}), "big.py takes the submission past its limit of 1 MB"),
        ("in.zip", zipped({f"{n}.py": "" for n in range(1001)}), "1000 files"),
        ("in.tgz", tarred({"big.py": " " * 2**21}), "in.tgz takes the submission past its limit of 1 MB"),
        ("in.tar", tarred({"../out.py": ""}, "w"), "../out.py has a path that climbs out"),
        ("in.tgz", tarred({tar_link("key.py"): ""}), "key.py is a link"),
        ("in.zip", zipped({"a_1001_1_a.py": "", "b_1002_2_a.py": ""}), "in.zip holds the work of several students"),
    ],
    ids=lambda value: "archive" if isinstance(value, bytes) else str(value)[:20],  # its bytes hold the time of day
)
@pytest.mark.parametrize("inside_a_students_zip", [False, True])
def test_a_bad_zip_is_refused_by_name_and_the_rest_are_kept(
    tmp_path, monkeypatch, member, content, reason, inside_a_students_zip
):
    monkeypatch.setattr(submissions, "MAX_MEGABYTES", 1)
    bad = {"bad.zip": zipped({member: content})} if inside_a_students_zip else {member: content}
    write(tmp_path, {"class.zip": zipped({"zoe.py": "x"} | bad)})
    refused, kept = found(tmp_path / "class.zip")
    assert reason in refused.refusal
    assert (refused.files, kept.files) == ({}, {"zoe.py": b"x"})
    assert [path.name for path in tmp_path.iterdir()] == ["class.zip"]


def test_a_link_in_a_folder_is_not_followed(tmp_path):
    write(tmp_path, {"pack.py": "secret", "in/eve/hw.py": ""})
    (tmp_path / "in/eve/tools.py").symlink_to(tmp_path / "pack.py")
    assert found(tmp_path / "in")[0].refusal == "eve/tools.py is a link."


def test_a_single_file_brings_only_the_modules_that_it_imports(tmp_path):
    write(tmp_path, {"hw.py": "import os, tools", "tools.py": "from deep import f", "deep.py": "", "draft.py": ""})
    assert sorted(one_submission(tmp_path / "hw.py").files) == ["deep.py", "hw.py", "tools.py"]


def test_what_is_no_class_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="holds no notebook"):
        found(tmp_path)
    with pytest.raises(ValueError, match="not a folder or a whole zip"):
        found(write(tmp_path, {"a.ipynb": "{}"}) / "a.ipynb")
