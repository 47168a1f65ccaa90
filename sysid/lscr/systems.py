"""The paper's three systems. A system of your own needs only an `invert(y, theta)` method."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from sysid.data.arrays import Array, as_signal


def _one_number(theta: Any) -> float:
    values = as_signal(np.atleast_1d(theta), "theta")
    if len(values) != 1:
        raise ValueError(f"this system has one parameter, but theta holds {len(values)}")
    return float(values[0])


def _finite(signal: Array, name: str, theta: float) -> Array:
    if not np.isfinite(signal).all():
        raise ValueError(
            f"{name} diverges at sample {np.isfinite(signal).argmin()} with theta = {theta}; "
            "use a smaller theta, weaker noise or a shorter record"
        )
    return signal


class _Affine:
    n_params: ClassVar[int] = 1

    def regression(self, y: Array) -> tuple[Array, Array]:
        """The target and regressor for which w(θ) = target - θ regressor."""
        raise NotImplementedError

    def invert(self, y: ArrayLike, theta: float) -> Array:
        """The noise w(t, θ) that would have produced `y`."""
        target, regressor = self.regression(as_signal(y, "y"))
        return target - _one_number(theta) * regressor


@dataclass(frozen=True)
class Quadratic(_Affine):
    """y(t) = θ (y(t-1)² - 1) + w(t), equation (1). `start` is y just before the record."""

    start: float = 0.0

    def simulate(self, theta: float, w: ArrayLike) -> Array:
        """The output for noise `w`. Raises if it diverges, as it soon does for θ of 0.3."""
        from sysid.lscr.compiled.recursions import simulate_quadratic

        y = simulate_quadratic(_one_number(theta), as_signal(w, "w"), float(self.start))
        return _finite(y, "the output", theta)

    def regression(self, y: Array) -> tuple[Array, Array]:
        return y, np.concatenate([[self.start], y[:-1]]) ** 2 - 1


@dataclass(frozen=True)
class Multiplicative(_Affine):
    """y(t) = θ y(t-1) + y(t-1) w(t), from section 3. `start` is y just before the record."""

    start: float = 1.0

    def simulate(self, theta: float, w: ArrayLike) -> Array:
        """The output for noise `w`. Raises if it overflows or underflows."""
        factors = _one_number(theta) + as_signal(w, "w")
        with np.errstate(all="ignore"):
            y = _finite(self.start * np.cumprod(factors), "the output", theta)
        lost = np.abs(y) < np.finfo(float).tiny
        if lost.any():
            raise ValueError(
                f"the output decays to zero at sample {lost.argmax()} with theta = {theta}, and "
                "no noise can be recovered from there on; use a shorter record"
            )
        return y

    def regression(self, y: Array) -> tuple[Array, Array]:
        previous = np.concatenate([[self.start], y[:-1]])
        if not previous.all():
            raise ValueError(
                f"division by zero: the inverse divides by y(t-1), which is zero at t = "
                f"{np.argmax(previous == 0)}; cut the record before that sample"
            )
        return y / previous, np.ones(len(y))


@dataclass(frozen=True)
class Bilinear:
    """y(t) = θ y(t-2) w(t-1) + w(t), equation (6), from rest. Searched within ±0.99."""

    n_params: ClassVar[int] = 1
    bounds: ClassVar[tuple[float, float]] = (-0.99, 0.99)

    def simulate(self, theta: float, w: ArrayLike) -> Array:
        """The output for noise `w`. Raises if it diverges."""
        from sysid.lscr.compiled.recursions import simulate_bilinear

        return _finite(
            simulate_bilinear(_one_number(theta), as_signal(w, "w")), "the output", theta
        )

    def invert(self, y: ArrayLike, theta: float) -> Array:
        """The noise w(t, θ) that would have produced `y`. Raises if it diverges."""
        from sysid.lscr.compiled.recursions import invert_bilinear

        w = invert_bilinear(as_signal(y, "y"), np.array([_one_number(theta)]))[0]
        return _finite(w, "the inverse", theta)
