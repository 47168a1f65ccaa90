"""Whole regions, beside the literal algorithm on 1001 grid points."""

import sys
from pathlib import Path

import numpy as np
from timing import compare

import sysid

sys.path.append(str(Path(__file__).parents[1]))
import literal

CASES = [
    (sysid.Quadratic(), literal.quadratic_noise, 0.0, (2, 1), 5, 100),
    (sysid.Bilinear(), literal.bilinear_noise, 0.2, (1, 1, 1), 0.99, 20),
]


def one_case(n, system, noise, theta0, exponents, reach, target):
    y = system.simulate(theta0, np.random.default_rng(0).standard_normal(n))
    grid = np.linspace(-reach, reach, 1001)
    compare(
        f"LSCR region, {type(system).__name__.lower()}, N = {n:,}",
        lambda: sysid.confidence_region(system, y, sysid.Monomial(*exponents)).intervals,
        "literal algorithm",
        lambda: literal.inside(literal.terms(noise(y, grid), exponents), 256, 12),
        3 if n == 1000 else target,
    )


def main():
    for case in CASES:
        for n in (1000, 100_000):
            one_case(n, *case)
