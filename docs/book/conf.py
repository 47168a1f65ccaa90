"""Sphinx settings for the book. Nothing in it is fetched from the network."""

project = html_title = "System identification"
author = "the sysid-compendium contributors"
copyright = f"2027, {author}"

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.mathjax", "sphinx-mathjax-offline"]
default_role = "code"
autodoc_default_options = {"members": True, "inherited-members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"
nb_render_markdown_format = "myst"
suppress_warnings = ["mystnb.unknown_mime_type"]  # each table also carries its CSV file

html_theme = "sphinx_book_theme"
html_theme_options = {"use_download_button": True, "navigation_with_keys": False}
html_context = {"default_mode": "light"}  # the figures have white backgrounds
