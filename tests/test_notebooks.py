"""What nbval doesn't check about the stored notebooks."""

from pathlib import Path

import nbformat
import pytest

from sysid.pipeline.files import NOTEBOOKS, named_outputs, notebook_names
from sysid.pipeline.parameters import defaults

FIGURES = Path(__file__).parents[1] / "figures"


@pytest.mark.parametrize("name", notebook_names())
def test_stored_notebook_is_whole_and_matches_its_figures(name):
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert name == "index" or "seed" in defaults(notebook)
    outputs = [output for cell in code for output in cell.outputs]
    assert not [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"]
    stored = {p.name: p.read_bytes() for p in (FIGURES / name).glob("*") if p.suffix != ".pdf"}
    assert stored == named_outputs(notebook)


def test_index_links_to_every_notebook():
    index = (NOTEBOOKS / "index.ipynb").read_text()
    listed = [n for n in notebook_names() if n != "index" and not n.startswith("assignments/")]
    assert [name for name in listed if f"({name}.ipynb)" not in index] == []
