"""Run a submission under the master's tests, with nbgrader, in a kernel of its own."""

import asyncio
import subprocess
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat.v4 import new_code_cell, new_notebook
from nbgrader import utils
from nbgrader.preprocessors import Execute

from sysid.pipeline.coursework.masters import grade_id
from sysid.pipeline.coursework.submissions import Cell, Submission
from sysid.pipeline.kernel import IsolatedKernel

INSIDE = "__import__('importlib').import_module('sysid.pipeline.coursework.inside')"
PLAIN_WORDS = {
    "StdinNotImplementedError": "asks for input(), which nobody answers during grading",
    "SystemExit": "calls sys.exit or exit",
}


class Step(NamedTuple):
    """A cell to run. `role` is "setup", "student", "given" or "test"."""

    role: str
    name: str
    cell: Any


class SilentKernel(IsolatedKernel):
    """Also keeps what a student's subprocesses and C libraries print off the terminal."""

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        await super().start_kernel(**options | quiet)


def _repair(work: Submission) -> list[Cell]:
    """The student's cells, with each locked cell as released, and a note on each that wasn't."""
    blank = [cell for cell in work.assignment.blank.cells if grade_id(cell)]
    cells, order = list(work.cells), [grade_id(cell) for cell in blank]
    for position, released in enumerate(blank):
        original = Cell(grade_id(released), released.cell_type, released.source)
        copies = [cell for cell in cells if cell.name == original.name]
        if not utils.is_locked(released):
            continue
        if not copies:
            later = (i for i, cell in enumerate(cells) if cell.name in order[position:])
            cells.insert(next(later, len(cells)), original)
            work.notes.append(f"cell '{original.name}' was deleted, and has been restored")
        if len(copies) > 1:
            work.notes.append(f"cell '{original.name}' was duplicated, and counts once")
        if any(cell.kind != original.kind or _text(cell) != _text(original) for cell in copies):
            work.notes.append(f"cell '{original.name}' was edited, and has been restored")
        cells = [original if cell.name == original.name else cell for cell in cells]
    return cells


def _text(cell: Cell) -> list[str]:
    return cell.source.split()


def _steps(work: Submission) -> Iterator[Step]:
    """The notebook as the student ran it, with each whole test after its visible part."""
    master = {grade_id(cell): cell for cell in work.assignment.master.cells if grade_id(cell)}
    identity = f"student_id = {work.student!r}\nseed = {work.seed}\n"
    setup, cells = identity + master["setup"].source, _repair(work)
    yield Step("setup", "the start", new_code_cell(f"{INSIDE}.prepare(get_ipython())"))
    for index, (name, kind, source) in enumerate(cells):
        if kind != "code":
            continue
        if name == "setup":
            yield Step("setup", name, new_code_cell(identity + source))
        elif name in master and utils.is_locked(master[name]):
            yield Step("given", name, new_code_cell(source))
        else:
            label = name or source.strip().partition("\n")[0][:40]
            yield Step("student", label, new_code_cell(source))
        if name in work.assignment.points and all(c.name != name for c in cells[index + 1 :]):
            call = f"{INSIDE}.run_test({setup!r}, {master[name].source!r}, globals())"
            metadata = {"nbgrader": master[name].metadata.nbgrader}
            yield Step("test", name, new_code_cell(call, metadata=metadata))


def _record(work: Submission, step: Step) -> None:
    """Enter a finished step into the submission's scores, hints and notes."""
    error = next((out for out in step.cell.outputs if out.output_type == "error"), None)
    if step.role == "test":
        step.cell.outputs = [error] if error else []  # nbgrader would fail a test for a warning
        work.scores[step.name] = utils.determine_grade(step.cell)[0]
        if not error:
            work.hints.pop(step.name, None)
    if not error:
        return
    message = PLAIN_WORDS.get(error.ename, f"raised {error.ename}: {error.evalue[:200]}")
    if error.ename == "Hint" and step.name in work.assignment.points:
        work.hints.setdefault(step.name, error.evalue[:1500])
        cause = error.evalue.partition(":")[0]
        if cause in PLAIN_WORDS:
            work.notes.append(f"the answer to '{step.name}' {PLAIN_WORDS[cause]}")
    elif step.role in ("setup", "test"):
        # Students' code runs inside `checks.hint` only, so this is not a wrong answer.
        work.private_notes.append(message)
        work.stop("grader error", f"the grader's own code failed in cell '{step.name}'")
    elif step.role == "student" and error.ename != "NotImplementedError":
        work.notes.append(f"cell '{step.name}' {message}")


async def _grade(work: Submission, timeout: int, cancelled: threading.Event) -> None:
    steps = list(_steps(work))
    runner = Execute(
        kernel_manager_class=SilentKernel,
        kernel_name="python3",
        extra_arguments=["--IPKernelApp.capture_fd_output=False"],
        timeout=timeout,
        interrupt_on_timeout=False,
        shutdown_kernel="immediate",
        store_widget_state=False,
    )
    runner.nb = new_notebook(cells=[step.cell for step in steps])
    runner.log.disabled = True  # the row says it better
    runner.reset_execution_trackers()
    where = "the start"
    try:
        async with runner.async_setup_kernel():
            for index, step in enumerate(steps):
                where = f"cell '{step.name}'"
                runner.timeout = max(timeout, 60) if step.role == "setup" else timeout
                await runner.async_execute_cell(step.cell, index, store_history=step.role != "test")
                _record(work, step)
                if work.status != "pending" or cancelled.is_set():
                    return
        work.status = "graded"
    except CellTimeoutError:
        work.stop("timed out", f"{where} was still running after {runner.timeout} s")
    except DeadKernelError:
        work.stop("crashed", f"the kernel died in {where}")
    except Exception as error:  # whatever it is, the rest of the class is still graded
        work.stop("grader error", f"{type(error).__name__} at {where}: {error}")


def grade_all(works: list[Submission], timeout: int, jobs: int) -> Iterator[Submission]:
    """Grade the pending submissions, `jobs` at a time. Yields every submission, in order."""
    cancelled = threading.Event()

    def grade(work: Submission) -> Submission:
        if work.status == "pending" and not cancelled.is_set():
            asyncio.run(_grade(work, timeout, cancelled))
        return work

    with ThreadPoolExecutor(jobs) as pool:
        try:
            yield from pool.map(grade, works)
        finally:
            cancelled.set()
