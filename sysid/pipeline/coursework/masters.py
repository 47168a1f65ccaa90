"""Master notebooks, and the student versions that nbgrader cuts from them."""

import copy
import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
from nbgrader import preprocessors, utils

from sysid.pipeline.files import NOTEBOOKS
from sysid.pipeline.parameters import defaults

MASTERS = NOTEBOOKS / "assignments"


def grade_id(cell: Any) -> str:
    """The name by which nbgrader knows a cell; empty for prose and for a student's own cells."""
    return str(cell.get("metadata", {}).get("nbgrader", {}).get("grade_id", ""))


def fingerprint(cells: list[Any]) -> str:
    """A checksum of the cells' text."""
    text = json.dumps(["".join(cell["source"]) for cell in cells])
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Assignment:
    """A master notebook, and the same without solutions, hidden tests and outputs."""

    name: str
    master: Any
    blank: Any

    @classmethod
    def load(cls, name: str) -> "Assignment":
        master = nbformat.read(MASTERS / f"{name}.ipynb", as_version=4)
        blank = copy.deepcopy(master)
        steps = (
            preprocessors.CheckCellMetadata(),
            preprocessors.LockCells(),
            preprocessors.ClearSolutions(),
            # The set-up cell has a hidden part too: the helpers that the tests share.
            preprocessors.ClearHiddenTests(enforce_metadata=False),
            preprocessors.ClearOutput(),
        )
        try:
            for step in steps:
                blank, _ = step.preprocess(blank, {})
        except (RuntimeError, nbformat.ValidationError) as error:
            cause = error.__context__ or error
            raise ValueError(f"the master {name}.ipynb is malformed: {cause}") from None
        for cell in blank.cells:
            cell.source = cell.source.rstrip()
        return cls(name, master, blank)

    @property
    def seed(self) -> int:
        """The seed of a course that has no key."""
        return defaults(self.master)["seed"]

    @property
    def points(self) -> dict[str, float]:
        """What each test cell is worth."""
        tests = (c for c in self.master.cells if utils.is_grade(c) and not utils.is_solution(c))
        return {grade_id(cell): cell.metadata.nbgrader.points for cell in tests}

    def release(self, seed: int) -> bytes:
        """The student's file, with an empty id and the course's seed."""
        notebook = copy.deepcopy(self.blank)
        for cell in notebook.cells:
            if "parameters" in cell.metadata.get("tags", []):
                cell.source = re.sub(r'(?m)^student_id = ".*?"', 'student_id = ""', cell.source)
                cell.source = re.sub(r"(?m)^seed = \d+", f"seed = {seed}", cell.source)
                cell.metadata.deletable = False
        notebook.metadata["sysid"] = {"released": fingerprint(notebook.cells)}
        return (nbformat.writes(notebook) + "\n").encode()


def load_assignments(only: str | None = None) -> list[Assignment]:
    """Every assignment, or the one with this name or number."""
    names = sorted(path.stem for path in MASTERS.glob("*.ipynb"))
    wanted = Path(only or "").stem
    chosen = [name for name in names if wanted in ("", name, name.partition("_")[0])]
    if not chosen:
        raise ValueError(f"no assignment {only!r}; choose from: {', '.join(names)}")
    return [Assignment.load(name) for name in chosen]


def holds_work(path: Path) -> bool:
    """Whether a file is anything but a student version as it was released."""
    try:
        notebook = json.loads(path.read_bytes())
        return notebook["metadata"]["sysid"]["released"] != fingerprint(notebook["cells"])
    except FileNotFoundError:
        return False
    except (ValueError, KeyError, TypeError):
        return True
