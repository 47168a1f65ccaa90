"""Least squares: any model that is linear in its parameters, and ARX."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sysid.data.arrays import Array, as_count, as_matrix, as_sample_time, as_signal
from sysid.pem.fits import ArxFit, LinearFit
from sysid.pem.regressors import (
    Orders,
    Regression,
    arx_regression,
    as_record,
    check_magnitude,
    check_rows,
    input_lags,
    input_name,
)
from sysid.pem.solver import (
    MAX_COLUMNS,
    NotIdentifiableError,
    blocks,
    check_size,
    column_sizes,
    leading_inverse,
    triangular,
)


def _input_fault(regression: Regression, r: Array, lags: Sequence[range]) -> str | None:
    """Why the input columns are dependent, if they are."""
    floors, input_floors = regression.floors(r)
    end = first = int(regression.intercept)
    for i, each in enumerate(lags):
        start, end = end, end + len(each)
        if not each:
            continue
        name, nb, floor = input_name(i, len(lags)), len(each), max(floors[start:end])
        floor = max(floor, input_floors[start]) * nb**0.5
        raw = r[:, start:end] + np.outer(r[:, 0], regression.shifts[start:end])
        order = np.linalg.matrix_rank(raw, tol=floor)
        advice = "lower nb, or use a richer input such as a PRBS"
        if order < nb:
            return (
                f"{name} is persistently exciting of order {order} on the rows fitted, but "
                f"nb = {nb} needs order {nb}; {advice}"
            )
        if np.linalg.matrix_rank(r[first:, start:end], tol=floor) < nb:
            return (
                f"{name} is persistently exciting of order {order} on the rows fitted, counting "
                f"its constant level, but nb = {nb} and the intercept need order {nb + 1}; "
                f"pass intercept=False, {advice}"
            )
    if len(lags) > 1 and leading_inverse(r, floors, input_floors)[1] < end:
        return "the inputs move together, so their effects can't be told apart; drop one of them"
    return None


def _refined(regression: Regression, theta: Array, inverse: Array) -> Array:
    """Win back lost digits: one Newton step, with the gradient in the widest float there is."""
    pairs = list(zip(regression.columns, regression.shifts.astype(np.longdouble), strict=True))
    weights = zip([*-theta, 1.0], pairs, strict=True)
    residuals = sum(weight * (column - shift) for weight, (column, shift) in weights)
    gradient = np.array([(column - shift) @ residuals for column, shift in pairs[:-1]])
    return theta + (inverse @ (inverse.T @ gradient)).astype(float)


def solve(
    regression: Regression, lags: Sequence[range] | None = None
) -> tuple[Array, Array, float, bool]:
    """The shifted columns' parameters, R's inverse, the sum of squares, and whether it is zero.

    `lags`, given for an ARX model, lets a refusal name the input.
    """
    n = len(regression.names)
    if n == 0:
        raise ValueError("there is nothing to fit; give na or nb")
    r = triangular(regression.columns, regression.shifts)
    floors, input_floors = regression.floors(r)
    inverse, sound = leading_inverse(r[:n, :n], floors[:n], input_floors[:n])
    if sound < n:
        name = regression.names[regression.order.index(sound)]
        reason = f"the regressor of {name} is zero, or a combination of the others"
        if lags is None:
            reason += "; drop it"
        else:
            reason = _input_fault(regression, r, lags) or (
                f"{reason}. If y is constant or free of noise, there are too many parameters for "
                "the data: lower na and nb. If u is a fixed feedback of y, add a test signal to u"
            )
        raise NotIdentifiableError(f"the model is not identifiable: {reason}")
    theta = np.asarray(np.linalg.solve(r[:n, :n], r[:n, n]), float)
    if column_sizes(floors[:n, None] * inverse).max() > 1e-7:  # a condition number past 1e6
        theta = _refined(regression, theta, inverse)
    return theta, inverse, float(r[n, n] ** 2), bool(abs(r[n, n]) <= floors[n])


def residuals_of(regression: Regression, theta: Array) -> Array:
    """The target less the shifted columns times `theta`."""
    weights, residuals, done = np.append(-theta, 1.0), np.empty(regression.rows), 0
    for block in blocks(regression.columns, regression.shifts):
        np.dot(weights, block, out=residuals[done : done + block.shape[1]])
        done += block.shape[1]
    return residuals


def fit_fields(
    regression: Regression, theta: Array, inverse: Array, squares: float, exact: bool
) -> tuple[Any, ...]:
    """A `Fit`'s fields after the first. Parameters beyond `inverse` get infinite errors."""
    n, spare = len(theta), regression.rows - len(theta)
    root = np.zeros((n, n))
    root[: len(inverse), : len(inverse)] = inverse * (squares / max(spare, 1)) ** 0.5
    unknown = np.array(regression.order) >= (len(inverse) if spare else 0)
    params = regression.unshift(theta, target=True)
    if exact:  # a term that is all rounding is zero, and stays out of the printed equation
        peaks = np.array([np.abs(column).max() for column in regression.columns])
        params[np.abs(params) * peaks[regression.order] < 1e-14 * peaks[-1]] = 0
    return params, regression, regression.unshift(root), unknown, exact


def _fit(regression: Regression, lags: Sequence[range] | None = None) -> tuple[Any, ...]:
    theta, inverse, squares, exact = solve(regression, lags)
    residuals = partial(residuals_of, regression, theta)
    return residuals, *fit_fields(regression, theta, inverse, squares, exact)


def least_squares(
    regressors: ArrayLike, target: ArrayLike, *, names: Sequence[str] | None = None
) -> LinearFit:
    """Fit target = regressors @ params + noise, with one row per sample.

    No constant is added: include a column of ones for one. `names` defaults to the columns of a
    DataFrame. `lagged_regressors` builds the first two arguments from signals.
    """
    matrix, output = as_matrix(regressors, "regressors"), as_signal(target, "target").copy()
    rows, n = matrix.shape
    if rows != len(output):
        raise ValueError(
            f"target has {len(output):,} samples but regressors has {rows:,} rows; "
            "give one row per sample and one column per parameter"
        )
    check_rows(rows, 0, n, "target")
    check_size(rows, n, held=True)
    if names is None:
        names = getattr(regressors, "columns", [f"θ{i + 1}" for i in range(n)])
    if isinstance(names, str) or len(names) != n:
        raise ValueError(f"names must be a list of {n} names, one per column of regressors")
    output.flags.writeable = False
    columns = [*matrix.T.copy(), output]
    for column in columns:
        check_magnitude(column, "target" if column is output else "a column of regressors")
    constant = [i for i, x in enumerate(columns[:n]) if x[0] == x[-1] != 0 and (x == x[0]).all()][
        :1
    ]
    arranged = constant + [i for i in range(n) if i not in constant]
    columns = [columns[i] for i in [*arranged, n]]
    shifts = np.array([0.0] + [x.mean() if constant else 0.0 for x in columns[1:]])
    order, labels = np.argsort(arranged).tolist(), tuple(map(str, names))
    return LinearFit(*_fit(Regression(columns, shifts, order, labels, bool(constant), 0 * shifts)))


def arx(
    y: ArrayLike,
    u: ArrayLike | None = None,
    na: int = 0,
    nb: Orders | None = None,
    nk: Orders = 1,
    *,
    intercept: bool = True,
    sample_time: float = 1.0,
) -> ArxFit:
    """Fit y(t) = a1 y(t-1) + ... + b1 u(t-nk) + ... + const + e(t) by least squares.

    Without `u` it is an AR model, and with `na=0` an FIR model. With one column of `u` per
    input, `nb` and `nk` may list a value for each. Only rows whose every lag was recorded are
    used. Raises `NotIdentifiableError` if the data can't determine the parameters.
    """
    na, sample_time = as_count(na, "na", 0, MAX_COLUMNS), as_sample_time(sample_time)
    output, inputs = as_record(y, u)
    lags = input_lags(nb, nk, len(inputs))
    regression = arx_regression(output, inputs, na, lags, intercept)
    return ArxFit(*_fit(regression, lags), inputs, (na, lags, 0), sample_time)  # type: ignore[call-arg]
