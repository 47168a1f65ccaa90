"""`sysid assignments` and `sysid grade`: hand out coursework, and mark what comes back."""

import argparse
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sysid.data.arrays import as_count
from sysid.pipeline.files import check_not_reference, write_files


def register(subparsers: Any) -> None:
    release = subparsers.add_parser("assignments", help="write the students' notebooks")
    release.add_argument("--key", help="any text; another key gives every student other data")
    release.add_argument("--out", type=Path, default="build/assignments", help="(%(default)s)")
    release.set_defaults(action=_release)
    grade = subparsers.add_parser(
        "grade",
        help="write grades.csv and feedback",
        description="Runs the students' code with your rights: use a container or a spare account.",
    )
    grade.add_argument("submissions", type=Path, help="a folder that has one folder per student")
    grade.add_argument("--key", help="grade only notebooks that were released with this key")
    grade.add_argument("--assignment", help="only this one, such as 1_least_squares or 1")
    grade.add_argument("--out", type=Path, default="build", help="(%(default)s)")
    grade.add_argument("--timeout", type=int, default=30, help="seconds for one cell (30)")
    grade.add_argument("-j", "--jobs", type=int, default=2, help="notebooks at a time (2)")
    grade.set_defaults(action=_grade)


def _check_ready(out: Path) -> None:
    if find_spec("nbgrader") is None:
        raise ValueError("this needs nbgrader; in the checkout, run: pip install '.[grade]'")
    check_not_reference(out)
    if out.exists() and not out.is_dir():
        raise ValueError(f"{out} is a file; name a folder with --out")


def _release(arguments: argparse.Namespace) -> None:
    _check_ready(arguments.out)
    from sysid.pipeline.coursework.identity import course_seed
    from sysid.pipeline.coursework.masters import holds_work, load_assignments

    key, files = arguments.key, {}
    for assignment in load_assignments():
        path = arguments.out / f"{assignment.name}.ipynb"
        if holds_work(path):
            raise ValueError(f"{path} has been worked in; move it, or choose another --out")
        files[path] = assignment.release(assignment.seed if key is None else course_seed(key))
    write_files(files)
    course = "no course key" if key is None else f"the course key {key!r}"
    print(f"{len(files)} assignments in {arguments.out}, with {course}")


def _grade(arguments: argparse.Namespace) -> None:
    root, out = arguments.submissions.expanduser(), arguments.out
    timeout, jobs = as_count(arguments.timeout, "--timeout", 1), as_count(arguments.jobs, "-j", 1)
    _check_ready(out)
    feedback = (out / "feedback").resolve()
    if feedback.is_relative_to(root.resolve()) or root.resolve().is_relative_to(feedback):
        raise ValueError(f"results in {out} would mix with the submissions; choose another --out")
    from sysid.pipeline.coursework.grader import grade_all
    from sysid.pipeline.coursework.masters import load_assignments
    from sysid.pipeline.coursework.results import result_files, summary
    from sysid.pipeline.coursework.submissions import collect, student_folders

    folders, works = student_folders(root), []
    assignments = load_assignments(arguments.assignment)
    for assignment in assignments:
        handed_in = collect(folders, assignment, arguments.key)
        if any(work.status != "missing" for work in handed_in):
            works += handed_in
    if not works:
        example = root / "STUDENT" / f"{assignments[0].name}.ipynb"
        raise ValueError(f"found nothing to grade; a submission is a file such as {example}")
    for path in sorted(root.glob("[!.]*")):
        if not path.is_dir():
            print(f"Skipped {path.name!r}: it is not in a student's folder")
    print("Running the students' code with your rights.", flush=True)
    for work in grade_all(works, timeout, jobs):
        row = summary(work)
        result = row["status"] if work.total is None else f"{work.total:g} of {row['out_of']:g}"
        print(f"{row['assignment']}, {row['student']}: {result}", flush=True)
    write_files(result_files(works, out))
    graded = sum(work.total is not None for work in works)
    print(f"Graded {graded} of {len(works)}; see {out / 'grades.csv'} and {out / 'feedback'}")
