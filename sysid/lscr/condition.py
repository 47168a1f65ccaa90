"""Steps A.2 to A.4 for one statistic: the condition that a value of θ must pass."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sysid.data.arrays import Array
from sysid.lscr.group import labels
from sysid.lscr.inverse import Inverse
from sysid.lscr.statistics import Monomial, SignedGradient, Statistic
from sysid.lscr.systems import Bilinear

BLOCK = 2**15  # values of w in memory at a time, if the record is no longer


@dataclass(frozen=True)
class Condition:
    """At least q of the subsets' averages lie on each side of zero."""

    inverse: Inverse
    statistic: Statistic
    n_subsets: int
    q: int

    def terms(self, thetas: Array, w: Array) -> Array:
        """f(t, θ) as K × h × N, where h is 1, or p for a SignedGradient."""
        if isinstance(self.statistic, SignedGradient):
            return self.statistic.signs(self.inverse.gradient(thetas, w)) * w[:, None]
        return self.statistic(w)[:, None]

    def blocks(self, thetas: Array) -> list[Array]:
        """`thetas` in pieces for which w fits in the processor's cache."""
        size = max(BLOCK // max(self.inverse.n_samples, self.n_subsets), 1)
        return [thetas[start : start + size] for start in range(0, len(thetas), size)]

    def verdicts(self, thetas: Array) -> NDArray[np.int8]:
        """For each θ: 0 inside, -1 or 1 if the averages are too low or too high, 2 on overflow."""
        from sysid.lscr.compiled import recursions, subsets

        result = np.full(len(thetas), subsets.OVERFLOW, np.int8)
        statistic = self.statistic
        if (
            isinstance(self.inverse.system, Bilinear)
            and isinstance(statistic, Monomial)
            and len(thetas) > 1
        ):
            size = 8 * recursions.LANES
            for start in range(0, len(thetas), size):
                lanes = thetas[start : start + size, 0].copy()
                folded = recursions.fold_bilinear(
                    self.inverse.y, lanes, statistic.lags, statistic.span, labels(self.n_subsets)
                )
                result[start : start + size] = subsets.verdicts(folded, np.abs(folded), self.q)
        left = result == subsets.OVERFLOW
        if left.any():
            with np.errstate(all="ignore"):
                result[left] = np.concatenate([self._judge(b) for b in self.blocks(thetas[left])])
        return result

    def _judge(self, thetas: Array) -> NDArray[np.int8]:
        from sysid.lscr.compiled import subsets

        w = self.inverse.noise(thetas)
        peak = np.abs(w).max(axis=1, keepdims=True)
        if isinstance(self.statistic, Monomial):  # scaling changes no sign, and prevents overflow
            w *= np.ldexp(1.0, -np.frexp(peak)[1])
        terms = self.terms(thetas, w)
        folded, sizes = subsets.fold(terms.reshape(-1, terms.shape[-1]), labels(self.n_subsets))
        each = subsets.verdicts(folded, sizes, self.q).reshape(len(thetas), -1)
        worst = each[np.arange(len(thetas)), np.abs(each).argmax(axis=1)]
        return np.where(np.isfinite(peak[:, 0]), worst, subsets.OVERFLOW)
