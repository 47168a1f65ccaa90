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
            signs = self.statistic.signs(self.inverse.gradient(thetas, w))
            return np.multiply(signs, w[:, None], order="C")
        return self.statistic(w)[:, None]

    def blocks(self, thetas: Array) -> list[Array]:
        """`thetas` in pieces for which w fits in the processor's cache."""
        size = max(BLOCK // max(self.inverse.n_samples, self.n_subsets), 1)
        return [thetas[start : start + size] for start in range(0, len(thetas), size)]

    def verdicts(self, thetas: Array) -> NDArray[np.int8]:
        """For each θ: 0 inside, -1 or 1 if the averages are too low or too high, 2 on overflow."""
        fused = isinstance(self.inverse.system, Bilinear) and len(thetas) > 1
        if fused and isinstance(self.statistic, Monomial):
            return self._bilinear_verdicts(thetas, self.statistic)
        return self._plain_verdicts(thetas)

    def _plain_verdicts(self, thetas: Array) -> NDArray[np.int8]:
        from sysid.lscr.compiled.subsets import OVERFLOW, judge, normalise

        results = [np.zeros(0, np.int8)]
        with np.errstate(all="ignore"):
            for block in self.blocks(thetas):
                w = self.inverse.noise(block)
                overflows = normalise(w, isinstance(self.statistic, Monomial))
                results.append(judge(self.terms(block, w), labels(self.n_subsets), self.q))
                results[-1][overflows] = OVERFLOW
        return np.concatenate(results)

    def _bilinear_verdicts(self, thetas: Array, statistic: Monomial) -> NDArray[np.int8]:
        from sysid.lscr.compiled.recursions import LANES, fold_bilinear
        from sysid.lscr.compiled.subsets import OVERFLOW, verdicts

        result, size = np.empty(len(thetas), np.int8), 8 * LANES
        for start in range(0, len(thetas), size):
            lanes = thetas[start : start + size, 0].copy()
            folded = fold_bilinear(
                self.inverse.y, lanes, statistic.lags, statistic.span, labels(self.n_subsets)
            )
            result[start : start + size] = verdicts(folded, np.abs(folded), self.q)
        # The product may have overflowed where w itself did not.
        result[result == OVERFLOW] = self._plain_verdicts(thetas[result == OVERFLOW])
        return result
