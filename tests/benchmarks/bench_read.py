"""Reading a long log, with every check, beside pandas reading it with none."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import compare

import sysid


def main():
    signals = np.random.default_rng(0).normal(size=(10**6, 2)).round(5)
    frame = pd.DataFrame(signals, pd.Index(np.arange(10**6) / 100, name="time"), ["u", "y"])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        for kind, marks in (("commas", {}), ("semicolons", {"sep": ";", "decimal": ","})):
            frame.to_csv(path, **marks)
            ours = partial(sysid.read_record, path, "y", "u")
            peer = partial(pd.read_csv, path, **marks)
            compare(f"Read and check 1e6 rows, {kind}", ours, "pandas.read_csv", peer, 2)
