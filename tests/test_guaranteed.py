import itertools

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid
from sysid.lscr.group import shuffled_labels
from sysid.lscr.guaranteed import _budget
from sysid.lscr.statistics import regressor_signs


def lecture_record(n, rng):
    u, a = 2 * rng.standard_normal(n), [1, -1.2, 0.32]
    return lfilter([0, 1, 0.5], a, u) + lfilter([1], a, rng.standard_normal(n)), u


def covers(intervals, theta):
    return bool(np.all((intervals.low <= theta) & (theta <= intervals.high)))


def test_signs_are_those_of_the_gram_matrix_of_earlier_rows():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((60, 3)) @ rng.standard_normal((3, 3))
    signs = regressor_signs(x)
    for t in range(3, 60):
        gram = x[:t].T @ x[:t]
        whitened = np.linalg.solve(np.linalg.cholesky(gram), x[t])
        assert np.array_equal(signs[:, :, t], np.sign([whitened, np.linalg.solve(gram, x[t])]))
    assert np.array_equal(regressor_signs(x[:31]), signs[:, :, :31])


@pytest.mark.parametrize("n", [40, 120, 400])
def test_box_encloses_the_literal_region_and_not_much_more(n):
    rng = np.random.default_rng(n)
    fit = sysid.arx(*lecture_record(n, rng), na=1, nb=1, intercept=False)
    box = sysid.guaranteed_intervals(fit)
    size, *qs = _budget(len(fit.target), 2, 0.9)
    shared = np.arange(1, size)[:, None] & np.resize(shuffled_labels(size), len(fit.target))
    subsets = (np.bitwise_count(shared) % 2).astype(float)
    width = box.high - box.low
    thetas = rng.uniform(box.low - width / 4, box.high + width / 4, (4000, 2))
    inside = np.ones(len(thetas), bool)
    for signs, q in zip(regressor_signs(fit.regressors), qs, strict=True):
        for s in signs:
            g = subsets @ (s * fit.target) - thetas @ (subsets @ (s[:, None] * fit.regressors)).T
            inside &= np.minimum((g > 0).sum(axis=1), (g < 0).sum(axis=1)) >= q
    assert box.level == 1 - 4 * sum(qs) / size >= 0.9
    assert covers(box, thetas[inside])
    assert (np.ptp(thetas[inside], axis=0) > 0.5 * width).all()


def test_one_parameter_covers_exactly_over_all_sign_patterns():
    sizes = np.random.default_rng(0).uniform(0.2, 3, 11)
    results = [
        sysid.guaranteed_intervals(sysid.least_squares(np.ones((11, 1)), 3 + sizes * signs), 0.75)
        for signs in itertools.product([-1, 1], repeat=11)
    ]
    assert np.mean([covers(result, 3) for result in results]) == 0.75


@pytest.mark.parametrize("setting", ["burst", "cauchy", "unit root", "quantised"])
def test_coverage(setting):
    a, n = (1.0 if setting == "unit root" else 0.7), 64

    def trial(rng):
        e = {
            "burst": rng.standard_normal(n) * np.where(np.arange(n) < 45, 1, 8),
            "cauchy": rng.standard_cauchy(n),
            "quantised": rng.choice([-1.0, 1.0], n),
        }.get(setting, rng.standard_normal(n))
        fit = sysid.arx(lfilter([1], [1, -a], e), na=1, intercept=False)
        return covers(sysid.guaranteed_intervals(fit), a)

    assert sysid.monte_carlo(trial, 1500, rng=1).mean > 0.9 - 3.5 * np.sqrt(0.09 / 1500)


def test_width_on_the_lectures_system():
    def ratio(rng):
        fit = sysid.arx(*lecture_record(2000, rng), na=2, nb=2)
        ours = sysid.guaranteed_intervals(fit)
        usual = fit.intervals(ours.level, simultaneous=True)
        return (ours.high - ours.low) / (usual.high - usual.low)

    assert sysid.monte_carlo(ratio, 30, rng=2).quantile(0.5).max() < 2.3


def test_units_and_offsets_change_nothing():
    y, u = lecture_record(600, np.random.default_rng(3))
    plain = sysid.guaranteed_intervals(sysid.arx(y, u, na=2, nb=2))
    moved = sysid.guaranteed_intervals(sysid.arx(y + 1e5, u * 1e-16, na=2, nb=2))
    scale = np.array([1, 1, 1e16, 1e16])
    np.testing.assert_allclose(moved.low[:4], plain.low[:4] * scale, rtol=0.02)
    np.testing.assert_allclose(moved.high[:4], plain.high[:4] * scale, rtol=0.02)


def test_noise_free_record_pins_the_parameters():
    u = np.random.default_rng(4).standard_normal(500)
    result = sysid.guaranteed_intervals(sysid.arx(lfilter([0, 2], [1, -0.5], u), u, na=1, nb=1))
    assert covers(result, [0.5, 2, 0]) and (result.high - result.low < 1e-8).all()


def test_unbounded_intervals_say_why():
    fit = sysid.arx(*lecture_record(40, np.random.default_rng(5)), na=3, nb=3)
    result = sysid.guaranteed_intervals(fit)
    assert np.isinf([result.low, result.high]).all() and "too few" in repr(result)


def test_armax_is_refused():
    fit = sysid.armax(*lecture_record(300, np.random.default_rng(6)), na=2, nb=2, nc=1)
    with pytest.raises(ValueError, match="ARMAX"):
        sysid.guaranteed_intervals(fit)
