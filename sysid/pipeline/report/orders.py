"""A model's structure, which can be fitted to any part of a record."""

from dataclasses import dataclass

import numpy as np

from sysid.data import Record
from sysid.pem import DynamicFit, armax, arx

Counts = int | tuple[int, ...]  # one for all inputs, or one each
MAX_ITERATIONS = 40


@dataclass(frozen=True)
class Orders:
    """ARX if `nc` is 0, else ARMAX. Without an input `nb` is 0."""

    na: int
    nb: Counts = 0
    nk: Counts = 1
    nc: int = 0

    @property
    def max_lag(self) -> int:
        return int(max(self.na, np.max((np.add(self.nb, self.nk) - 1) * np.sign(self.nb))))

    @property
    def same_sample(self) -> bool:
        """Whether u(t) acts on y(t)."""
        return bool(self.nb and np.min(self.nk) == 0)

    def fit(self, record: Record) -> DynamicFit:
        """Least squares for ARX; an iterative search for ARMAX."""
        u, nb = (record.u, self.nb) if self.nb else (None, None)
        step = record.sample_time or 1.0
        if not self.nc:
            return arx(record.y, u, self.na, nb, self.nk, sample_time=step)
        return armax(
            record.y, u, self.na, nb, self.nc, self.nk,
            sample_time=step, max_iterations=MAX_ITERATIONS,
        )  # fmt: skip

    def __str__(self) -> str:
        family = "AR" + "MA" * bool(self.nc) + "X" * bool(self.nb)
        orders = [self.na, *filter(None, [self.nb, self.nc])]
        return f"{family}({', '.join(map(str, orders))})" + f", delay {self.nk}" * bool(self.nb)
