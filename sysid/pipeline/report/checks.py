"""Evidence about a fitted model: residual tests, held-out data, and finite-sample intervals."""

from dataclasses import dataclass, replace

import numpy as np

from sysid.data import Record
from sysid.data.arrays import Array, Seed, as_probability
from sysid.lscr import GuaranteedIntervals, guaranteed_intervals
from sysid.pem import DynamicFit, NotIdentifiableError, ResidualTest
from sysid.pem.model import radius
from sysid.pipeline.report.orders import Orders

SHOWN = 600  # held-out samples that are drawn; the scores use all of them


def noise_floor(y: Array) -> float:
    """The mean squared residual below which a fit counts as exact, given a file's rounding."""
    return float(1e-8 * np.mean(np.diff(y) ** 2) + (1e-13 * np.abs(y).max()) ** 2)


def symmetry_pvalue(residuals: Array) -> float:
    """Test symmetry about some centre, for noise of any tails and of varying size.

    A steep odd function of the residuals fixes the centre; a gentle one should then sum to zero.
    """
    from scipy.optimize import brentq
    from scipy.special import ndtr

    x = residuals - np.quantile(residuals, [0.25, 0.75]).mean()
    if not x.any():
        return 1.0
    x /= max(np.quantile(np.abs(x), 0.75), 1e-3 * np.abs(x).mean())
    x -= brentq(lambda centre: np.tanh(x - centre).sum(), x.min() - 1, x.max() + 1, xtol=1e-8)
    steep, gentle = np.tanh(x), np.tanh(x / 4)
    # Taking out this much of the steep one cancels the error in the centre.
    terms = gentle - steep * (1 - gentle**2).sum() / (4 * (1 - steep**2).sum())
    return float(2 * ndtr(-abs(terms.sum()) / max(np.linalg.norm(terms), 1e-12)))


def linearity_pvalue(fit: DynamicFit, y: Array) -> float:
    """Test whether an even or an odd bend would improve the prediction: Ramsey's RESET."""
    predicted = y[-fit.n_samples :] - fit.residuals
    if predicted.std() <= 1e-9 * y.std():
        return 1.0
    x = np.tanh((np.append(predicted[1:], predicted[-1]) - predicted.mean()) / predicted.std() / 2)
    bends = np.c_[x**2, x**3]  # one sample early, since the test looks one sample back
    # An ARMAX predictor starts from a guess, and its error fades with the zeros of C.
    slowest = radius(np.append(1.0, fit.model.c))
    fading = int(min(3 * slowest / max(1 - slowest, 1e-9), len(x) / 3))
    bends[:fading] = bends[fading:].mean(axis=0)
    return fit.input_test(bends, lags=1).pvalue


def dynamics_tests(fit: DynamicFit, alpha: float) -> dict[str, ResidualTest]:
    """The two of `residual_tests` that other orders could mend, each at its share of `alpha`."""
    each = as_probability(alpha, "alpha") / (4 if fit.model.n_inputs else 3)
    tests = {"whiteness": fit.whiteness(alpha=each)}
    return tests | ({"input": fit.input_test(alpha=each)} if fit.model.n_inputs else {})


def residual_tests(fit: DynamicFit, y: Array, alpha: float = 0.05) -> dict[str, ResidualTest]:
    """Whiteness, independence of the input, linearity and symmetry, which share `alpha`."""
    tests = dynamics_tests(fit, alpha)
    pvalues = {"linearity": linearity_pvalue(fit, y), "symmetry": symmetry_pvalue(fit.residuals)}
    for name, pvalue in pvalues.items():
        tests[name] = replace(tests["whiteness"], name=name, pvalue=pvalue, correlations=y[:0])
    return tests


def fits_well(tests: dict[str, ResidualTest]) -> bool:
    """Whether the tests accept the model as the linear description of the record."""
    return all(tests[name].passed for name in ("whiteness", "input") if name in tests)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The second half of a record, and what a model fitted to the first half makes of it.

    `simulated` is None if it overflows. `spread` holds the 5% and 95% points of runs with
    resampled noise, for the first samples. Of `scores`, 100 is perfect and 0 is the mean's.
    """

    record: Record
    predicted: Array
    simulated: Array | None
    spread: Array | None
    scores: dict[str, float]


def held_out(record: Record, orders: Orders, *, rng: Seed = None) -> HeldOut | None:
    """None if the first half can't determine the model, or the second half is flat."""
    half, lag = len(record) // 2, orders.max_lag
    try:
        fit = orders.fit(record[:half])
    except NotIdentifiableError:
        return None
    later, model = record[half - lag :], fit.model
    if not np.ptp(record.y[half:]) or (orders.nb and not np.ptp(later.inputs, axis=1).any()):
        return None

    predicted = model.predict(record.y, record.u)

    def run(part: Record, noise: Array) -> Array:
        noise[:lag] = np.nan_to_num(record.y[half - lag : half] - predicted[half - lag : half])
        output = model.simulate(part.u, noise=noise, initial=part.y[:lag])[lag:]
        if np.abs(output).max() > 1e6 * np.abs(record.y).max():
            raise ValueError("the simulation runs away")
        return output

    shown = later[: lag + SHOWN]
    noises = np.random.default_rng(rng).choice(fit.residuals, (200, len(shown)))
    simulated: Array | None
    try:
        simulated = run(later, np.zeros(len(later)))
        spread = np.quantile([run(shown, noise) for noise in noises], [0.05, 0.95], axis=0)
    except ValueError:
        simulated = spread = None
    y, repeated = record.y[half:], record.y[half - 1 : -1]
    estimates = {"prediction": predicted[half:], "last value": repeated, "simulation": simulated}
    scores = {
        name: -np.inf if x is None else float(100 * (1 - np.sqrt(np.mean((y - x) ** 2)) / y.std()))
        for name, x in estimates.items()
    }
    return HeldOut(record[half:], predicted[half:], simulated, spread, scores)


@dataclass(frozen=True, eq=False)
class Guarantee:
    """Finite-sample `intervals` from the samples from `start` on, and any `obstacle` to them."""

    intervals: GuaranteedIntervals | None
    start: int
    obstacle: str = ""

    @property
    def holds(self) -> bool:
        return not self.obstacle


def guarantee(
    record: Record, orders: Orders, seen: int, tests: dict[str, ResidualTest], level: float = 0.9
) -> Guarantee:
    """Intervals from the samples after the first `seen`, on which the orders were chosen.

    `tests` is empty for an exact fit.
    """
    level, intervals, obstacles = as_probability(level, "level"), None, []
    if not tests:
        return Guarantee(None, seen, "Without noise, the intervals show only rounding errors.")
    if failed := [name for name, test in tests.items() if not test.passed]:
        which = ", ".join(failed)
        obstacles.append(f"The intervals' assumptions don't hold: the residuals fail on {which}.")
    if orders.nc:
        obstacles.append("The finite-sample method doesn't cover a model with c terms.")
    elif seen >= len(record):
        obstacles.append(
            "The finite-sample method needs samples that played no part in choosing the orders, "
            "and here the choice took the whole record. Record again, and give these orders."
        )
    else:
        try:  # earlier samples may serve as regressors: only their noise has been looked at
            unseen = orders.fit(record[max(seen - orders.max_lag, 0) :])
            intervals = guaranteed_intervals(unseen, level)
            obstacles.append(intervals.reason)
        except ValueError as error:
            obstacles.append(f"The samples left for the finite-sample method won't do: {error}.")
    return Guarantee(intervals, seen, " ".join(filter(None, obstacles)))
