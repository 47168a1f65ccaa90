"""The lecturer's tables and the students' feedback pages."""

import csv
import io
from html import escape
from pathlib import Path
from typing import Any

from nbgrader import utils
from openpyxl import Workbook

from sysid.pipeline.coursework.masters import grade_id
from sysid.pipeline.coursework.submissions import Submission

PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 sans-serif; max-width: 52em; margin: 2em auto; padding: 0 1em }}
table {{ border-collapse: collapse; width: 100% }}
th, td {{ text-align: left; vertical-align: top; padding: .4em; border-bottom: 1px solid #ccc }}
th, td {{ white-space: nowrap }}
td:last-child, blockquote {{ white-space: pre-wrap; overflow-wrap: anywhere; width: 90% }}
</style>
<h1>{title}</h1>
{body}
</html>
"""


def _one_line(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text[:2000])


def summary(work: Submission) -> dict[str, Any]:
    """A submission's row in the table of grades."""
    notes = work.notes + work.private_notes
    if work.total is None and work.scores:
        notes.insert(1, f"{sum(work.scores.values()):g} points were earned before that")
    return {
        "student": _one_line(work.student),
        "assignment": work.assignment.name,
        "points": work.total,
        "out_of": sum(work.assignment.points.values()),
        "status": work.status,
        "notes": _one_line("; ".join(dict.fromkeys(notes))),
    }


def _csv(rows: list[dict[str, Any]]) -> bytes:
    def text(value: Any) -> str:
        if isinstance(value, str):  # the apostrophe keeps a spreadsheet from running a formula
            return f"'{value}" if value.lstrip().startswith(tuple("=+-@")) else value
        return "" if value is None else f"{value:g}"

    buffer = io.StringIO()
    csv.writer(buffer).writerows([rows[0], *(map(text, row.values()) for row in rows)])
    return buffer.getvalue().encode("utf-8-sig")  # without the mark, Excel garbles accents


def _workbook(rows: list[dict[str, Any]]) -> bytes:
    """The same table with typed cells: from a CSV file, a spreadsheet reads the id 007 as 7."""
    book, buffer = Workbook(), io.BytesIO()
    for row in [list(rows[0]), *(list(row.values()) for row in rows)]:
        book.active.append(row)
        for cell in book.active[book.active.max_row]:
            if isinstance(cell.value, str):
                cell.data_type = "s"
    book.save(buffer)
    return buffer.getvalue()


def _feedback(work: Submission) -> bytes:
    """Points, hints and the student's own text. No test's code or values, and no solution."""
    points = work.assignment.points
    if work.total is None:
        parts = [f"<p><b>Not graded: {work.status}.</b> This is not a zero; ask your lecturer.</p>"]
    else:
        parts = [f"<p><b>{work.total:g} of {sum(points.values()):g} points</b></p>"]
    parts += [f"<p>Note: {escape(note)}</p>" for note in dict.fromkeys(work.notes)]
    if work.scores:
        parts.append("<table><tr><th>Task</th><th>Points</th><th>Comment</th></tr>")
        for name, most in points.items():
            score = f"{work.scores[name]:g} of {most:g}" if name in work.scores else "not run"
            hint = escape(work.hints.get(name, ""))
            parts.append(f"<tr><td>{escape(name)}</td><td>{score}</td><td>{hint}</td></tr>")
        parts.append("</table>")
    written = {grade_id(cell) for cell in work.assignment.blank.cells if utils.is_solution(cell)}
    for name, kind, source in work.cells:
        if kind == "markdown" and name in written:
            parts.append(f"<h2>{escape(name)}</h2><blockquote>{escape(source)}</blockquote>")
    title = escape(f"{work.assignment.name}: {work.student}")
    return PAGE.format(title=title, body="\n".join(parts)).encode(errors="replace")


def result_files(works: list[Submission], out: Path) -> dict[Path, bytes]:
    """Every file that a grading run writes."""
    rows = [summary(work) for work in works]
    files = {out / "grades.csv": _csv(rows), out / "grades.xlsx": _workbook(rows)}
    by_task: dict[str, list[dict[str, Any]]] = {}
    for work, row in zip(works, rows, strict=True):
        name = work.assignment.name
        files[out / "feedback" / work.student / f"{name}.html"] = _feedback(work)
        tasks = {task: work.scores.get(task) for task in work.assignment.points}
        by_task.setdefault(name, []).append(row | tasks)
    return files | {out / "grades" / f"{name}.csv": _csv(rows) for name, rows in by_task.items()}
