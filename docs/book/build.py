"""`make book`: build the site from the stored notebooks and the docs. Warnings are errors."""

import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
from sphinx.cmd.build import main as sphinx

BOOK = Path(__file__).resolve().parent
ROOT = BOOK.parents[1]


def describe_figures(path: Path) -> None:
    """Copy each figure's description to its cell, where myst-nb looks for it."""
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if picture := output.get("metadata", {}).get("image/png"):
                cell.metadata["mystnb"] = {"image": picture}
    nbformat.write(notebook, path)


def build(out: Path) -> int:
    """Replace the book in `out`, once the new one has built without a warning."""
    if out.exists() and any(out.iterdir()) and not (out / "searchindex.js").exists():
        sys.exit(f"{out} holds something other than a book; choose another folder")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".book-") as scratch:
        source, site = Path(scratch, "source"), Path(scratch, "site")
        # The pages keep their places, so the same relative links work here and in the checkout.
        # The assignments hold solutions: they never reach the folder that Sphinx reads.
        unwanted = shutil.ignore_patterns("assignments", ".*", "*.py")
        for folder in ("notebooks", "docs", "figures"):
            shutil.copytree(ROOT / folder, source / folder, ignore=unwanted)
        for path in source.rglob("*.ipynb"):
            describe_figures(path)
        for page in ("CHANGELOG.md", "LICENSE"):
            shutil.copy(ROOT / page, source)
        contents = source / "docs/book/contents.md"
        (source / "index.md").write_text(
            (ROOT / "README.md").read_text("utf-8") + contents.read_text("utf-8"), "utf-8"
        )
        contents.unlink()
        options = ["-q", "-W", "--keep-going", "-c", str(BOOK), "-d", f"{scratch}/doctrees"]
        if status := sphinx([*options, str(source), str(site)]):
            return status
        if out.exists():
            out.rename(Path(scratch, "earlier"))
        site.rename(out)
    print(f"Open {out / 'index.html'}")
    return 0


if __name__ == "__main__":
    sys.exit(build(Path(sys.argv[1]).resolve()))
