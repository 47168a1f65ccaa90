"""`make bench`: run every `bench_*.py` beside this file, or those named (`ONLY=lscr`)."""

import importlib
import sys
from pathlib import Path

from timing import HEADER

if __name__ == "__main__":
    print(HEADER)
    for path in sorted(Path(__file__).parent.glob("bench_*.py")):
        if not sys.argv[1:] or path.stem.removeprefix("bench_") in sys.argv[1:]:
            importlib.import_module(path.stem).main()
