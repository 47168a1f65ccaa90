"""A measured record, and the ones that ship with the package."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sysid.data.arrays import Array, as_sample_time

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

    @property
    def inputs(self) -> Array:
        """One row per input; no rows without one."""
        return np.zeros((0, len(self))) if self.u is None else np.atleast_2d(self.u.T)

    def __getitem__(self, part: slice) -> "Record":
        """A run of consecutive samples, such as `record[:500]`."""
        if not isinstance(part, slice) or part.step not in (None, 1):
            raise TypeError("a record takes a slice without a step, such as record[:500]")
        u = None if self.u is None else self.u[part]
        return replace(self, y=self.y[part], u=u, time=self.time[part], rows=None)

    def with_inputs(self, keep: ArrayLike) -> "Record":
        """The record with only the inputs whose flag in `keep` is true."""
        kept = np.flatnonzero(keep)
        u = None if not len(kept) else self.inputs[kept if len(kept) > 1 else kept[0]].T
        return replace(self, u=u, u_names=tuple(self.u_names[i] for i in kept))

    def sampled_every(self, step: float) -> "Record":
        """The record with its time set to 0, `step`, 2 `step`, ..."""
        step = as_sample_time(step)
        time = np.arange(len(self), dtype=np.float64) * step
        return replace(self, time=time, time_name="time", sample_time=step)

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
