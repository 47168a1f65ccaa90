"""A system tied to a record: w(t, θ) and its gradient for many θ at once, checked."""

from functools import cached_property
from typing import Any

import numpy as np

from sysid.data.arrays import Array, as_count, as_matrix
from sysid.lscr.systems import Bilinear

MAX_PARAMS = 100
ROUNDING = 1e-14
# Multiples of a parameter's natural size at which the inverse is tested for being affine.
PROBES = (0.37, -0.61, 1.9, -2.3, 0.013, -0.007, 41.0, -59.0, 3e4, -7e4, 1e9, -1e9)


class Inverse:
    """Step A.1. `thetas` is always K × p, and the noise K × N."""

    def __init__(self, system: Any, y: Array, bounds: Array | None) -> None:
        if isinstance(system, type) or not callable(getattr(system, "invert", None)):
            raise ValueError("system must be an object with invert(y, theta), such as Bilinear()")
        self.system, self.y = system, y.copy()
        count = getattr(system, "n_params", None if bounds is None else len(bounds))
        self.n_params = as_count(count or self._count_params(), "n_params", 1, MAX_PARAMS)
        if bounds is not None and len(bounds) != self.n_params:
            raise ValueError(f"bounds needs one (low, high) for each of {self.n_params} parameters")
        self.bounds = bounds
        self.typical = np.full(self.n_params, 0.137) if bounds is None else bounds @ [0.47, 0.53]
        declared = self.affine if hasattr(system, "regression") else None
        self.n_samples = len(declared[0] if declared else self.noise(self.typical[None])[0])

    def _call(self, y: Array, theta: Array) -> Array:
        with np.errstate(all="ignore", divide="raise"):
            try:
                w = self.system.invert(y.copy(), theta[0] if len(theta) == 1 else theta.copy())
            except (ZeroDivisionError, FloatingPointError) as error:
                raise ValueError(
                    f"division by zero in the inverse at theta = {theta.tolist()} ({error}); "
                    "cut the record, or set bounds that avoid this value"
                ) from error
        if np.ndim(w) == 0 or np.size(w) != len(w) or np.iscomplexobj(w):
            raise ValueError(f"invert must return one real signal, not shape {np.shape(w)}")
        return np.asarray(w, float).ravel()

    def _count_params(self) -> int:
        """The length of the shortest theta that `invert` takes."""
        errors = []
        for count in range(1, min(MAX_PARAMS + 1, max(2, len(self.y) // 2))):
            try:
                self._call(self.y, np.full(count, 0.137))
            except (IndexError, TypeError, ValueError) as error:
                errors.append(error)
            else:
                return count
        raise ValueError(
            f"invert(y, theta) fails for a theta of any length; for one number: {errors[0]}. "
            "If it has several parameters, give it an n_params attribute"
        ) from errors[0]

    @cached_property
    def affine(self) -> tuple[Array, Array] | None:
        """(target, regressors) such that w(θ) = target - regressors @ θ, if there are such."""
        if hasattr(self.system, "regression"):
            with np.errstate(all="ignore"):
                target, regressors = self.system.regression(self.y)
            return as_matrix(target, "the target")[:, 0], as_matrix(regressors, "the regressor")
        if isinstance(self.system, Bilinear):
            return None
        try:
            with np.errstate(all="ignore"):
                return self._probe()
        except Exception:  # the probes leave the user's domain of θ: no affine map would mind
            return None

    def _probe(self) -> tuple[Array, Array] | None:
        target = self._call(self.y, np.zeros(self.n_params))
        units, columns = np.ones(self.n_params), []
        for j, axis in enumerate(np.eye(self.n_params)):
            # Find a step that moves w by about its own size, so that the slope keeps its digits.
            for _ in range(4):
                change = target - self._call(self.y, axis * units[j])
                ratio = np.abs(target).max() / np.abs(change).max() if target.any() else 1
                if 0.1 < ratio < 10:
                    break
                units[j] *= 2.0 ** np.round(np.log2(min(ratio, 1e12)))
            columns.append(change / units[j] if change.any() else change)
        regressors = np.column_stack(columns)
        twist = np.cos(np.arange(self.n_params))
        thetas = [probe * units * np.roll(twist, k) for k, probe in enumerate(PROBES)]
        if self.bounds is not None:
            thetas += list(np.linspace(self.bounds[:, 0], self.bounds[:, 1], 8))
        for theta in thetas:
            error = np.abs(self._call(self.y, theta) - target + regressors @ theta)
            size = np.abs(target) * (1 + np.abs(theta / units).sum()) + abs(regressors) @ abs(theta)
            if not (error <= 1e-12 * (size + np.median(size))).all():
                return None
        return target, regressors

    def noise(self, thetas: Array) -> Array:
        """w(t, θ). A row holds infinities if it overflows, which the true noise never does."""
        if isinstance(self.system, Bilinear):
            from sysid.lscr.compiled.recursions import invert_bilinear

            return invert_bilinear(self.y, thetas[:, 0].copy())
        if len(thetas) == 1 and not hasattr(self.system, "regression"):
            w = self._called(thetas)  # one call is cheaper than probing for an affine form
            if np.abs(w).min() > 1e-9 * np.abs(self.y).max():
                return w
        if self.affine is None:
            return self._called(thetas)
        target, regressors = self.affine
        w = target - thetas @ regressors.T
        w[np.abs(w) <= ROUNDING * np.abs(target)] = 0  # the sign of a rounding error is no data
        return w

    def _called(self, thetas: Array) -> Array:
        w = np.array([self._call(self.y, theta) for theta in thetas])
        for k in np.flatnonzero(~np.isfinite(w).all(axis=1)):
            first = np.isfinite(w[k]).argmin()
            if np.isnan(w[k, first]):
                raise ValueError(
                    f"the inverse is NaN at sample {first} for theta = {thetas[k].tolist()}; "
                    "look for 0/0 or a root of a negative number, or narrow the bounds"
                )
        return w

    def gradient(self, thetas: Array, w: Array) -> Array:
        """∂w/∂θ (K × N × p), by forward differences unless the inverse is affine."""
        if self.affine is not None:
            return -self.affine[1][None]
        scale = np.abs(thetas) + 1 if self.bounds is None else np.ptp(self.bounds, axis=1)
        steps = np.broadcast_to(1e-6 * scale, thetas.shape)
        slopes = [
            (self.noise(thetas + steps * axis) - w) / steps[:, [j]]
            for j, axis in enumerate(np.eye(self.n_params))
        ]
        return np.stack(slopes, axis=-1)

    def check_additive(self) -> None:
        """Refuse a system whose gradient at time t changes with y(t) or a later sample."""
        if type(self.system).__module__ == Bilinear.__module__:  # true of all three
            return
        steps = np.diag(1e-3 * (np.abs(self.typical) + 1e-3))

        def differences(y: Array, keep: int) -> tuple[Array, float]:
            w = self._call(y, self.typical)[:keep]
            moved = [self._call(y, self.typical + step)[:keep] for step in steps]
            return np.array(moved) - w, np.abs(w).max()

        for back in {0, 1, 2, self.n_samples // 2} & set(range(self.n_samples)):
            changed = self.y.copy()
            changed[-1 - back] = self.y[-1 - back] * 1.3 + 0.1 * self.y.std()
            (before, size), (after, _) = (
                differences(y, self.n_samples - back) for y in (self.y, changed)
            )
            if (np.abs(after - before) > 1e-9 * np.abs(before).max() + 1e-12 * size).any():
                raise ValueError(
                    "SignedGradient needs additive noise, but this system's ∂w(t)/∂θ depends on "
                    "y(t) or later samples, which voids the guarantee; use Monomial or Bounded"
                )
