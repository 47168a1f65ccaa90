"""Grade a class of model answers: a small one beside `nbgrader autograde`, then one of 30."""

import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from timing import best_time, compare

from sysid.pipeline.files import NOTEBOOKS

MASTER = NOTEBOOKS / "assignments" / "1_least_squares.ipynb"


def hand_in(folder, size, inner=""):
    for number in range(size):
        path = folder / f"student{number}" / inner / MASTER.name
        path.parent.mkdir(parents=True)
        text = MASTER.read_text("utf-8").replace(r"\"example\"", rf"\"student{number}\"")
        path.write_text(text, "utf-8")


def main():
    if find_spec("nbgrader") is None:
        print("| grading | skipped: run `make assignments` first, to install nbgrader | | | | |")
        return
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        # nbgrader starts `alembic` and `python` by name.
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        options = {"cwd": root, "env": os.environ | {"PATH": path}, "capture_output": True}

        def run(command):
            arguments = [sys.executable, "-m", *command.split()]
            return subprocess.run(arguments, check=True, **options).stdout

        def ours(size):
            assert run(f"sysid grade class{size}").count(b"100 of 100") == size

        hand_in(root / "class6", 6)
        hand_in(root / "class30", 30)
        hand_in(root / "submitted", 6, "one")
        (root / "source" / "one").mkdir(parents=True)
        shutil.copy(MASTER, root / "source" / "one")
        run("nbgrader generate_assignment one --ClearHiddenTests.enforce_metadata=False")
        peer = "nbgrader autograde one --force"
        compare("grade 6 students", lambda: ours(6), "nbgrader autograde", lambda: run(peer), 2)
        print(f"| grade 30 students | | | {best_time(lambda: ours(30)):.3g} s | | under 180 s |")
