"""The `sysid` command: run notebooks, write their figures, release and grade coursework."""

import sys

# Wherever JupyterLab is installed, nbformat's validator imports this parser of web addresses,
# which takes a second or two. It is optional, and no notebook field needs it.
sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
