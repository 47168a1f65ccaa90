"""An executed report as one HTML page that needs no network, and no script."""

from collections.abc import Iterator
from html import escape
from typing import Any

from nbconvert.filters import markdown2html_mistune

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1b1b1b; background: white;
  max-width: 54rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { font-size: 1.25rem; margin: 2.2rem 0 .4rem }
img { max-width: 100%; display: block; margin: .8rem 0 }
pre { white-space: pre-wrap; font-size: .85rem; background: #f5f5f5; padding: .5rem .8rem }
table { border-collapse: collapse; display: block; overflow-x: auto; margin: .8rem 0 }
th, td { text-align: left; padding: .2rem .8rem; border-bottom: 1px solid #ddd }
summary { color: #666; font-size: .8rem; cursor: pointer }
.anchor-link { display: none }
.verdict { border-left: .4rem solid; padding: .2rem 1.2rem; background: #f7f7f7 }
.verdict h2 { margin-top: .4rem }
.verdict ul { padding-left: 1.1rem } .verdict li { margin: .4rem 0 }
.good { border-color: #009E73 } .fair { border-color: #E69F00 } .poor { border-color: #D55E00 }
@media print { details { display: none } }
"""


def _tags(cell: Any) -> set[str]:
    return set(cell.metadata.get("tags", []))


def lead_with_verdict(notebook: Any) -> str:
    """Replace the notebook's introduction by a copy of its verdict, and return that as text."""
    (cell,) = (cell for cell in notebook.cells if "verdict" in _tags(cell))
    heading = notebook.cells[0].source.partition("\n")[0]
    notebook.cells[0].source = f"{heading}\n\n{cell.outputs[0].data['text/html']}"
    return cell.outputs[0].data["text/plain"]


def _output(output: Any) -> str:
    data = output.get("data", {})
    if "image/png" in data:
        alt = escape(output.metadata.get("image/png", {}).get("alt", ""))
        return f'<img alt="{alt}" src="data:image/png;base64,{data["image/png"]}">'
    if "text/html" in data:
        return data["text/html"]
    text = output.text if output.get("name") == "stdout" else data.get("text/plain")
    return f"<pre>{escape(text)}</pre>" if text else ""


def _body(notebook: Any) -> Iterator[str]:
    for cell in notebook.cells:
        if _tags(cell) & {"notebook-only", "verdict", "parameters", "injected-parameters"}:
            continue
        if cell.cell_type == "markdown":
            yield markdown2html_mistune(cell.source)
        else:
            yield from map(_output, cell.outputs)
            yield f"<details><summary>Code</summary><pre>{escape(cell.source)}</pre></details>"


def to_html(notebook: Any, title: str) -> str:
    """The prose and the outputs, with the code folded."""
    head = (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>{STYLE}</style>\n</head>\n<body>"
    )
    return "\n".join([head, *_body(notebook), "</body>\n</html>\n"])
