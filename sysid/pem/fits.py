"""What a fit returns: estimates, their uncertainty, and tests of the residuals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sysid.data.arrays import Array, as_count, as_probability, as_signal
from sysid.pem.model import Model, Source, recurse
from sysid.pem.regressors import Regression, as_inputs
from sysid.pem.residuals import LAGS, ResidualTest, added_lags_pvalue, correlations
from sysid.pem.solver import check_size, column_sizes, r_factor
from sysid.pem.uncertainty import Band, Ellipsoid, Intervals, text_table


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """Estimates `params`, called `names`, and the one-step prediction errors `residuals`.

    A parameter whose uncertainty the data can't tell has an infinite standard error.
    """

    _find_residuals: Callable[[], Array]  # a second pass over the data, made only on request
    params: Array
    _regression: Regression  # of the residuals' gradient, which for a linear fit is the data
    _root: Array  # cov = root @ root.T
    _unknown: NDArray[np.bool_]  # where the uncertainty is infinite instead
    _exact: bool  # the residuals are rounding errors

    @property
    def names(self) -> tuple[str, ...]:
        return self._regression.names

    @cached_property
    def residuals(self) -> Array:
        """The one-step prediction errors."""
        return self._find_residuals()

    @property
    def n_samples(self) -> int:
        """The number of residuals, N."""
        return self._regression.rows

    @property
    def cost(self) -> float:
        """J, the mean squared residual."""
        return float(self.residuals @ self.residuals) / self.n_samples

    @property
    def _spare(self) -> int:
        return self.n_samples - len(self.params)

    @property
    def noise_variance(self) -> float:
        """The estimate of λ²: J N / (N - n)."""
        return self.cost * self.n_samples / self._spare if self._spare else np.inf

    @property
    def cov(self) -> Array:
        """The covariance of `params`, by the lecture's formula (★). It needs the right model."""
        cov = self._root @ self._root.T
        cov[self._unknown, self._unknown] = np.inf
        return cov

    @property
    def std_errors(self) -> Array:
        """The square roots of the diagonal of `cov`."""
        return np.where(self._unknown, np.inf, column_sizes(self._root.T))

    def _quantile(self, level: float) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(max(self._spare, 1), (1 + as_probability(level, "level")) / 2))

    def intervals(self, level: float = 0.9, simultaneous: bool = False) -> Intervals:
        """Estimates ± Student's t times the standard error; Šidák's if `simultaneous`."""
        level = as_probability(level, "level")
        each = level ** (1 / len(self.params)) if simultaneous else level
        half = self._quantile(each) * self.std_errors
        return Intervals(self.params - half, self.params + half, level, simultaneous, self.names)

    def ellipsoid(self, level: float = 0.9, names: Sequence[str] | None = None) -> Ellipsoid:
        """The asymptotic confidence ellipsoid of all parameters, or of those in `names`."""
        from scipy.special import fdtri

        level = as_probability(level, "level")
        names = self.names if names is None else (names,) if isinstance(names, str) else names
        if not names or len(set(names) & set(self.names)) < len(names):
            raise ValueError(f"names must be different ones of {self.names}, not {names}")
        picked = [self.names.index(name) for name in names]
        if self._unknown[picked].any():
            raise ValueError("the ellipsoid is unbounded; fit fewer parameters, or record more")
        size = (len(picked) * fdtri(len(picked), self._spare, level)) ** 0.5
        axes = size * r_factor(self._root[picked].T).T
        return Ellipsoid(self.params[picked], axes, level, tuple(names))

    def _lags(self, lags: int | None, default: int, n_signals: int = 1) -> int:
        most = (self._spare - 1) // n_signals
        if most < 1:
            raise ValueError(
                f"{self.n_samples} residuals of {len(self.params)} parameters leave too few to "
                "test; fit fewer parameters, or record more"
            )
        default = max(1, min(default, most // 4))
        return as_count(default if lags is None else lags, "lags", 1, most)

    def _pvalue(self, signals: Sequence[Array], lags: int) -> float:
        if self._exact:
            return 1.0
        gradient, shifts = self._regression.columns[:-1], self._regression.shifts[:-1]
        return added_lags_pvalue(self.residuals, gradient, shifts, signals, lags)

    def whiteness(self, lags: int | None = None, alpha: float = 0.05) -> ResidualTest:
        """Test whether past residuals predict the next one, allowing for the fitting.

        `lags` is 20, or fewer on a short record.
        """
        alpha, lags = as_probability(alpha, "alpha"), self._lags(lags, LAGS)
        pvalue = self._pvalue([self.residuals], lags)
        rho = correlations(self.residuals, self.residuals, lags) * (not self._exact)
        return ResidualTest("Whiteness", pvalue, alpha, rho, self.n_samples)

    def _own_inputs(self) -> tuple[Array, int]:
        """The inputs that were fitted, and their longest lag."""
        return np.zeros((0, 0)), 0

    def input_test(
        self, u: ArrayLike | None = None, lags: int | None = None, alpha: float = 0.05
    ) -> ResidualTest:
        """Test whether past inputs predict the residuals: a sign of a wrong delay or order.

        `u` is the input that was fitted, or any signal that ends where the residuals end.
        `lags` reaches 20 past the model's own, or less far on a short record.
        """
        inputs, longest = self._own_inputs() if u is None else (as_inputs(u, None), 0)
        if not len(inputs) or inputs.shape[1] < self.n_samples:
            raise ValueError(f"pass u, with at least the {self.n_samples:,} samples fitted")
        default = min(longest + LAGS, max(1, 200 // len(inputs)))
        alpha, lags = as_probability(alpha, "alpha"), self._lags(lags, default, len(inputs))
        pvalue = self._pvalue([signal - signal.mean() for signal in inputs], lags)
        rho = np.array([correlations(self.residuals, x[-self.n_samples :], lags) for x in inputs])
        rho = (rho[0] if len(rho) == 1 else rho.T) * (not self._exact)
        return ResidualTest("Residuals against input", pvalue, alpha, rho, self.n_samples)

    def _heading(self) -> str:
        return "Least squares"

    def __repr__(self) -> str:
        # Rounding errors differ between machines, so an exact fit prints zeros.
        errors = np.where(self._exact & ~self._unknown, 0, self.std_errors)
        columns: dict[str, Sequence[str]] = {
            "estimate": [f"{value:.5g}" for value in self.params],
            "std error": [f"{value:.2g}" for value in errors],
        }
        summary = f"N = {self.n_samples:,}, J = {0 if self._exact else self.cost:.4g}"
        if not self._spare:
            summary += " (as many parameters as equations: the uncertainty is unknown)"
        return f"{self._heading()}\n{text_table(self.names, columns)}\n{summary}"


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit(Fit):
    """A fit of `target` = `regressors` @ `params` + `residuals`."""

    @cached_property
    def regressors(self) -> Array:
        """Φ: one row per residual, one raw column per parameter."""
        check_size(self.n_samples, len(self.params), held=True)
        matrix = np.array([self._regression.columns[i] for i in self._regression.order]).T
        matrix.flags.writeable = False
        return matrix

    @property
    def target(self) -> Array:
        """The values that were fitted, one per row of `regressors`."""
        return self._regression.columns[-1]


@dataclass(frozen=True, eq=False, repr=False)
class DynamicFit(Fit):
    """A fit of a difference equation, which is its `model`."""

    _inputs: Array
    _orders: tuple[int, list[range], int]  # na, each input's lags, nc
    _sample_time: float

    def _places(self) -> list[range]:
        """Where a, each input's b, and c lie in `params`."""
        na, lags, nc = self._orders
        ends = np.cumsum([0, na, *map(len, lags), nc])
        return list(map(range, ends[:-1], ends[1:]))

    @cached_property
    def model(self) -> Model:
        """The fitted equation, which simulates and predicts."""
        a, *b, c = (self.params[place.start : place.stop] for place in self._places())
        constant = self.params[-1] if self._regression.intercept else 0.0
        delays = [lags.start for lags in self._orders[1]]
        return Model(a, b, c, delays or 1, constant, self._sample_time)

    def _own_inputs(self) -> tuple[Array, int]:
        return self._inputs, max((lags.stop - 1 for lags in self._orders[1]), default=0)

    def _half_width(
        self, source: Source, level: float, by_a: Sequence[Any], by_numerator: Sequence[Any]
    ) -> Array:
        """The delta method, from a curve's slopes by each a and by each b (or c)."""
        index, places = self.model._source(source), self._places()
        used = [*places[0], *places[-1 if index == "e" else index + 1]]
        slopes = np.array([*by_a, *by_numerator])
        if not used or self._unknown[used].any():
            return np.array(np.inf if used else 0.0)
        return self._quantile(level) * column_sizes(self._root[used].T @ slopes)

    def _numerator_lags(self, source: Source) -> range:
        index = self.model._source(source)
        return range(1, self._orders[2] + 1) if index == "e" else self._orders[1][index]

    def step_band(self, n_samples: int = 50, level: float = 0.9, *, source: Source = None) -> Band:
        """The model's step response over time, with its asymptotic uncertainty."""
        value = self.model.step_response(n_samples, source=source)
        n, denominator = len(value), self.model._denominator
        check_size(n, len(self.params), held=True)

        def slopes(signal: Array, lags: range) -> list[Array]:
            filtered = recurse(denominator, signal)
            return [np.append(np.zeros(min(lag, n)), filtered)[:n] for lag in lags]

        by_a = slopes(value, range(1, len(denominator)))
        by_numerator = slopes(np.ones(n), self._numerator_lags(source))
        half = self._half_width(source, level, by_a, by_numerator)
        times = np.linspace(0, (n - 1) * self._sample_time, n, dtype=np.float64)
        return Band(times, value, value - half, value + half, level)

    def frequency_band(
        self, frequencies: ArrayLike | None = None, level: float = 0.9, *, source: Source = None
    ) -> tuple[Band, Band]:
        """The gain and the phase (in degrees), each with its asymptotic uncertainty.

        `frequencies` are in cycles per unit of time; the default is three decades up to half
        the sampling rate.
        """
        if frequencies is None:
            frequencies = np.geomspace(0.0005, 0.5, 300) / self._sample_time
        value = self.model.frequency_response(frequencies, source=source)
        x = as_signal(np.array(frequencies, ndmin=1), "frequencies")
        q = self.model._unit_delay(x)
        lags, gain = self._numerator_lags(source), np.abs(value)
        # Turned to the response's own direction, a real change is gain and an imaginary one phase.
        turn = np.exp(-1j * np.angle(value)) / np.polyval(self.model._denominator[::-1], q)
        by_a = np.array([turn * value * q**lag for lag in range(1, self._orders[0] + 1)])
        by_numerator = np.array([turn * q**lag for lag in lags])
        along = self._half_width(source, level, list(by_a.real), list(by_numerator.real))
        across = self._half_width(source, level, list(by_a.imag), list(by_numerator.imag))
        # Unwrap without the delay, whose phase can turn faster than the grid follows.
        delay = 2 * np.pi * x * self._sample_time * lags.start * (self.model._source(source) != "e")
        phase = np.degrees(np.unwrap(np.angle(value * np.exp(1j * delay))) - delay)
        swing = np.degrees(np.minimum(across, np.pi * gain) / np.where(gain > 0, gain, 1))
        return (
            Band(x, gain, (gain - along).clip(0), gain + along, level),
            Band(x, phase, phase - swing, phase + swing, level),
        )

    def _heading(self) -> str:
        return repr(self.model)


@dataclass(frozen=True, eq=False, repr=False)
class ArxFit(DynamicFit, LinearFit):
    """The result of `arx`."""


@dataclass(frozen=True, eq=False, repr=False)
class ArmaxFit(DynamicFit):
    """The result of `armax`. `message` says why the search ended after `iterations` steps."""

    converged: bool
    iterations: int
    message: str

    def __repr__(self) -> str:
        verdict = "Converged" if self.converged else "Not converged"
        return f"{super().__repr__()}\n{verdict}: {self.message}"
