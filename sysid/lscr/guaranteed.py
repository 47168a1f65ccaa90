"""Finite-sample intervals for a linear regression: a box around an LSCR region.

Each statistic is s(t) (y(t) - φ(t)ᵀθ) with signs s(t) that depend on the past alone, so each
subset's sum is affine in θ. Whitened signs, one set per parameter, confine θ to a box. On longer
records a second set, aligned with the parameters themselves, then narrows each interval.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sysid.data.arrays import Array, as_count, as_matrix, as_signal
from sysid.lscr.group import DEFAULT_SUBSETS, MAX_SUBSETS, choose_size, shuffled_labels
from sysid.lscr.inverse import MAX_PARAMS, ROUNDING
from sysid.lscr.statistics import regressor_signs

WHITENED_SHARE = 0.25  # of the probability of error, when aligned signs get the rest
ALIGN_FROM = 16  # rows per squared parameter from which the aligned signs pay for their share


@dataclass(frozen=True, eq=False, repr=False)
class GuaranteedIntervals:
    """Intervals that hold all the true parameters at once with probability `level` or more.

    `reason` says why ends are infinite, or why they are NaN because the region is `empty`.
    """

    names: tuple[str, ...]
    low: Array
    high: Array
    level: float
    reason: str = ""

    @property
    def empty(self) -> bool:
        """Whether no parameter value passes, which is evidence against the model."""
        return bool(np.isnan(self.low).any())

    def __repr__(self) -> str:
        width = max(map(len, self.names))
        rows = zip(self.names, self.low, self.high, strict=True)
        lines = [f"  {name:{width}}  [{low:.4g}, {high:.4g}]" for name, low, high in rows]
        title = f"Simultaneous {self.level:.2%} intervals, for independent symmetric noise"
        return "\n".join([title, *lines, self.reason]).rstrip()


def _sums(signs: NDArray[np.int8], columns: Array, n_subsets: int) -> Array:
    """For one statistic, the M - 1 subsets' sums of the signed `columns` (which are rows here)."""
    from sysid.lscr.compiled.subsets import fold, subset_sums

    return subset_sums(fold(columns * signs, shuffled_labels(n_subsets))[0])[1:]


def _qth_largest(tops: Array, slopes: Array, q: int) -> Any:
    """The most that x can be if `slope * x <= top` holds for q subsets (along the last axis)."""
    limits = np.divide(tops, slopes, out=np.full(tops.shape, np.inf), where=slopes > 1e-12)
    return np.partition(limits, -q, axis=-1)[..., -q]


def _narrow(sums: Array, direction: Array, box: Array, q: int) -> Array:
    """Bounds on direction · x within `box`, if q of the b - A x lie on each side of zero."""
    matrix, b = sums[:, :-1], sums[:, -1]
    slopes = matrix @ direction / (direction @ direction)
    rest = matrix - np.outer(slopes, direction)
    b = b - rest @ box.mean(axis=0)
    slack = np.abs(rest) @ (box[1] - box[0]) / 2
    return _qth_largest(np.array([slack - b, slack + b]), slopes, q) * [-1, 1]


def _enclose(sums: Array, q: int) -> Array:
    """A box (2 × p) around the region, in coordinates where statistic j mostly sees x[j]."""
    axes = np.eye(len(sums))
    # Where |x[j]| is the largest coordinate, the others take at most this much from its slope.
    own = np.einsum("jij->ji", sums[:, :, :-1])
    slopes = own - (np.abs(sums[:, :, :-1]).sum(axis=-1) - np.abs(own))
    radius = _qth_largest(np.array([-sums[..., -1], sums[..., -1]]), slopes, q).max()
    box = np.outer([-1, 1], np.full(len(sums), max(radius, 0)))
    for _ in range(50 if np.isfinite(radius) else 0):
        before = box[1] - box[0]
        for j, axis in enumerate(axes):
            low, high = _narrow(sums[j], axis, box, q)
            box[:, j] = max(box[0, j], low), min(box[1, j], high)
            if box[0, j] > box[1, j]:
                return box
        if (box[1] - box[0] >= 0.995 * before).all():
            break
    return box


def _budget(n_rows: int, p: int, level: float) -> tuple[int, int, int]:
    """M, and q for the whitened and the aligned statistics. It looks at no data."""
    usual = DEFAULT_SUBSETS * 2 ** min((p - 1).bit_length(), 4)  # keeps q near the paper's 12
    size, q = choose_size(level, p, usual, min(2 ** min(n_rows, 32), MAX_SUBSETS))
    if p == 1 or q < 3 or n_rows < ALIGN_FROM * p**2:
        return size, q, 0
    whitened = max(1, round(WHITENED_SHARE * q))
    return size, whitened, q - whitened


def guaranteed_intervals(fit: Any, level: float = 0.9) -> GuaranteedIntervals:
    """Simultaneous intervals for the parameters of a fit from `arx` or `least_squares`.

    They hold for any record length, in open or closed loop, if the model's form is right and its
    noise is independent and symmetric about zero; its size may vary freely. Rows must be in time
    order, and no regressor may depend on the present or a later noise: so don't remove a sample
    mean, and don't choose the orders on these same data.
    """
    if not hasattr(fit, "regressors"):
        raise ValueError(
            "the guarantee covers linear regressions, from arx or least_squares. An ARMAX model "
            "is not linear in its parameters: fit an ARX model, or use fit.intervals()"
        )
    regressors, target = as_matrix(fit.regressors, "regressors"), as_signal(fit.target, "target")
    p = as_count(regressors.shape[1], "the number of parameters", 1, MAX_PARAMS)
    size, q, q_aligned = _budget(len(target), p, level)

    def result(ends: Any, reason: str = "") -> GuaranteedIntervals:
        low, high = np.broadcast_to(ends, (2, p)).copy()
        achieved = 1 - 2 * p * (q + q_aligned) / size
        return GuaranteedIntervals(tuple(fit.names), low, high, achieved, reason)

    # The coordinates, unlike the signs, may use all the data: θ = estimate + to_theta @ x.
    whitened, aligned = regressor_signs(regressors)
    basis, triangle = np.linalg.qr(regressors)
    projection = basis.T @ target
    estimate = np.linalg.solve(triangle, projection)
    columns = np.ascontiguousarray(np.vstack([basis.T, target - basis @ projection]))
    totals = np.array([columns[:-1] @ signs for signs in whitened])
    box = np.array([[-np.inf], [np.inf]])
    if np.linalg.cond(totals) < 1e10:
        to_basis = np.linalg.inv(totals)
        columns[:-1] = to_basis.T @ columns[:-1]
        box = _enclose(np.array([_sums(signs, columns, size) for signs in whitened]), q)
    if np.isinf(box).any():
        return result(
            [[-np.inf], [np.inf]],
            f"The region could not be bounded: {len(target)} rows are too few for {p} parameters, "
            "or a few rows (a single step, an outlier) carry most of the information on one of "
            "them. Use fewer parameters, a longer or richer record, or a lower level.",
        )
    to_theta = np.linalg.solve(triangle, to_basis)
    ends = to_theta @ box.mean(axis=0) + np.outer([-1, 1], np.abs(to_theta) @ (box[1] - box[0]) / 2)
    for j in range(p if q_aligned else 0):
        scale = np.abs(to_theta[j]).max()
        sums = _sums(aligned[j], columns, size)
        low, high = scale * _narrow(sums, to_theta[j] / scale, box, q_aligned)
        ends[:, j] = max(ends[0, j], low), min(ends[1, j], high)
    # Round outward by more than the arithmetic can have lost, so that ties stay inside.
    lost = ROUNDING * np.sqrt(len(target)) * (np.abs(triangle) @ np.abs(estimate)).sum()
    margin = lost * np.abs(np.linalg.inv(triangle)).sum(axis=1) + 1e-9 * np.abs(ends).max(axis=0)
    ends += np.outer([-1, 1], margin)
    if (box[0] > box[1] + lost * np.sqrt(len(target))).any() or (ends[0] > ends[1]).any():
        return result(
            np.nan,
            "No parameter value passes the test. That is rare if the model's form is right and "
            "its noise is symmetric, so doubt those first.",
        )
    return result(estimate + ends)
