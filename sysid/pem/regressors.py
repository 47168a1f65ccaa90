"""From signals to the columns of a regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sysid.data.arrays import Array, as_count, as_matrix, as_signal
from sysid.pem.solver import (
    MAX_COLUMNS,
    RESOLUTION,
    ROUNDING,
    NotIdentifiableError,
    check_size,
    column_sizes,
)

Orders = int | Sequence[int]

ONES = np.broadcast_to(1.0, 2**31 - 1)  # a view, which takes no memory


@dataclass(frozen=True, eq=False)
class Regression:
    """Columns in the solver's order: the constant if any, inputs, the rest, and the target.

    With a constant, the solver subtracts `shifts` (the means), so offsets cost no digits.
    `order` puts the regressors in the order of `params`, which `names` has already.
    """

    columns: list[Array]
    shifts: Array
    order: list[int]
    names: tuple[str, ...]
    intercept: bool
    input_spreads: Array  # for an input's column, the signal's spread; zero for the others

    @property
    def rows(self) -> int:
        return len(self.columns[0])

    def floors(self, r: Array) -> tuple[Array, Array]:
        """The smallest change that means anything: in every column, and in the inputs'."""
        root = self.rows**0.5
        sizes = np.hypot(column_sizes(r), root * self.shifts)
        return ROUNDING * sizes, RESOLUTION * root * self.input_spreads

    def unshift(self, values: Array, *, target: bool = False) -> Array:
        """Rows that belong to the shifted columns, for the raw ones and in `params`' order."""
        values = values.copy()
        if self.intercept:
            moved = target * self.shifts[-1] - self.shifts[:-1] @ values
            values[0] += moved / self.columns[0][0]
        return values[self.order]


def check_magnitude(values: Array, name: str) -> None:
    """Refuse numbers whose squares would leave the range of a float."""
    peak = max(values.max(), -values.min())
    if peak and not 1e-100 < peak < 1e100:
        raise ValueError(f"{name} reaches {peak:.3g}; change its unit to lie within 1e±100")


def as_inputs(u: ArrayLike | None, n_samples: int | None, other: str = "y") -> Array:
    """The inputs as rows; none if `u` is None. They must be as long as the `other` signal."""
    if u is None:
        return np.zeros((0, n_samples or 0))
    inputs = as_matrix(u, "u").T
    if n_samples not in (None, inputs.shape[1]):
        if inputs.shape == (n_samples, 1):
            return inputs.T
        raise ValueError(
            f"{other} has {n_samples:,} samples but u has {inputs.shape[1]:,}; "
            "cut both to the same times, with one column per input"
        )
    return inputs


def as_record(y: ArrayLike, u: ArrayLike | None) -> tuple[Array, Array]:
    """Checked, read-only copies of the output and of the inputs (as rows)."""
    output = as_signal(y, "y").copy()
    inputs = as_inputs(u, len(output)).copy()
    check_magnitude(output, "y")
    for signal in inputs:
        check_magnitude(signal, "u")
    output.flags.writeable = inputs.flags.writeable = False
    return output, inputs


def as_counts(values: Any, name: str, high: int) -> list[int]:
    """One whole number or several, as a list."""
    if isinstance(values, str) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0:
        return [as_count(values, name, 0, high)]
    if not 0 < len(values) <= MAX_COLUMNS:
        raise ValueError(f"{name} must hold from 1 to {MAX_COLUMNS:,} values, not {len(values):,}")
    return [as_count(value, name, 0, high) for value in values]


def per_input(values: Orders, name: str, n_inputs: int, high: int = 10**6) -> list[int]:
    """One count for each input, from one for all or one each."""
    counts = as_counts(values, name, high)
    if len(counts) not in (1, n_inputs):
        raise ValueError(
            f"{name} has {len(counts)} values for {n_inputs} input(s); give one number, or one "
            "per input (select_order compares several orders)"
        )
    return counts * n_inputs if len(counts) == 1 else counts


def input_lags(nb: Orders | None, nk: Orders, n_inputs: int) -> list[range]:
    """The lags at which each input enters."""
    if n_inputs == 0:
        if nb is not None and any(as_counts(nb, "nb", MAX_COLUMNS)):
            raise ValueError(f"nb={nb} needs an input; pass u, or leave nb out")
        return []
    if nb is None:
        raise ValueError("u was given without nb; say how many input terms to fit, such as nb=1")
    pairs = zip(
        per_input(nb, "nb", n_inputs, MAX_COLUMNS), per_input(nk, "nk", n_inputs), strict=True
    )
    return [range(delay, delay + count) for count, delay in pairs]


def input_name(index: int, n_inputs: int) -> str:
    return "u" if n_inputs == 1 else f"u{index + 1}"


def delayed(signal: Array, lag: int, start: int) -> Array:
    """A view of signal(t - lag) for t from `start` on."""
    return signal[start - lag : len(signal) - lag]


def check_rows(n_samples: int, start: int, n_params: int, name: str = "y") -> None:
    """Refuse a record that leaves fewer equations than unknowns."""
    if n_samples - start < n_params:
        lags = f", and the lags use up the first {start:,}" if start else ""
        raise NotIdentifiableError(
            f"too many parameters for the data: {name} has {n_samples:,} samples{lags}, but "
            f"{n_params:,} parameters need at least {start + n_params:,} samples; "
            "fit fewer parameters, or record more"
        )


def arx_regression(
    y: Array, inputs: Array, na: int, lags: Sequence[Sequence[int]], intercept: bool, spare: int = 0
) -> Regression:
    """The ARX columns, on the rows whose every lag was recorded.

    There must be `spare` more rows than regressors (fewer, if it is negative).
    """
    start = max([na, *(each[-1] for each in lags if each)])
    n_b, first = sum(map(len, lags)), int(bool(intercept))
    n = first + n_b + na
    check_rows(len(y), start, n + spare)
    check_size(len(y) - start, n)
    columns = [ONES[: len(y) - start]] * first
    shifts, spreads = [0.0] * first, [0.0] * first
    names = [f"a{k + 1}" for k in range(na)]
    for i, (signal, each) in enumerate(zip(inputs, lags, strict=True)):
        columns += [delayed(signal, lag, start) for lag in each]
        mean = signal.sum() / len(y)
        centred = signal - mean
        shifts += [first * mean] * len(each)
        spreads += [(centred @ centred / len(y)) ** 0.5] * len(each)
        suffix = f"[{input_name(i, len(inputs))}]" if len(inputs) > 1 else ""
        names += [f"b{k + 1}{suffix}" for k in range(len(each))]
    columns += [delayed(y, lag, start) for lag in (*range(1, na + 1), 0)]
    shifts += [first * y.sum() / len(y)] * (na + 1)
    spreads += [0.0] * (na + 1)
    order = [*range(first + n_b, n), *range(first, first + n_b), *range(first)]
    names += ["const"] * first
    return Regression(
        columns, np.array(shifts), order, tuple(names), bool(intercept), np.array(spreads)
    )


def lagged_regressors(
    y: ArrayLike,
    *terms: tuple[ArrayLike, Orders],
    known: tuple[ArrayLike, int] | None = None,
    intercept: bool = False,
) -> tuple[Array, Array]:
    """The regressors and the target for `least_squares`, on the rows that have every lag.

    Each term is `(signal, lag)` or `(signal, lags)`. A `known` term has coefficient one and is
    taken off the target. For y(t) = a y(t-1)² + b1 u(t-3) + b2 u(t-4) + 0.5 u(t-1) + e(t)::

        lagged_regressors(y, (y**2, 1), (u, [3, 4]), known=(0.5 * u, 1))
    """
    output = as_signal(y, "y")

    def parts(term: Any, name: str) -> list[tuple[Array, int]]:
        if not isinstance(term, tuple | list) or len(term) != 2:
            raise ValueError(f"{name} must be a pair (signal, lags), such as (u, [1, 2])")
        signal = as_signal(term[0], name)
        if len(signal) != len(output):
            raise ValueError(
                f"y has {len(output):,} samples but {name} has {len(signal):,}; "
                "pass whole signals, and let the lags do the shifting"
            )
        return [(signal, lag) for lag in as_counts(term[1], f"the lag of {name}", len(output) - 1)]

    unknown = [part for i, term in enumerate(terms) for part in parts(term, f"term {i + 1}")]
    given = [] if known is None else parts(known, "known")
    if not unknown:
        raise ValueError("give at least one term, such as (y, 1)")
    start = max(lag for _, lag in unknown + given)
    check_size(len(output) - start, len(unknown), held=True)
    columns = [delayed(*part, start) for part in unknown]
    columns += [np.ones(len(output) - start)] * bool(intercept)
    return np.array(columns).T, output[start:] - sum(delayed(*part, start) for part in given)
