"""Pictures of measured records. The names in them are users' text, never mathematics."""

import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from sysid.data import Record
from sysid.data.arrays import Array

MAX_POINTS = 4000


def label(ax: Axes, x: str | None = None, y: str | None = None) -> None:
    """Label axes with text taken literally."""
    for setter, text, width in ((ax.set_xlabel, x, 70), (ax.set_ylabel, y, 22)):
        if text is not None:
            setter(textwrap.fill(text, width, max_lines=3), parse_math=False)


def _trace(ax: Axes, time: Array, values: Array, **style: Any) -> None:
    """A line; of a long signal, each stretch's extremes, so that no spike is lost."""
    if len(values) > MAX_POINTS:
        starts = np.linspace(0, len(values), MAX_POINTS // 2, endpoint=False).astype(int)
        extremes = np.c_[np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)]
        time, values = np.repeat(time[starts], 2), extremes.ravel()
    ax.plot(time, values, linewidth=1, **style)


def signals(record: Record) -> Sequence[Axes]:
    """The output and each input over time, one above the other."""
    names = [record.y_name, *record.u_names]
    size = (7.5, 1 + 1.5 * len(names))
    column = plt.subplots(len(names), sharex=True, squeeze=False, figsize=size)[1][:, 0]
    for i, (ax, values) in enumerate(zip(column, [record.y, *record.inputs], strict=True)):
        _trace(ax, record.time, values, color="C2" if i else "C0")
        label(ax, y=names[i])
    label(column[-1], x=record.time_name or "sample")
    return list(column)


def comparison(
    record: Record, predicted: Array, simulated: Array | None, spread: Array | None
) -> Sequence[Axes]:
    """The start of a record against a one-step prediction, and against a simulation."""
    pair = plt.subplots(2, sharex=True, figsize=(7.5, 4.8))[1]
    n_shown = MAX_POINTS if spread is None else spread.shape[1]
    shown = record[:n_shown]
    curves = {"predicted one step ahead": predicted, "simulated": simulated}
    for ax, (name, values) in zip(pair, curves.items(), strict=True):
        _trace(ax, shown.time, shown.y, color="0.2", label="measured")
        if values is not None:
            _trace(ax, shown.time, values[:n_shown], color="C1", label=name)
        label(ax, y=record.y_name)
    if spread is None:
        pair[1].set_title("the simulation runs away", loc="right")
    else:
        pair[1].fill_between(
            shown.time, *spread, color="C1", alpha=0.15, linewidth=0, label="90% of noisy runs"
        )
    for ax in pair:
        ax.legend(ncols=3, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)
    label(pair[1], x=record.time_name or "sample")
    return list(pair)


def residual_shape(record: Record, residuals: Array) -> Sequence[Axes]:
    """The residuals over time, and their histogram with its mirror image."""
    pair = plt.subplots(1, 2, sharey=True, width_ratios=[3, 1.2], figsize=(7.5, 2.6))[1]
    _trace(pair[0], record.time[-len(residuals) :], residuals)
    edges = np.linspace(-1, 1, 32) * (np.abs(residuals).max() or 1)
    counts = np.histogram(residuals, edges)[0]
    pair[1].stairs(counts, edges, orientation="horizontal", fill=True, alpha=0.6)
    pair[1].stairs(counts[::-1], edges, orientation="horizontal", color="C1", label="mirrored")
    pair[1].legend()
    label(pair[0], record.time_name or "sample", "residual")
    label(pair[1], x="count")
    return list(pair)
