"""Pictures of fitted models."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from sysid.pem import Band, DynamicFit, Ellipsoid, Model, OrderScan, ResidualTest
from sysid.pem.model import Source
from sysid.plots.style import axes


def correlogram(test: ResidualTest, ax: Axes | None = None) -> Axes:
    """A test's correlations and its band. Those outside the band are squares."""
    ax = axes(ax)
    ax.axhspan(-test.band, test.band, color="C0", alpha=0.15, linewidth=0)
    ax.axhline(0, color="0.5", linewidth=0.8)
    columns = test.correlations.reshape(test.lags, -1).T
    for i, rho in enumerate(columns):
        lags = np.arange(1, test.lags + 1) + 0.6 * i / len(columns)
        outside = np.abs(rho) > test.band
        ax.vlines(lags, 0, rho, color="0.5", linewidth=1)
        ax.plot(lags[~outside], rho[~outside], "o", color="C0")
        ax.plot(lags[outside], rho[outside], "s", color="C1")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel="lag", ylabel="correlation")
    return ax


def _band(ax: Axes, band: Band, **style: Any) -> None:
    (line,) = ax.plot(band.x, band.value, **style)
    ax.fill_between(band.x, band.low, band.high, color=line.get_color(), alpha=0.2, linewidth=0)


def step_response(
    fit: DynamicFit,
    ax: Axes | None = None,
    *,
    n_samples: int = 50,
    level: float = 0.9,
    source: Source = None,
    **style: Any,
) -> Axes:
    """A fit's step response in its pointwise band. `style` goes to the line."""
    ax = axes(ax)
    _band(ax, fit.step_band(n_samples, level, source=source), **style)
    ax.set(xlabel="time after a unit step", ylabel="change in output")
    return ax


def frequency_response(
    fit: DynamicFit,
    ax: Sequence[Axes] | None = None,
    *,
    frequencies: ArrayLike | None = None,
    level: float = 0.9,
    source: Source = None,
    **style: Any,
) -> Sequence[Axes]:
    """A fit's gain and phase in their pointwise bands, on a pair of axes."""
    pair = plt.subplots(1, 2)[1] if ax is None else ax
    gain, phase = fit.frequency_band(frequencies, level, source=source)
    for each, band, label in zip(pair, (gain, phase), ("gain", "phase (degrees)"), strict=True):
        _band(each, band, **style)
        each.set(xscale="log", xlabel="frequency (cycles per unit of time)", ylabel=label)
    pair[0].set_yscale("log")
    pair[0].tick_params(axis="y", which="minor", labelsize="x-small")
    return pair


def poles(model: Model, ax: Axes | None = None, **style: Any) -> Axes:
    """A model's poles and the unit circle."""
    ax = axes(ax)
    circle = np.exp(2j * np.pi * np.linspace(0, 1, 200))
    ax.plot(circle.real, circle.imag, color="0.6", linewidth=0.8)
    ax.plot(model.poles.real, model.poles.imag, "x", **style)
    ax.set(xlabel="real part", ylabel="imaginary part", aspect="equal")
    return ax


def criteria(
    scan: OrderScan, ax: Axes | None = None, *, names: Sequence[str] = ("fpe", "aic", "mdl", "cv")
) -> Axes:
    """Each criterion's best score for each number of parameters, with a ring at its minimum.

    FPE, CV and the cost are drawn as logarithms, which is the scale of AIC and MDL.
    """
    ax = axes(ax)
    sizes = np.unique(scan["n_params"])
    for name, dashes in zip(names, ["-", "--", "-.", ":", "-"], strict=False):
        scores = scan[name] if name in ("aic", "mdl") else np.log(scan[name])
        if np.isnan(scores).all():
            continue
        curve = np.array([np.fmin.reduce(scores[scan["n_params"] == n]) for n in sizes])
        label = {"aic": "AIC", "mdl": "MDL", "cost": "ln J"}.get(name, f"ln {name.upper()}")
        (line,) = ax.plot(sizes, curve, dashes, marker=".", label=label)
        best = np.nanargmin(curve)
        ax.plot(sizes[best], curve[best], "o", color=line.get_color(), mfc="none", markersize=10)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.set(xlabel="number of parameters", ylabel="criterion")
    ax.legend()
    return ax


def ellipse(ellipsoid: Ellipsoid, ax: Axes | None = None, **style: Any) -> Axes:
    """The confidence ellipse of two parameters, with a cross at the estimate."""
    ax = axes(ax)
    (line,) = ax.plot(*ellipsoid.boundary().T, **style)
    ax.plot(*ellipsoid.center, "+", color=line.get_color(), markersize=8)
    ax.set(xlabel=ellipsoid.names[0], ylabel=ellipsoid.names[1])
    return ax
