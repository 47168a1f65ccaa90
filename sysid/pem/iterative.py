"""ARMAX models, by minimising the prediction error with damped Newton steps."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sysid.data.arrays import Array, as_count, as_sample_time
from sysid.pem.fits import ArmaxFit
from sysid.pem.linear import fit_fields, residuals_of, solve
from sysid.pem.model import radius, recurse
from sysid.pem.regressors import Orders, Regression, arx_regression, as_record, delayed, input_lags
from sysid.pem.solver import (
    MAX_COLUMNS,
    ROUNDING,
    NotIdentifiableError,
    check_size,
    column_sizes,
    leading_inverse,
    triangular,
)

MAX_NC = 100
EDGE = 1 - 1e-6  # C's zeros stay inside this radius, so the predictor is stable
TOLERANCE = 1e-12  # the search ends when a step promises less than this share of the cost


@dataclass(frozen=True, eq=False)
class _Point:
    """Parameters (of the shifted ARX columns, then c) and their prediction errors."""

    theta: Array
    c: Array  # the polynomial, from its leading one
    errors: Array
    cost: float


def _evaluate(base: Regression, theta: Array) -> _Point:
    """The errors at `theta`, after pulling any zero of C that is outside the edge back to it."""
    n = len(base.names)
    c = np.append(1.0, theta[n:])
    if np.abs(theta[n:]).sum() > EDGE ** len(c) and radius(c) > EDGE:
        zeros = np.roots(c)
        c = np.poly(zeros * EDGE / np.maximum(np.abs(zeros), EDGE)).real
    errors = recurse(c, residuals_of(base, theta[:n]))
    return _Point(np.append(theta[:n], c[1:]), c, errors, float(errors @ errors))


def _past(signal: Array, n: int) -> list[Array]:
    """The signal at lags 1 to n, zero before its start."""
    padded = np.append(np.zeros(n), signal)
    return [delayed(padded, lag, n) for lag in range(1, n + 1)]


def _gradient(base: Regression, point: _Point) -> list[Array]:
    """ψ = -∂ε/∂θ: the regressors and the past errors, filtered by 1 / C."""
    pairs = zip(base.columns[:-1], base.shifts, strict=False)
    linear = [recurse(point.c, column - shift) for column, shift in pairs]
    return linear + _past(recurse(point.c, point.errors), len(point.c) - 1)


def _curvature(psi: list[Array], point: _Point) -> Array:
    """The part of the Hessian that Gauss-Newton drops, Σ ε ∂²ε, by one backward filter."""
    nc = len(point.c) - 1
    backward = recurse(point.c, point.errors[::-1])[::-1].copy()
    half = np.zeros((len(psi), len(psi)))
    for k in range(1, nc + 1):
        half[:, k - 1 - nc] = [column[:-k] @ backward[k:] for column in psi]
    return half + half.T


def _descend(base: Regression, point: _Point, limit: int) -> tuple[_Point, int, bool]:
    """The point where the descent ends, the steps taken, and whether it is a minimum."""
    n, damping = len(point.theta), 0.0
    for iteration in range(limit + 1):
        psi = _gradient(base, point)
        r = triangular([*psi, point.errors], np.zeros(n + 1))
        promised = r[:n, n] @ r[:n, n] / point.cost
        if promised < TOLERANCE or iteration == limit:
            break
        sizes = column_sizes(r[:, :n])
        sizes[sizes == 0] = 1
        scaled = r[:n, :n] / sizes
        hessian = scaled.T @ scaled
        if promised < 0.01:  # far from the minimum, Gauss-Newton is the safer guide
            hessian += _curvature(psi, point) / sizes / sizes[:, None]
        values, vectors = np.linalg.eigh(hessian)
        slope = r[:n, n] @ scaled @ vectors
        while damping < 1e6:
            step = vectors @ (slope / (np.abs(values) + damping + 1e-15)) / sizes
            trial = _evaluate(base, point.theta + step)
            if trial.cost < point.cost:
                break
            damping = max(10 * damping, np.abs(values).min(), 1e-14)
        else:
            break
        stalled = trial.cost > (1 - 1e-9) * point.cost and radius(trial.c) > EDGE - 1e-6
        point, damping = trial, damping / 10
        if stalled:
            break
    # Rounding can stop the descent a thousandth of a standard error from the minimum.
    return point, iteration, bool(promised < max(TOLERANCE, 1e-6 / base.rows))


def _any_minimum(columns: list[Array], shifts: Array) -> Array:
    """Least squares of the last column on the others, which need not be independent."""
    r = triangular(columns, shifts)
    sizes = np.maximum(column_sizes(r[:, :-1]), 1e-150)
    return np.linalg.lstsq(r[:, :-1] / sizes, r[:, -1], 1e-10)[0] / sizes


def _refit(base: Regression, theta: Array) -> _Point:
    """The best a, b and constant for the c in `theta`: a linear problem."""
    point, n = _evaluate(base, theta), len(base.names)
    step = np.zeros(len(theta))
    step[:n] = _any_minimum([*_gradient(base, point)[:n], point.errors], np.zeros(n + 1))
    return _evaluate(base, point.theta + step)


def _starts(base: Regression, theta: Array, long: Regression | None, nc: int) -> Iterator[_Point]:
    """Hannan and Rissanen's start, where a long ARX model stands in for the noise; then ARX."""
    if long is not None:
        noise = residuals_of(long, _any_minimum(long.columns, long.shifts))
        columns = [column[-long.rows :] for column in base.columns]
        columns[-1:-1] = _past(noise, nc)
        guess = _any_minimum(columns, np.insert(base.shifts, -1, np.zeros(nc)))
        if (size := radius(np.append(1.0, guess[-nc:]))) > 0.98:
            guess[-nc:] *= (0.98 / size) ** np.arange(1, nc + 1)
        yield _evaluate(base, guess)
    yield _evaluate(base, np.append(theta, np.zeros(nc)))


def armax(
    y: ArrayLike,
    u: ArrayLike | None = None,
    na: int = 0,
    nb: Orders | None = None,
    nc: int = 1,
    nk: Orders = 1,
    *,
    intercept: bool = True,
    sample_time: float = 1.0,
    max_iterations: int = 100,
) -> ArmaxFit:
    """Fit y(t) = a1 y(t-1) + ... + b1 u(t-nk) + ... + const + e(t) + c1 e(t-1) + ...

    The arguments and the rows are those of `arx`; errors before the first row count as zero.
    The search is local, from two starts. Read `converged` and `message` in the result.
    """
    na, nc = as_count(na, "na", 0, MAX_COLUMNS), as_count(nc, "nc", 0, MAX_NC)
    limit = as_count(max_iterations, "max_iterations", 0, 10**4)
    sample_time = as_sample_time(sample_time)
    output, inputs = as_record(y, u)
    lags = input_lags(nb, nk, len(inputs))
    base = arx_regression(output, inputs, na, lags, intercept, spare=nc)
    n, first = len(base.names), int(base.intercept)
    check_size(base.rows, n + nc, held=True)
    theta, *_, exact = solve(base, lags) if n or not nc else (np.zeros(0), not output.any())

    if exact or not nc:
        point, iterations, converged = _evaluate(base, np.append(theta, np.zeros(nc))), 0, True
        message = "the ARX part fits exactly, so c is left at zero" if nc else "nc = 0 is ARX"
    else:
        extra = min(2 * nc + 6, base.rows // (5 + 5 * len(lags)))
        longer = [range(each.start, each.stop + extra * bool(each)) for each in lags]
        try:
            long = arx_regression(output, inputs, na + extra, longer, intercept, n + nc + 1)
        except NotIdentifiableError:  # too short a record for a longer model
            long = None
        ends = [_descend(base, start, limit) for start in _starts(base, theta, long, nc)]
        lowest = min(end[0].cost for end in ends)
        level = [end for end in ends if end[0].cost <= lowest * (1 + 1e-9)]
        point, iterations, converged = max(level, key=lambda end: end[2])
        message = "the gradient of the cost is zero"
        if not converged:
            point = _refit(base, point.theta)
            message = "the cost was still falling; raise max_iterations, or lower the orders"
            if radius(point.c) > 0.9999:
                message = (
                    "a zero of C reached the unit circle, so the standard errors don't hold; "
                    "lower the orders, or record more"
                )
            elif iterations < limit:
                message = "no step lowers the cost, yet its gradient isn't zero; lower the orders"

    # From here on it is a linear fit whose regressors are the gradient.
    psi = _gradient(base, point)
    r = triangular(psi, np.zeros(n + nc))
    inverse, sound = leading_inverse(r, ROUNDING * column_sizes(r))
    reached = n if exact else n + nc if sound == n + nc else 0
    c_names = tuple(f"c{k + 1}" for k in range(nc))
    shifted = replace(
        base,
        columns=[*base.columns[:-1], *psi[n:], base.columns[-1]],
        shifts=np.insert(base.shifts, -1, np.zeros(nc)),
        order=[*base.order[: n - first], *range(n, n + nc), *range(first)],
        names=base.names[: n - first] + c_names + base.names[n - first :],
    )
    inverse = inverse[:reached, :reached]
    errors = point.errors
    params, _, *rest = fit_fields(shifted, point.theta, inverse, float(errors @ errors), exact)
    gradient = replace(shifted, columns=[*psi, errors], shifts=np.zeros(n + nc + 1))
    fields: tuple[Any, ...] = (errors.copy, params, gradient, *rest, inputs, (na, lags, nc))
    return ArmaxFit(*fields, sample_time, converged, iterations, message)  # type: ignore[call-arg]
