"""The LSCR confidence region of section 3.1."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sysid.data.arrays import Array, as_count, as_matrix, as_signal
from sysid.lscr import pieces
from sysid.lscr.condition import Condition
from sysid.lscr.group import choose_group, labels
from sysid.lscr.inverse import Inverse
from sysid.lscr.statistics import Bounded, SignedGradient, Statistic

MAX_GRID = 10**7


@dataclass(frozen=True, eq=False, repr=False)
class Region:
    """A set that holds the true parameter with probability `level` or more.

    `n_subsets` and `q` are the paper's M and q. `bounds` limit `intervals` and `grid`, but not
    `contains`, which applies the paper's test to any value.
    """

    level: float
    n_subsets: int
    q: int
    n_params: int
    statistics: tuple[Statistic, ...]
    _inverse: Inverse
    _n_grid: int

    @property
    def _conditions(self) -> list[Condition]:
        return [Condition(self._inverse, s, self.n_subsets, self.q) for s in self.statistics]

    def _rows(self, theta: ArrayLike) -> tuple[Array, tuple[int, ...]]:
        values = np.asarray(theta)
        shape = values.shape
        if self.n_params > 1 and shape[-1:] != (self.n_params,):
            raise ValueError(f"theta must hold {self.n_params} parameters, not shape {shape}")
        rows = as_matrix(values.reshape(-1, self.n_params), "theta")
        return rows, shape if self.n_params == 1 else shape[:-1]

    def contains(self, theta: ArrayLike) -> Any:
        """Whether the region holds `theta`. An array of values gives an array of answers."""
        thetas, shape = self._rows(theta)
        first, *others = self._conditions
        inside = first.verdicts(thetas) == 0
        for condition in others:
            inside[inside] = condition.verdicts(thetas[inside]) == 0
        return inside.reshape(shape) if shape else bool(inside[0])

    def averages(self, theta: ArrayLike) -> Array:
        """The functions g of step A.3: a row for each θ, and M - 1 columns for each statistic."""
        from sysid.lscr.compiled.subsets import fold, subset_sums

        label, columns = labels(self.n_subsets), []
        for condition in self._conditions:
            rows = []
            for thetas in condition.blocks(self._rows(theta)[0]):
                terms = condition.terms(thetas, self._inverse.noise(thetas))
                stacked = np.vstack([*terms, np.ones(terms.shape[-1])])  # the ones count members
                sums = subset_sums(fold(stacked, label)[0])[label].T
                rows.append((sums[:-1] / sums[-1]).reshape(len(thetas), -1))
            columns.append(np.vstack(rows))
        return np.hstack(columns)

    @property
    def exact(self) -> bool:
        """Whether `intervals` comes from the roots of polynomials, with no grid."""
        return self.n_params == 1 and all(self._solvable(s) for s in self.statistics)

    def _solvable(self, statistic: Statistic) -> bool:
        return self._inverse.affine is not None and not isinstance(statistic, Bounded)

    @cached_property
    def bounds(self) -> Array | None:
        """The (low, high) of each parameter, as given or as chosen for a search; else None."""
        if self._inverse.bounds is not None or self.n_params > 1:
            return self._inverse.bounds
        if self.exact:
            return np.array([[-np.inf, np.inf]])
        if self._inverse.affine is None:
            return None
        centre, unit, _ = pieces.centre_and_unit(self._inverse)
        return np.array([[centre - 10 * unit, centre + 10 * unit]])

    def _needed_bounds(self) -> Array:
        if self.bounds is None:
            raise ValueError("a search needs bounds=(low, high), one pair for each parameter")
        return self.bounds

    @cached_property
    def _pieces(self) -> Array:
        if self.n_params > 1:
            raise ValueError("intervals are for one parameter; use contains, or grid for two")
        bounds = self._needed_bounds()
        grid = np.linspace(bounds[0, 0], bounds[0, 1], self._n_grid) if not self.exact else bounds
        each = [
            pieces.exact_pieces(condition)
            if self._solvable(condition.statistic)
            else pieces.searched_pieces(condition, grid)
            for condition in self._conditions
        ]
        return pieces.overlap(np.concatenate([bounds, *each]), len(each) + 1)

    @property
    def intervals(self) -> list[tuple[float, float]]:
        """Every piece of a one-parameter region as (low, high). Ends may be infinite."""
        return [(low, high) for low, high in self._pieces.tolist()]

    def piece_near(self, theta: float) -> tuple[float, float]:
        """The piece nearest to `theta`, for comparing with the paper. It has no guarantee alone."""
        return min(
            self.intervals,
            key=lambda piece: max(piece[0] - theta, theta - piece[1]),
            default=(np.nan, np.nan),
        )

    @property
    def length(self) -> float:
        """The total length of the pieces."""
        return float(np.diff(self._pieces).sum())

    @property
    def resolution(self) -> float:
        """The grid step of the search, which may miss a narrower piece or gap. 0 if exact."""
        return 0.0 if self.exact else float(np.ptp(self._needed_bounds()[0]) / (self._n_grid - 1))

    @property
    def touches_bounds(self) -> bool:
        """Whether a piece is cut off by a bound, so that the region goes on beyond it."""
        return bool(
            (np.isin(self._pieces, self._needed_bounds()) & np.isfinite(self._pieces)).any()
        )

    def grid(self, n_points: int = 101) -> tuple[Array, Array, NDArray[np.bool_]]:
        """For two parameters: the two axes, and `inside[i, j]` for (first[j], second[i])."""
        if self.n_params != 2:
            raise ValueError(f"a grid is for two parameters, not {self.n_params}; use contains")
        n_points = as_count(n_points, "n_points", 2, int(MAX_GRID**0.5))
        first, second = (np.linspace(low, high, n_points) for low, high in self._needed_bounds())
        return first, second, self.contains(np.stack(np.meshgrid(first, second), axis=-1))

    def __repr__(self) -> str:
        names = ", ".join(map(repr, self.statistics))
        title = (
            f"{self.level:.2%} confidence region from {names}, M = {self.n_subsets}, q = {self.q}"
        )
        if self.n_params > 1 or self.bounds is None:
            return f"{title}\n  {self.n_params} parameter(s); test values with .contains(theta)"
        shown = []
        for low, high in self.intervals:  # with the digits that tell a piece's ends apart
            spread = max(abs(low), abs(high)) / (high - low) if 0 < high - low < np.inf else 1
            digits = int(np.clip(np.log10(spread) + 2, 3, 8))
            shown.append(f"[{low:.{digits}g}, {high:.{digits}g}]")
        where = "within [{:.3g}, {:.3g}]".format(*self.bounds[0])
        if not self.exact:
            how = f"searched {where} in steps of {self.resolution:.2g}"
        else:
            how = f"exact {where if np.isfinite(self.bounds).any() else 'on the whole line'}"
        cut = "; it touches the bounds, and goes on beyond them" if self.touches_bounds else ""
        return f"{title}\n  {' ∪ '.join(shown) or 'empty'}\n  {how}{cut}"


def _as_bounds(bounds: ArrayLike | None) -> Array | None:
    if bounds is None:
        return None
    try:
        pairs = np.array(bounds, float, ndmin=2)
    except (TypeError, ValueError):
        pairs = np.empty(0)
    if (
        pairs.shape[1:] != (2,)
        or not np.isfinite(pairs).all()
        or (pairs[:, 0] >= pairs[:, 1]).any()
    ):
        raise ValueError(f"bounds must be a finite (low, high) for each parameter, not {bounds!r}")
    return pairs


def confidence_region(
    system: Any,
    y: ArrayLike,
    statistic: Statistic | Sequence[Statistic],
    level: float = 0.9,
    *,
    n_subsets: int | None = None,
    bounds: ArrayLike | None = None,
    n_grid: int = 1001,
) -> Region:
    """The parameters under which `y` looks driven by independent noise, symmetric about zero.

    `system` is any object with `invert(y, theta)`. A list of statistics intersects their regions
    (Theorem 2). A sum that is zero up to rounding counts on both sides, so ties only raise the
    coverage. `n_subsets` is 256 unless the record is too short or the level too high for that.
    `bounds` and `n_grid` set the search, where the region can't be solved for exactly.
    """
    statistics = tuple(statistic) if isinstance(statistic, list | tuple) else (statistic,)
    if not statistics or not all(isinstance(s, Statistic) for s in statistics):
        raise ValueError(
            "statistic must be a Monomial(...), Bounded(...) or SignedGradient(), or a list of "
            f"them, not {statistic!r}"
        )
    n_grid = as_count(n_grid, "n_grid", 2, MAX_GRID)
    box = _as_bounds(getattr(system, "bounds", None) if bounds is None else bounds)
    inverse = Inverse(system, as_signal(y, "y"), box)
    n_terms = inverse.n_samples - max(s.span for s in statistics) + 1
    if n_terms < 1:
        raise ValueError(f"the record's {inverse.n_samples} samples are too few for {statistic!r}")
    h = sum(inverse.n_params if isinstance(s, SignedGradient) else 1 for s in statistics)
    size, q = choose_group(n_terms, level, h, n_subsets)
    if any(isinstance(s, SignedGradient) for s in statistics):
        inverse.check_additive()
    return Region(1 - 2 * h * q / size, size, q, inverse.n_params, statistics, inverse, n_grid)
