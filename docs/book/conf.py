"""Sphinx settings for the book. Nothing in it is fetched from the network."""

from typing import Any

project = html_title = "System identification"
author = "the sysid-compendium contributors"
copyright = f"2027, {author}"

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.mathjax", "sphinx-mathjax-offline"]
default_role = "code"
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"
nb_render_markdown_format = "myst"
suppress_warnings = ["mystnb.unknown_mime_type"]  # each table also carries its CSV file

html_theme = "sphinx_book_theme"
html_theme_options = {"use_download_button": True, "navbar_persistent": []}
html_static_path = html_css_files = ["book.css"]
html_context = {"default_mode": "light"}  # the figures have white backgrounds


def hide_private_fields(app: Any, what: str, *details: Any) -> tuple[str, None] | None:
    """Results are built by the package, so their constructors' arguments are only noise."""
    signature = details[-2] or ""
    return ("", None) if what == "class" and ("(_" in signature or " _" in signature) else None


def setup(app: Any) -> None:
    app.connect("autodoc-process-signature", hide_private_fields)
