"""A linear difference equation: simulation, prediction, responses and export."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sysid.data.arrays import Array, as_count, as_matrix, as_sample_time, as_signal
from sysid.pem.regressors import Orders, as_inputs, input_name, per_input
from sysid.pem.solver import MAX_COLUMNS

# What drives a response: an input's column, or "e" for the noise. None is the first input,
# or the noise in a model without one.
Source = int | Literal["e"] | None


def recurse(denominator: Array, signal: Array) -> Array:
    """The signal filtered by 1 / denominator, from rest."""
    if len(denominator) == 1:
        return signal
    from scipy.signal import lfilter

    return lfilter([1.0], denominator, signal)


def combine(taps: Array, signal: Array) -> Array:
    """The sum of taps[k] signal(t - k), from rest."""
    return np.convolve(signal, taps[: len(signal)])[: len(signal)]


def radius(polynomial: Array) -> float:
    """The largest modulus of a root."""
    return float(np.abs(np.roots(polynomial)).max(initial=0))


def _coefficients(values: Any, name: str) -> Array:
    array = as_signal(np.atleast_1d(values), name).copy() if np.size(values) else np.zeros(0)
    as_count(len(array), f"the number of coefficients in {name}", 0, MAX_COLUMNS)
    return array


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Model:
    """y(t) = a1 y(t-1) + ... + b1 u(t-nk) + ... + constant + e(t) + c1 e(t-1) + ...

    With several inputs, `b` has a row for each (short rows are padded with zeros) and `nk` a
    delay for each.
    """

    a: Array
    b: Array
    c: Array
    nk: int | tuple[int, ...]
    constant: float
    sample_time: float

    def __init__(
        self,
        a: ArrayLike = (),
        b: Any = (),
        c: ArrayLike = (),
        nk: Orders = 1,
        constant: float = 0.0,
        sample_time: float = 1.0,
    ) -> None:
        nested = np.iterable(b) and any(np.iterable(row) for row in b)
        rows = [_coefficients(row, "b") for row in (b if nested else [b])]
        padded = np.zeros((len(rows), max(map(len, rows))))
        for line, row in zip(padded, rows, strict=True):
            line[: len(row)] = row
        delays = per_input(nk, "nk", len(rows))
        fields = {
            "a": _coefficients(a, "a"),
            "b": padded if len(rows) > 1 else padded[0],
            "c": _coefficients(c, "c"),
            "nk": tuple(delays) if len(rows) > 1 else delays[0],
            "constant": as_matrix([constant], "constant").item(),
            "sample_time": as_sample_time(sample_time),
        }
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
            object.__setattr__(self, name, value)

    @cached_property
    def _numerators(self) -> list[Array]:
        """Each input's taps from lag 0, with the delay as leading zeros."""
        if not self.b.size:
            return []
        pairs = zip(np.atleast_2d(self.b), np.atleast_1d(self.nk), strict=True)
        taps = [np.trim_zeros(np.append(np.zeros(delay), row), "b") for row, delay in pairs]
        return [each if len(each) else np.zeros(1) for each in taps]

    @cached_property
    def _denominator(self) -> Array:
        return np.append(1.0, -self.a)

    @property
    def n_inputs(self) -> int:
        return len(self._numerators)

    @property
    def max_lag(self) -> int:
        """How many past samples of y and u one step of the equation needs."""
        return max(map(len, [self._denominator, *self._numerators])) - 1

    @property
    def poles(self) -> NDArray[Any]:
        """The roots of A, largest first. A pure delay's poles at zero are left out."""
        roots = np.roots(self._denominator)
        return roots[np.argsort(-np.abs(roots), kind="stable")]

    @cached_property
    def stable(self) -> bool:
        """Whether every pole lies inside the unit circle, by more than rounding."""
        return radius(self._denominator) < 1 - 1e-10

    @property
    def mean(self) -> float:
        """Where y settles with the input at zero; NaN if the model isn't stable."""
        return self.constant / float(self._denominator.sum()) if self.stable else np.nan

    def _forcing(self, inputs: Array) -> Array:
        """The input terms of the equation, with zero input before the record."""
        used = inputs if self.n_inputs else inputs[:0]
        if len(used) != self.n_inputs:
            raise ValueError(
                f"the model has {self.n_inputs} input(s) but u has {len(inputs)}; "
                "pass u with one column per input"
            )
        return sum(map(combine, self._numerators, used), np.zeros(inputs.shape[1]))

    def _finite(self, values: Array) -> Array:
        if not np.isfinite(values).all():
            raise ValueError(
                f"the output overflows: the largest pole has modulus {abs(self.poles[0]):.4g}; "
                "use fewer samples or steps, or a stable model"
            )
        return values

    def simulate(
        self, u: ArrayLike | None = None, *, noise: ArrayLike | None = None, initial: ArrayLike = ()
    ) -> Array:
        """Run the equation on its own past outputs, with e(t) = `noise` or zero.

        The run starts from rest: zero input, and y at `mean` (zero if unstable). `initial` sets
        the first outputs instead; to follow a record, pass `y[:model.max_lag]`.
        """
        if u is None and noise is None:
            raise ValueError("give u, or noise, or both; zeros give the free response")
        e = None if noise is None else as_signal(noise, "noise")
        forcing = self._forcing(as_inputs(u, None if e is None else len(e), "noise"))
        if e is not None:
            forcing += combine(np.append(1.0, self.c), e)
        rest = self.mean if self.stable else 0.0
        if not self.stable:
            forcing += self.constant
        if np.size(initial):
            first = as_signal(np.atleast_1d(initial), "initial")
            as_count(len(first), "the length of initial", 0, len(forcing))
            forcing[: len(first)] = combine(self._denominator, first - rest)
        return self._finite(recurse(self._denominator, forcing) + rest)

    def predict(self, y: ArrayLike, u: ArrayLike | None = None, *, steps: int = 1) -> Array:
        """Each y(t) predicted from the measured y up to t - `steps`, and u up to t.

        The first `max_lag` samples start the predictor, and their predictions are NaN.
        """
        output, start = as_signal(y, "y"), self.max_lag
        steps = min(as_count(steps, "steps", 1), len(output))
        if len(output) <= start:
            raise ValueError(f"y has {len(output)} samples; this model needs more than {start}")
        c = np.append(1.0, self.c)
        if radius(c) > 1 + 1e-6:
            raise ValueError(
                "the predictor is unstable, as C has a zero outside the unit circle; "
                "replace that zero by its reciprocal, which describes the same noise"
            )
        known = self._forcing(as_inputs(u, len(output))) + self.constant
        errors = recurse(c, (combine(self._denominator, output) - known)[start:])
        if steps > 1:
            from scipy.signal import convolve

            # The k-step error is the last k one-step errors, passed through C / A.
            weights = recurse(self._denominator, np.append(c, np.zeros(steps))[:steps])
            errors = convolve(errors, self._finite(weights))[: len(errors)]
        return np.append(np.full(start, np.nan), output[start:] - errors)

    def _source(self, source: Source) -> int | Literal["e"]:
        if source == "e" or (source is None and not self.n_inputs):
            return "e"
        if not self.n_inputs:
            raise ValueError('the model has no input; leave source out, or pass "e" for the noise')
        return as_count(source or 0, "source", 0, self.n_inputs - 1)

    def _numerator(self, source: Source) -> Array:
        index = self._source(source)
        return np.append(1.0, self.c) if index == "e" else self._numerators[index]

    def step_response(self, n_samples: int = 50, *, source: Source = None) -> Array:
        """The change in y from t = 0 on, after a unit step at t = 0."""
        steps = np.ones(as_count(n_samples, "n_samples", 1))
        return self._finite(recurse(self._denominator, combine(self._numerator(source), steps)))

    def _unit_delay(self, frequencies: ArrayLike) -> NDArray[np.complex128]:
        cycles = as_signal(np.atleast_1d(frequencies), "frequencies") * self.sample_time
        if np.abs(cycles).max() > 0.5 + 1e-9:
            raise ValueError(
                "frequencies are in cycles per unit of time, and end at half the sampling rate, "
                f"{0.5 / self.sample_time:g}; divide radians by 2π"
            )
        return np.exp(-2j * np.pi * cycles)

    def frequency_response(
        self, frequencies: ArrayLike, *, source: Source = None
    ) -> NDArray[np.complex128]:
        """The complex gain at `frequencies`, in cycles per unit of `sample_time`."""
        q = self._unit_delay(frequencies)
        return np.polyval(self._numerator(source)[::-1], q) / np.polyval(self._denominator[::-1], q)

    def _in_powers_of_z(self, source: Source) -> tuple[Array, Array]:
        """Both polynomials padded to one degree, which is what keeps the delay."""
        pair = self._numerator(source), self._denominator
        top, bottom = (np.pad(each, (0, max(map(len, pair)) - len(each))) for each in pair)
        return (np.trim_zeros(top, "f") if top.any() else top[:1]), bottom

    def to_scipy(self, *, source: Source = None) -> Any:
        """A `scipy.signal.dlti` from one source to y. It leaves out the constant."""
        from scipy.signal import dlti

        numerator, denominator = self._in_powers_of_z(source)
        system = dlti([1.0], denominator, dt=self.sample_time)
        system.num = numerator  # the constructor would drop coefficients below 1e-14
        return system

    def to_control(self, *, source: Source = None) -> Any:
        """A python-control transfer function from every input, or from one source, to y."""
        try:
            import control
        except ImportError:
            raise ImportError("to_control needs python-control: pip install control") from None
        sources = list(range(self.n_inputs)) if source is None and self.n_inputs else [source]
        numerators, denominators = zip(*map(self._in_powers_of_z, sources), strict=True)
        return control.tf([list(numerators)], [list(denominators)], self.sample_time)

    def __repr__(self) -> str:
        def terms(values: Array, name: str, first: int) -> list[tuple[float, str]]:
            lags = np.flatnonzero(values)
            return [(values[k], f" {name}(t{-(k + first) or ''})") for k in lags]

        parts = terms(self.a, "y", 1)
        for i, taps in enumerate(self._numerators):
            parts += terms(taps, input_name(i, self.n_inputs), 0)
        parts += [(self.constant, "")] * bool(self.constant)
        text = "".join(f" + {value:.4g}{name}" for value, name in parts) + " + e(t)"
        text += "".join(f" + {value:.4g}{name}" for value, name in terms(self.c, "e", 1))
        return "y(t) = " + text.removeprefix(" + ").replace("+ -", "- ")
