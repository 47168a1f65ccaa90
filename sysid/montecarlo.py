"""Seeded, parallel repetition of an experiment."""

import numbers
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Trials share a generator in batches of this fixed size, so workers can't affect the draws.
BATCH = 25
MAX_TRIALS = 10**8

Experiment = Callable[[np.random.Generator], Any]


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The outcomes of a Monte Carlo study, one row of `values` per trial.

    If the experiment returned a dict, `names` has its keys and `study[name]` picks one.
    """

    values: NDArray[np.float64]
    names: tuple[Any, ...] = ()

    @property
    def mean(self) -> Any:
        """The average outcome; for a true-or-false outcome, the share of true ones."""
        return self.values.mean(axis=0)

    @property
    def std(self) -> Any:
        """The spread between trials."""
        return self.values.std(axis=0, ddof=1)

    @property
    def std_error(self) -> Any:
        """The error bar of `mean`: one standard error."""
        return self.std / np.sqrt(len(self.values))

    def quantile(self, q: ArrayLike) -> Any:
        """Quantiles over the trials. Each is an observed outcome, so infinite ones do no harm."""
        return np.quantile(self.values, np.asarray(q, float), axis=0, method="inverted_cdf")

    def __getitem__(self, name: Any) -> "Study":
        if name not in self.names:
            raise KeyError(f"no outcome {name!r}; the experiment returned {list(self.names)}")
        return Study(self.values[:, self.names.index(name)])

    def __repr__(self) -> str:
        pairs = zip(np.ravel(self.mean), np.ravel(self.std_error), strict=True)
        means = [f"{mean:.4g} ± {error:.2g}" for mean, error in pairs]
        if len(self.names) == len(means):
            means = [f"{name}: {mean}" for name, mean in zip(self.names, means, strict=True)]
        return f"{', '.join(means)} (mean ± standard error, {len(self.values):,} trials)"


def _run_batch(experiment: Experiment, rng: np.random.Generator, size: int) -> list[Any]:
    return [experiment(rng) for _ in range(size)]


def monte_carlo(
    experiment: Experiment,
    trials: int,
    *,
    rng: int | np.random.Generator | np.random.SeedSequence | None = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Study:
    """Call `experiment(rng)` `trials` times and collect what it returns.

    The experiment returns a number, a bool, an array, or a dict of equally shaped ones. The
    result depends on `rng` alone: not on `n_jobs` (-1 is every core), nor on the back end that
    `joblib.parallel_config` selects. A progress bar appears after two seconds.
    """
    from joblib import Parallel, delayed
    from tqdm import tqdm

    if not isinstance(trials, numbers.Real) or trials % 1 or not 2 <= trials <= MAX_TRIALS:
        raise ValueError(f"trials must be a whole number from 2 to {MAX_TRIALS:,}, not {trials!r}")
    trials, parent = int(trials), np.random.default_rng(rng)
    jobs = (
        delayed(_run_batch)(experiment, parent.spawn(1)[0], min(BATCH, trials - done))
        for done in range(0, trials, BATCH)
    )
    outcomes: list[Any] = []
    quiet = not progress or "SYSID_HEADLESS" in os.environ
    with tqdm(total=trials, unit="trial", delay=2, leave=False, disable=quiet) as bar:
        for batch in Parallel(n_jobs=n_jobs, return_as="generator")(jobs):
            outcomes += batch
            bar.update(len(batch))
    names = tuple(outcomes[0]) if isinstance(outcomes[0], Mapping) else ()
    if names:
        outcomes = [[outcome[name] for name in names] for outcome in outcomes]
    if any(outcome is None for outcome in outcomes):
        raise ValueError("the experiment returned None; return the outcome of the trial")
    try:
        return Study(np.array(outcomes, dtype=float), names)
    except (TypeError, ValueError) as error:
        raise ValueError(f"every trial must return numbers of the same shape: {error}") from None
