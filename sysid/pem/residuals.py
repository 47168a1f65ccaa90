"""Tests of what a model leaves unexplained."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from sysid.data.arrays import Array, as_count, as_probability, as_signal
from sysid.pem.regressors import delayed
from sysid.pem.solver import MAX_COLUMNS, RESOLUTION, check_size, column_sizes, triangular

LAGS = 20


@dataclass(frozen=True, eq=False, repr=False)
class ResidualTest:
    """A verdict at significance `alpha`, with the `correlations` at lags 1, 2, ...

    With several inputs, the test against the input has a column of correlations for each.
    """

    name: str
    pvalue: float
    alpha: float
    correlations: Array
    n_samples: int

    @property
    def passed(self) -> bool:
        """Whether the residuals give no reason to reject the model."""
        return self.pvalue > self.alpha

    @property
    def lags(self) -> int:
        return len(self.correlations)

    @property
    def band(self) -> float:
        """White noise puts a share `alpha` of its correlations outside ±band."""
        return -NormalDist().inv_cdf(self.alpha / 2) / self.n_samples**0.5

    @property
    def n_outside(self) -> int:
        """How many correlations lie outside the band: the lecture's count."""
        return int((np.abs(self.correlations) > self.band).sum())

    def __repr__(self) -> str:
        p = "p < 0.001" if self.pvalue < 0.001 else f"p = {self.pvalue:.2g}"
        return (
            f"{self.name}: {'passed' if self.passed else 'failed'} at α = {self.alpha:g} ({p}); "
            f"{self.n_outside} of {self.correlations.size} correlations outside ±{self.band:.2g}"
        )


def _unit(signal: Array) -> Array:
    """The signal less its mean, at length one; zeros if it is constant."""
    if signal.min() == signal.max():
        return np.zeros(len(signal))
    centred = signal - signal.mean()
    centred /= np.abs(centred).max()
    return centred / np.linalg.norm(centred)


def correlations(later: Array, earlier: Array, lags: int) -> Array:
    """The sample correlation of later(t) with earlier(t - lag), for lags 1 to `lags`."""
    first = _unit(later)
    second = first if earlier is later else _unit(earlier)
    return np.correlate(np.append(first[1:], np.zeros(lags)), second, "valid")


def anderson_test(
    residuals: ArrayLike, lags: int | None = None, alpha: float = 0.05
) -> ResidualTest:
    """Count the autocorrelations outside the band, and ask if chance explains that many.

    The count is the lecture's; the verdict comes from its binomial tail. `lags` is 20, or half
    of a shorter record. For the residuals of a fit, `fit.whiteness()` is the sharper test.
    """
    from scipy.special import bdtrc

    signal, alpha = as_signal(residuals, "residuals"), as_probability(alpha, "alpha")
    if signal.min() == signal.max():
        raise ValueError("residuals are constant, so they have no correlation to test")
    lags = min(LAGS, len(signal) // 2) if lags is None else lags
    lags = as_count(lags, "lags", 1, min(len(signal) - 1, 10 * MAX_COLUMNS))
    rho = correlations(signal, signal, lags)
    count = ResidualTest("", 1.0, alpha, rho, len(signal)).n_outside
    pvalue = float(bdtrc(count - 1, lags, alpha))
    return ResidualTest("Anderson's test", pvalue, alpha, rho, len(signal))


def added_lags_pvalue(
    residuals: Array, gradient: Sequence[Array], shifts: Array, signals: Sequence[Array], lags: int
) -> float:
    """The F test of whether lags 1 to `lags` of the signals would improve a fit.

    The residuals are regressed on the fit's gradient and on those lags, which allows for the
    parameters having been estimated (the Breusch-Godfrey form). Each signal ends where the
    residuals end, and counts as zero before its start.
    """
    from scipy.special import fdtrc

    rows, n = len(residuals), len(gradient)
    check_size(rows, n + lags * len(signals))
    padded = [np.append(np.zeros(lags), signal)[-rows - lags :] for signal in signals]
    added = [delayed(signal, lag, lags) for signal in padded for lag in range(1, lags + 1)]
    r = triangular([*gradient, *added, residuals], np.append(shifts, np.zeros(len(added) + 1)))
    # Lags that the model holds already, or that repeat each other, add no degree of freedom.
    sizes = column_sizes(r[:, n:-1])
    directions, strengths, _ = np.linalg.svd(r[n:-1, n:-1] / np.where(sizes > 0, sizes, 1))
    new = strengths > RESOLUTION
    parts = (r[n:-1, -1] @ directions) ** 2
    explained, left = parts[new].sum(), parts[~new].sum() + r[-1, -1] ** 2
    if explained == 0 or left == 0:
        return float(explained == 0)
    used, spare = new.sum(), rows - n - new.sum()
    return float(fdtrc(used, spare, (explained / used) / (left / spare)))
