"""The four masters, run in this process for several students."""

import contextlib
import copy
import io
import re
import unicodedata

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sysid
from sysid import plots
from sysid.pipeline.coursework import checks, plants
from sysid.pipeline.coursework.identity import course_seed, plain_id, student_rng
from sysid.pipeline.coursework.inside import run_test
from sysid.pipeline.coursework.masters import grade_id, load_assignments
from sysid.pipeline.files import named_outputs
from sysid.pipeline.parameters import defaults

ASSIGNMENTS = {assignment.name[0]: assignment for assignment in load_assignments()}
# The tasks that are answered by numbers, and the variables that hold them.
NUMBERS = {
    "1": {
        "task_4": "delay theta_hat theta_errors",
        "task_5b": "prediction_rms simulation_rms",
        "task_6": "ratios_right ratios_small",
        "task_7": "theta_valve kappas",
    },
    "2": {
        "task_3": "monday_order monday_direction monday_frequency",
        "task_4": "tuesday_order tuesday_gains",
        "task_6": "u_design design_errors",
        "task_7": "theta_hat theta_errors",
    },
    "3": {
        "task_5": "choices",
        "task_6": "structure evidence",
        "task_7": "draughty_orders draughty_costs",
    },
    "4": {"task_4": "coverage", "task_6": "exponents lengths", "task_7": "kept_thetas probability"},
}
each_assignment = pytest.mark.parametrize("number", ASSIGNMENTS)


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    monkeypatch.setattr(plots, "show", lambda figure, alt: plt.close(figure))
    with plt.rc_context():
        yield


def solve(number, student, notebook="master"):
    """A student's variables after running all but the tests, of the master or the blank."""
    assignment, variables = ASSIGNMENTS[number], {"student_id": student, "seed": 7}
    for cell in getattr(assignment, notebook).cells:
        if cell.cell_type == "code" and grade_id(cell) not in ("", *assignment.points):
            with contextlib.suppress(NotImplementedError):
                exec(cell.source, variables)
    return variables


def failures(number, variables, tasks=None):
    """The hint of each test that these variables fail."""
    cells = {grade_id(cell): cell.source for cell in ASSIGNMENTS[number].master.cells}
    hints = {}
    for task in tasks or ASSIGNMENTS[number].points:
        try:
            run_test(cells["setup"], cells[task], variables)
        except checks.Hint as hint:
            hints[task] = str(hint)
    return hints


def four_digits(value):
    array = np.asarray(value)
    return np.vectorize(lambda x: float(f"{x:.4g}"))(array) if array.dtype.kind == "f" else value


@each_assignment
def test_own_numbers_pass_even_rounded_and_copied_ones_fail(number):
    names = " ".join(NUMBERS[number].values()).split()
    mine, theirs = solve(number, "Étudiant Un"), solve(number, "007")
    assert failures(number, mine) == {}
    rounded = theirs | {name: four_digits(theirs[name]) for name in names}
    assert failures(number, rounded, NUMBERS[number]) == {}
    copied = mine | {name: theirs[name] for name in names}
    assert set(failures(number, copied, NUMBERS[number])) == set(NUMBERS[number])


@each_assignment
def test_a_blank_fails_every_test(number):
    hints = failures(number, solve(number, "student one", "blank"))
    assert set(hints) == set(ASSIGNMENTS[number].points)


@pytest.mark.parametrize(
    ("number", "task", "name", "function"),
    [
        ("1", "task_2a", "least_squares", lambda *a: sysid.least_squares(*a).params),
        ("1", "task_3", "standard_errors", lambda *a: sysid.least_squares(*a).std_errors),
        ("2", "task_1", "excitation_order", lambda u, most: min(sysid.excitation_order(u), most)),
        ("4", "task_1", "group", sysid.gordon_group),
    ],
)
def test_calling_the_package_earns_nothing(number, task, name, function):
    hints = failures(number, {"student_id": "one", "seed": 0, name: function}, [task])
    assert "yourself" in hints[task]


@pytest.mark.parametrize(
    ("number", "task", "name", "right", "wrong"),
    [
        ("1", "task_1", "regressors", "u[t - nk - i]", "u[t - max(nk, 1) - i]"),
        ("1", "task_2b", "least_squares", "(r, q.T @ target)", "(phi.T @ phi, phi.T @ target)"),
        ("1", "task_3", "standard_errors", " - phi.shape[1]", " - 2"),
        ("1", "task_5a", "simulate", " if t - nk - i >= 0", ""),
        ("2", "task_1", "excitation_order", "1e-8 * values[0]", "1e-8"),
        ("2", "task_2", "prbs", "for k in taps", "for k in taps[:2]"),
        ("2", "task_5", "predicted_errors", "[[1, rho], [rho, 1]]", "[[1, 0], [0, 1]]"),
        ("3", "task_1b", "anderson", "1 - alpha / 2", "0.975"),
        ("3", "task_2", "costs", "1, most)", "1, m)"),
        ("3", "task_4", "validation_costs", "split - most", "split"),
        ("4", "task_3", "keep", "sums < 0) >= q", "sums < 0) > 0"),
        ("4", "task_5", "invert", "y - theta", "y + theta"),
    ],
)
def test_a_usual_mistake_is_caught(number, task, name, right, wrong):
    variables, cells = {"student_id": "one", "seed": 0}, ASSIGNMENTS[number].master.cells
    for cell in cells:
        if grade_id(cell) == "setup" or cell.source.startswith("def "):
            exec(cell.source, variables)
    assert failures(number, variables, [task]) == {}
    exec(next(c.source for c in cells if grade_id(c) == name).replace(right, wrong), variables)
    assert task in failures(number, variables, [task])


@each_assignment
def test_the_student_version_gives_nothing_away(number):
    assignment = ASSIGNMENTS[number]
    released = nbformat.read(io.BytesIO(assignment.release(course_seed("autumn"))), 4)
    assert defaults(released) == {"student_id": "", "seed": course_seed("autumn")}
    for master, cell in zip(assignment.master.cells, released.cells, strict=True):
        assert not cell.get("outputs") and "###" not in cell.source
        for secret in re.findall(r"(?s)### BEGIN[A-Z ]+(.*?)### END", master.source):
            assert max(secret.splitlines(), key=len).strip() not in cell.source
        if cell.cell_type == "markdown" and grade_id(cell):
            assert cell.source == "YOUR ANSWER HERE"


@each_assignment
def test_the_stated_points_are_the_graded_ones(number):
    assignment = ASSIGNMENTS[number]
    text = "\n".join(cell.source for cell in assignment.master.cells)
    graded = {}
    for task, points in assignment.points.items():
        graded[task[5]] = graded.get(task[5], 0) + points
    for pattern in (r"\| (\d)\. .* \| (\d+) \|", r"## (\d)\. .* \((\d+) points\)"):
        assert {task: int(points) for task, points in re.findall(pattern, text)} == graded
    assert sum(graded.values()) == 100 and not named_outputs(assignment.master)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text("abzÉéñüßÅøİЖжΣς学生07", min_size=1), st.sampled_from(["NFC", "NFD", "NFKC"]))
def test_the_spelling_of_an_id_does_not_matter(name, form):
    assert plain_id(f" {unicodedata.normalize(form, name.upper())}_") == plain_id(name) != ""


def test_a_record_obeys_its_difference_equation():
    plant = plants.Resonator("one", 0)
    u = sysid.prbs(4000)
    fit = sysid.arx(plant.run(u), u, na=2, nb=3, intercept=False)
    # The nominal model is off by a rounding to 0.01, and by noise of 0.003.
    assert np.all(np.abs(fit.params - plant.nominal) < 0.017 + 4 * fit.std_errors)
    assert fit.cost == pytest.approx(plant.noise_std**2, rel=4 * np.sqrt(2 / 4000))
    with pytest.raises(ValueError, match="actuator"):
        plant.run(2 * u)


def test_data_depends_on_student_key_and_record_only():
    def first(student, seed, record=0):
        return plants.Tank(student, seed).record(record)[0][0]

    used = plants.Tank("one", 1)
    used.record(5)
    assert copy.copy(used).record()[0][0] == first("ONE", 1)
    others = [first("two", 1), first("one", 2), first("one", 1, 1), first("学生", 1)]
    assert len({first("one", 1), *others}) == 5
    with pytest.raises(checks.Hint, match="Type your id"):
        student_rng(" ", 0, "plant")
