"""`sysid report`: identify a model from the user's file."""

import argparse
from pathlib import Path
from typing import Any

from sysid.pipeline import parameters
from sysid.pipeline.files import NOTEBOOKS, check_not_reference, named_outputs, write_files


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("report", help="identify a model from your own file")
    parser.add_argument("file", nargs="?", type=Path, help="text, .xlsx or .mat (a shipped record)")
    parser.add_argument("-y", "--output", metavar="NAME", help="its name, or position from 0")
    parser.add_argument("-u", "--input", metavar="NAME", action="append", help="may be repeated")
    parser.add_argument("--out", type=Path, default="build/report", help="(%(default)s)")
    parameters.add_options(parser)
    parser.set_defaults(action=_report)


def _report(arguments: argparse.Namespace) -> None:
    import nbformat

    from sysid.pipeline.execute import NotebookError, execute
    from sysid.pipeline.report.page import lead_with_verdict, to_html

    out, values = arguments.out, dict[str, Any](parameters.from_options(arguments))
    check_not_reference(out)
    if out.exists() and not out.is_dir():
        raise ValueError(f"{out} is a file; --out takes a folder")
    columns = {"y": arguments.output, "u": arguments.input}
    values |= {name: column for name, column in columns.items() if column} | {"export": True}
    if file := arguments.file or values.get("file"):
        values["file"] = str(Path(file).expanduser().absolute())
    elif values.keys() & {"y", "u", "time", "rows", "sheet", "decimal"}:
        raise ValueError("name the file to read, as in: sysid report log.csv -y temp -u heater")
    try:
        notebook = execute(NOTEBOOKS / "report.ipynb", values)
    except NotebookError as error:
        kind, _, message = error.cause.partition(": ")
        if kind in ("ValueError", "NotIdentifiableError", "PermissionError"):
            raise ValueError(message) from None
        raise
    verdict = lead_with_verdict(notebook)
    page = to_html(notebook, f"Identification report: {Path(file or 'shipped record').name}")
    write_files(
        {
            out / "report.html": page.encode(errors="replace"),
            out / "report.ipynb": (nbformat.writes(notebook) + "\n").encode(errors="replace"),
            out / "model.json": named_outputs(notebook)["model.json"],
        }
    )
    print(f"{verdict}\n\nOpen {out / 'report.html'}; report.ipynb and model.json are beside it.")
