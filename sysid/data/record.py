"""A measured record, and the ones that ship with the package."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sysid.data.arrays import Array

Column = str | int
SHIPPED = Path(__file__).parent / "records"


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """An output `y` and its input `u`, evenly sampled.

    `u` is None, one signal, or one column per input. Without a time column `time` counts the
    samples, and `time_name` and `sample_time` are None. `rows` are the file's first and last
    rows of samples.
    """

    y: Array
    u: Array | None
    time: Array
    y_name: str
    u_names: tuple[str, ...] = ()
    time_name: str | None = None
    sample_time: float | None = None
    source: str = ""
    rows: tuple[int, int] | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        inputs = f"input {', '.join(map(repr, self.u_names))}" if self.u_names else "no input"
        step = f", {self.time_name!r} in steps of {self.sample_time:g}" if self.time_name else ""
        return f"{self.source}: {len(self):,} samples, output {self.y_name!r}, {inputs}{step}"


def load_record(name: str) -> Record:
    """A shipped record: "sunspots" (no input), or "unemployment" (the input is GDP growth)."""
    known = sorted(path.stem for path in SHIPPED.glob("*.csv"))
    if name not in known:
        raise ValueError(f"no shipped record {name!r}; choose from: {', '.join(known)}")
    header, *rows = (SHIPPED / f"{name}.csv").read_text().splitlines()
    time_name, *u_names, y_name = header.split(",")
    time, *u, y = np.loadtxt(rows, delimiter=",").T.copy()
    step = float(time[1] - time[0])
    return Record(y, u[0] if u else None, time, y_name, tuple(u_names), time_name, step, name)
