"""`sysid assignments` and `sysid grade`, on one class with every kind of submission."""

import copy
import csv
import json
import sys
import unicodedata
from types import SimpleNamespace

import nbformat
import openpyxl
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from sysid.pipeline.cli import main
from sysid.pipeline.coursework import grader, plants
from sysid.pipeline.coursework.identity import course_seed
from sysid.pipeline.coursework.masters import grade_id, load_assignments
from sysid.pipeline.coursework.submissions import collect, student_folders

(ASSIGNMENT,) = load_assignments("1")
FILE, KEY = "1_least_squares.ipynb", "autumn"
ACCENTS = unicodedata.normalize("NFD", "Étudiant Un")


def notebook(student, *, solved=True, key=KEY, first=None):
    """The released notebook with an id, the model answers, and a cell of the student's own."""
    work = nbformat.reads(ASSIGNMENT.release(course_seed(key)).decode(), 4)
    for cell, model in zip(work.cells, ASSIGNMENT.master.cells, strict=True):
        cell.source = cell.source.replace('student_id = ""', f"student_id = {student!r}")
        if solved and cell.metadata.get("nbgrader", {}).get("solution"):
            cell.source = model.source
    if first:
        work.cells.insert(work.cells.index(find(work, "setup")) + 1, new_code_cell(first))
    return work


def find(work, name):
    return next(cell for cell in work.cells if grade_id(cell) == name)


def hand_in(root, student, work, name=FILE):
    (root / student).mkdir(parents=True, exist_ok=True)
    (root / student / name).write_bytes(
        work if isinstance(work, bytes) else json.dumps(work).encode()
    )


def numbers_of(student):
    import sysid

    y, u = plants.Tank(student, course_seed(KEY)).record()
    fits = [sysid.arx(y, u, na=2, nb=2, nk=nk, intercept=False) for nk in range(1, 6)]
    best = min(fits, key=lambda fit: fit.cost)
    values = fits.index(best) + 1, best.params.tolist(), best.std_errors.tolist()
    return f"delay, theta_hat, theta_errors = {values}"


def contents(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    root, out = tmp_path_factory.mktemp("class"), tmp_path_factory.mktemp("out")
    # Right answers, among everything that should cost nothing.
    untidy = notebook("etudiant_un", first="for _ in range(50): print('x' * 10**7)")
    find(untidy, "least_squares").source += "\nimport warnings; warnings.warn('<b>')"
    find(untidy, "identify").source = numbers_of(ACCENTS)
    find(untidy, "identify").source += "\ny = u = None; a = b = 'mine'"
    find(untidy, "valve").source += "\nassert a == b == 'mine'; seed = 1"
    find(untidy, "discussion").source = "<script>alert(1)</script>"
    untidy.cells.insert(5, copy.deepcopy(find(untidy, "task_1")))
    untidy.cells.remove(find(untidy, "task_3"))
    for source in ("1 / 0", "input()", "exit()", "import sys; sys.exit(0)", "%matplotlib inline"):
        untidy.cells.insert(4, new_code_cell(source))
    hand_in(root, ACCENTS, b"\xef\xbb\xbf" + json.dumps(untidy).replace(", ", ",\r\n", 1).encode())
    hand_in(root, "model", notebook("model"))
    hand_in(root, "blank", notebook("", solved=False))
    flipped = notebook("flipped")
    find(flipped, "simulate").source = find(flipped, "simulate").source.replace("+=", "-=")
    find(flipped, "regressors").source += "\nstudent_id = 'flipped'"
    find(flipped, "standard_errors").source = "def standard_errors(*a): return [0.79373, 0.42426]"
    find(flipped, "task_5a").source = "pass"
    find(flipped, "task_5a").metadata.nbgrader.points = 500
    hand_in(root, "flipped", flipped)
    borrower = notebook("borrower", solved=False, first="plant = plants.Tank('model', seed)")
    find(borrower, "identify").source = numbers_of("model")
    find(borrower, "simulate").source = "def simulate(*a): return input()"
    hand_in(root, "borrower", borrower)
    hand_in(root, "endless", notebook("endless", first="while True: print('x' * 1000)"))
    hand_in(root, "crash", notebook("crash", first="import os; os._exit(1)"))
    hand_in(root, "copier", notebook("model"))
    hand_in(root, "master", ASSIGNMENT.master)
    hand_in(root, "last year", notebook("last year", key="spring"))
    hand_in(root, "007", b'{"cells": [')
    hand_in(root, "=1+1", b"[1, 2]")
    hand_in(root, "other notebook", new_notebook(cells=[new_code_cell("1")]))
    hand_in(root, "renamed", notebook("renamed"), "final.ipynb")
    hand_in(root, "__MACOSX", b"")
    before = contents(root)
    assert main(["grade", str(root), "--key", KEY, "--out", str(out), "--timeout", "8"]) == 0
    return SimpleNamespace(
        rows=read_rows(out / "grades.csv"),
        tasks=read_rows(out / "grades" / "1_least_squares.csv"),
        feedback=lambda who: (out / "feedback" / who / "1_least_squares.html").read_text("utf-8"),
        unchanged=contents(root) == before,
        out=out,
    )


@pytest.mark.parametrize(
    ("student", "points", "status", "note"),
    [
        ("model", "100", "graded", "same answers as the master"),
        ("blank", "0", "graded", "no id was typed"),
        ("flipped", "45", "graded", "'task_5a' was edited"),
        ("borrower", "0", "graded", "'task_5a' asks for input()"),
        (ACCENTS, "100", "graded", "'task_1' was duplicated"),
        (ACCENTS, "100", "graded", "'task_3' was deleted"),
        (ACCENTS, "100", "graded", "'1 / 0' raised ZeroDivisionError"),
        (ACCENTS, "100", "graded", "asks for input()"),
        (ACCENTS, "100", "graded", "calls sys.exit"),
        ("endless", "", "timed out", "'while True: print("),
        ("crash", "", "crashed", "os._exit"),
        ("copier", "", "wrong id", "'model'"),
        ("master", "", "wrong id", "'example'"),
        ("last year", "", "wrong key", str(course_seed("spring"))),
        ("007", "", "unreadable", "JSONDecodeError"),
        ("'=1+1", "", "unreadable", "can't be read"),
        ("other notebook", "", "unreadable", "another notebook"),
        ("renamed", "", "missing", "holds final.ipynb"),
    ],
)
def test_each_row_has_its_points_or_its_cause(graded, student, points, status, note):
    row = graded.rows[student]
    assert (row["points"], row["status"], row["out_of"]) == (points, status, "100")
    assert note in row["notes"]


def test_wrong_answers_cost_their_own_tasks(graded):
    lost = [task for task in ASSIGNMENT.points if graded.tasks["flipped"][task] == "0"]
    assert lost == ["task_3", "task_4", "task_5a", "task_5b", "task_6"]


def test_submissions_are_unchanged_and_each_has_one_row(graded):
    assert graded.unchanged and len(graded.rows) == 14


def test_names_stay_text_in_the_workbook(graded):
    cells = openpyxl.load_workbook(graded.out / "grades.xlsx").active["A"]
    assert {"007", "=1+1", ACCENTS} <= {cell.value for cell in cells if cell.data_type == "s"}


def test_feedback_has_hints_but_no_hidden_values_or_markup(graded):
    page = graded.feedback("flipped")
    assert "45 of 100" in page and "Beware: u[-1]" in page
    assert "<td>Take N and n from the shape of phi.</td>" in page
    assert "default_rng" not in page and "same answers" not in graded.feedback("model")
    assert "&lt;script&gt;" in graded.feedback(ACCENTS)
    assert "not a zero" in graded.feedback("endless")


def test_a_broken_test_is_not_a_zero(tmp_path):
    hand_in(tmp_path, "one", notebook("one"))
    broken = copy.deepcopy(ASSIGNMENT)
    find(broken.master, "task_1").source += "\nmisspelt"
    (work,) = grader.grade_all(collect([tmp_path / "one"], broken, None), 30, 1)
    assert (work.status, work.total) == ("grader error", None)


def test_without_a_key_each_notebook_keeps_its_seed(tmp_path):
    for student, key in [("one", KEY), ("ONE", KEY), ("two", "spring")]:
        work = notebook(student, key=key)
        find(work, "valve").source += "\n1"
        hand_in(tmp_path, student + "_" * student.isupper(), work)
    upper, one, two = collect(student_folders(tmp_path), ASSIGNMENT, None)
    assert (one.seed, two.seed) == (course_seed(KEY), course_seed("spring"))
    assert not one.notes and "its own seed" in two.notes[0] and two.status == "pending"
    assert upper.private_notes == [
        "the same id, and so the same data, as one",
        "the same answers as one, two",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["class", "--key", "misspelt"], "no 1_least_squares notebook was released with the key"),
        (["class", "--assignment", "5"], "choose from"),
        (["class", "--assignment", "2"], "found nothing to grade"),
        (["class/one"], "found nothing to grade"),
        (["nowhere"], "is not a folder"),
        (["class", "--out", "class"], "mix with the submissions"),
        (["class", "--timeout", "0"], "--timeout must be"),
    ],
)
def test_a_bad_call_writes_nothing(tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    hand_in(tmp_path / "class", "one", notebook("one"))
    before = contents(tmp_path)
    assert main(["grade", *options]) == 1
    assert message in capsys.readouterr().err and contents(tmp_path) == before


def test_a_release_replaces_an_earlier_one_but_never_work(tmp_path, capsys):
    release = ["assignments", "--out", str(tmp_path)]
    assert main(release) == 0 and main([*release, "--key", KEY]) == 0
    assert len(contents(tmp_path)) == 4
    path = tmp_path / FILE
    assert f"seed = {course_seed(KEY)}" in path.read_text("utf-8")
    path.write_bytes(path.read_bytes().replace(b"# YOUR CODE HERE", b"mine = 1", 1))
    before = contents(tmp_path)
    assert main(release) == 1
    assert "has been worked in" in capsys.readouterr().err and contents(tmp_path) == before


def test_without_nbgrader_the_message_names_the_extra(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "nbgrader", None)
    assert main(["assignments", "--out", str(tmp_path)]) == 1
    assert "[grade]" in capsys.readouterr().err
