"""ARMAX: the minimum it reaches, its covariance, and what it says when it can't."""

import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.signal import lfilter

import sysid

PLANT = sysid.Model([0.7], [1], [0.5])


def record(model=PLANT, n_samples=1000, rng=0):
    u, e = np.random.default_rng(rng).normal(size=(2, n_samples))
    return model.simulate(u, noise=e), u


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("c", [[0.5, 0.2], [-1, 0.2], [0, 0.8]])
def test_it_finds_the_minimum_that_scipy_finds_from_the_truth(c, seed, capfd):
    y, u = record(sysid.Model([1.5, -0.7], [1, 0.5], c, nk=2, constant=3), rng=seed)

    def errors(p):
        known = p[0] * y[2:-1] + p[1] * y[1:-2] + p[2] * u[1:-2] + p[3] * u[:-3] + p[6]
        return lfilter([1], [1, *p[4:6]], y[3:] - known)

    theirs = least_squares(errors, [1.5, -0.7, 1, 0.5, *c, 3], method="lm", ftol=1e-14)
    fit = sysid.armax(y, u, na=2, nb=2, nc=2, nk=2)
    assert fit.converged
    assert fit.names == ("a1", "a2", "b1", "b2", "c1", "c2", "const")
    assert fit.params == pytest.approx(theirs.x, abs=1e-4)
    assert fit.cost <= np.mean(theirs.fun**2) * (1 + 1e-10)
    assert fit.residuals == pytest.approx(errors(fit.params), abs=1e-9)
    assert fit.residuals == pytest.approx((y - fit.model.predict(y, u))[3:], abs=1e-9)
    cov = fit.noise_variance * np.linalg.inv(theirs.jac.T @ theirs.jac)
    assert fit.cov == pytest.approx(cov, rel=1e-2, abs=1e-7)
    assert not hasattr(fit, "regressors")
    assert capfd.readouterr() == ("", "")


def test_it_removes_the_bias_of_arx():
    y, u = record(n_samples=100_000)
    biased, fit = sysid.arx(y, u, 1, 1), sysid.armax(y, u, 1, 1, 1)
    assert biased.params[0] == pytest.approx(0.78644, abs=4 * biased.std_errors[0])
    assert (np.abs(fit.params - [0.7, 1, 0.5, 0]) < 4 * fit.std_errors).all()


def test_standard_errors_and_whiteness_are_calibrated():
    def trial(rng):
        fit = sysid.armax(*record(n_samples=500, rng=rng), 1, 1, 1)
        return [fit.ellipsoid(0.95).contains([0.7, 1, 0.5, 0]), fit.whiteness().passed]

    assert sysid.monte_carlo(trial, 600, rng=0).mean == pytest.approx(0.95, abs=3.5 * 0.0089)


def test_units_and_offsets_change_nothing():
    y, u = record()
    plain, moved = (
        sysid.armax(y, u, 1, 1, 1),
        sysid.armax(1e8 * (y + 1e5), 1e-16 * (u + 9), 1, 1, 1),
    )
    assert moved.params[:3] / [1, 1e24, 1] == pytest.approx(plain.params[:3], rel=1e-5)
    assert moved.std_errors[:3] / [1, 1e24, 1] == pytest.approx(plain.std_errors[:3], rel=1e-5)


def test_special_orders():
    y, u = record()
    assert sysid.armax(y, u, 1, 1, 0).cov == pytest.approx(sysid.arx(y, u, 1, 1).cov)
    # Noise with c = 2 has the same spectrum as noise with c = 1/2, whose predictor is stable.
    moving = sysid.armax(sysid.Model(c=[2]).simulate(noise=u), nc=1, intercept=False)
    assert moving.params == pytest.approx([0.5], abs=4 * moving.std_errors[0])


def test_without_noise_c_is_unknown():
    u = [1, 0, -1, 2, 0, 1, -2, 1]
    fit = sysid.armax(sysid.Model([0.5], [2]).simulate(u), u, 1, 1, 1)
    assert fit.model.step_response(4) == pytest.approx([0, 2, 3, 3.5])
    assert np.isinf(fit.std_errors).tolist() == [False, False, True, False]


def test_an_unfinished_search_says_so():
    fit = sysid.armax(*record(), 2, 2, 2, max_iterations=1)
    assert not fit.converged
    assert "Not converged" in repr(fit) and "max_iterations" in fit.message


def test_short_records_keep_the_predictor_stable_and_never_lose_to_arx():
    edges = 0
    for seed in range(40):
        y, u = record(sysid.Model([0.7], [1], [-0.95]), 10 + seed, seed)
        fit = sysid.armax(y, u, 1, 1, 2)
        size = np.abs(np.roots([1, *fit.model.c])).max()
        assert size < 1
        assert fit.cost <= sysid.arx(y, u, 1, 1).cost
        if "unit circle" in fit.message:
            assert size > 0.999 and not fit.converged
            edges += 1
    assert edges
