"""Read what a class handed in, and decide whose data each notebook is graded on."""

import ast
import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from nbgrader import utils

from sysid.pipeline.coursework.identity import course_seed, plain_id
from sysid.pipeline.coursework.masters import Assignment, grade_id

MAX_BYTES = 100 * 2**20


class Cell(NamedTuple):
    """All that is taken from a student's cell. Its outputs and other metadata are ignored."""

    name: str
    kind: str
    source: str


@dataclass
class Submission:
    """One student's notebook for one assignment, and what became of it."""

    student: str
    assignment: Assignment
    cells: list[Cell] = field(default_factory=list)
    seed: int | None = None
    status: str = "pending"
    notes: list[str] = field(default_factory=list)
    # For the lecturer only, since they name other students.
    private_notes: list[str] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    hints: dict[str, str] = field(default_factory=dict)

    @property
    def total(self) -> float | None:
        """None unless every test ran, so that no failure looks like a zero."""
        return sum(self.scores.values()) if self.status == "graded" else None

    def stop(self, status: str, cause: str) -> None:
        self.status = status
        self.notes.insert(0, cause)


def student_folders(root: Path) -> list[Path]:
    """The folders in `root`, without those that editors and archivers add."""
    if not root.is_dir():
        raise ValueError(f"{root} is not a folder; name the one that has a folder per student")
    folders = (path for path in sorted(root.iterdir()) if path.is_dir())
    return [path for path in folders if not path.name.startswith((".", "__MACOSX"))]


def _assigned(cells: list[Cell], name: str) -> list[Any]:
    """The values that the cells give to a variable; for an expression, its text."""
    values = []
    for cell in cells:
        for line in cell.source.splitlines() if cell.kind == "code" else []:
            try:
                statement = ast.parse(line).body[0] if line.startswith(name) else None
            except (SyntaxError, ValueError):
                continue
            if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == name:
                value = statement.value
                values.append(value.value if isinstance(value, ast.Constant) else line)
    return values


def _read_cells(path: Path) -> list[Cell]:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES // 2**20} MB; clear its outputs")
    cells = json.loads(path.read_bytes())["cells"]
    return [Cell(grade_id(cell), cell["cell_type"], "".join(cell["source"])) for cell in cells]


def _answers(cells: list[Cell], assignment: Assignment) -> tuple[str, ...]:
    """The text of the answer cells that were filled in, without spacing."""
    stubs = {grade_id(c): c.source for c in assignment.blank.cells if utils.is_solution(c)}
    filled = (cell for cell in cells if stubs.get(cell.name, cell.source) != cell.source)
    return tuple("".join(cell.source.split()) for cell in filled)


def _read(folder: Path, assignment: Assignment) -> Submission:
    work, path = Submission(folder.name, assignment), folder / f"{assignment.name}.ipynb"
    try:
        if not path.is_file():
            others = ", ".join(sorted(other.name for other in folder.iterdir()))
            work.stop("missing", f"no {path.name}; the folder holds {others or 'nothing'}")
            return work
        work.cells = _read_cells(path)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        work.stop("unreadable", f"{path.name} can't be read ({type(error).__name__}: {error})")
        return work
    typed = [str(value) for value in _assigned(work.cells, "student_id") if plain_id(value)]
    foreign = [value for value in typed if plain_id(value) != plain_id(folder.name)]
    # Later cells may have a `seed` of the student's own; the data is drawn before them.
    names = [cell.name for cell in work.cells]
    before_setup = work.cells[: names.index("setup")] if "setup" in names else []
    seeds = _assigned(before_setup, "seed") or _assigned(work.cells, "seed")[:1]
    work.seed = seeds[-1] if seeds and isinstance(seeds[-1], int) else None
    answer_cells = {grade_id(cell) for cell in assignment.blank.cells if utils.is_solution(cell)}
    if answer_cells.isdisjoint(names):
        cause = "it is another notebook, or its cells' metadata was removed"
        work.stop("unreadable", f"{path.name} has no answer cell of this assignment: {cause}")
    elif foreign or not plain_id(folder.name):
        ids = f"the notebook's id is {(foreign or [''])[0]!r}, the folder's {folder.name!r}"
        work.stop("wrong id", f"{ids}: it was not worked on this student's data")
    elif not typed:
        work.notes.append("no id was typed, so the folder's name was used")
    return work


def _settle_seeds(works: list[Submission], assignment: Assignment, key: str | None) -> None:
    """Each notebook is graded on the seed that it holds, or not at all."""
    held = Counter(work.seed for work in works if work.seed is not None)
    usual = max(held, key=held.__getitem__, default=assignment.seed)
    expected = usual if key is None else course_seed(key)
    if held and expected not in held:
        raise ValueError(
            f"no {assignment.name} notebook was released with the key {key!r}; give the key "
            "that was used then, or none to take each notebook's own"
        )
    for work in works:
        if work.seed is None:
            work.seed = expected
        elif work.seed != expected and key is None:
            work.notes.append(f"graded on its own seed, {work.seed}; most have {expected}")
        elif work.seed != expected:
            work.stop("wrong key", f"its seed is {work.seed}, but the key gives {expected}")


def _note_twins(works: list[Submission], assignment: Assignment) -> None:
    """Point out folders with one id, and notebooks with the same answers."""
    model = [Cell(grade_id(cell), cell.cell_type, cell.source) for cell in assignment.master.cells]
    groups: dict[tuple[str, Any], list[Submission]] = defaultdict(list)
    for work in works:
        groups["id, and so the same data,", plain_id(work.student)].append(work)
        answers = _answers(work.cells, assignment)
        if answers and answers == _answers(model, assignment):
            work.private_notes.append("the same answers as the master")
        elif len(answers) > 2:  # one or two short functions can agree by chance
            groups["answers", answers].append(work)
    for (what, _), group in groups.items():
        for work in group if len(group) > 1 else []:
            others = ", ".join(other.student for other in group if other is not work)
            work.private_notes.append(f"the same {what} as {others}")


def collect(folders: list[Path], assignment: Assignment, key: str | None) -> list[Submission]:
    """One submission per folder. Those that can be run have the status "pending"."""
    works = [_read(folder, assignment) for folder in folders]
    _settle_seeds([work for work in works if work.status == "pending"], assignment, key)
    _note_twins(works, assignment)
    return works
