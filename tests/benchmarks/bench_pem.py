"""ARX, the order scan and ARMAX beside their Python peers, on the lecture's ARX(2,2) plant."""

import contextlib
import ctypes
import os
import sys

import llsi
import numpy as np
import pysib
from sippy_unipi import system_identification
from statsmodels.tsa.ardl import ARDL, ardl_select_order
from timing import compare

import sysid


def record(n_samples, c=()):
    rng = np.random.default_rng(0)
    u = rng.normal(0, 2, n_samples)
    plant = sysid.Model([1.2, -0.32], [1, 0.5], c)
    return plant.simulate(u, noise=rng.normal(size=n_samples)), u


@contextlib.contextmanager
def silence():
    """Hide the progress lines that pysib prints from C."""
    sys.stdout.flush()
    saved = os.dup(1)
    with open(os.devnull, "w") as sink:
        os.dup2(sink.fileno(), 1)
        try:
            yield
        finally:
            sys.stdout.flush()
            ctypes.CDLL(None).fflush(None)
            os.dup2(saved, 1)
            os.close(saved)


def bench_arx(n_samples, n):
    y, u = record(n_samples)
    job = f"ARX({n},{n}) with standard errors, N = {n_samples:,}"

    def ours():
        return sysid.arx(y, u, n, n).std_errors

    def ardl():
        return ARDL(y, n, u[:, None], n, causal=True).fit().bse

    if n_samples == 2000:
        assert np.allclose(np.roll(ardl(), -1), ours(), rtol=0.02)
        compare(job, ours, "statsmodels ARDL", ardl, 3)
    data = llsi.SysIdData(Ts=1, u=u, y=y)
    assert np.allclose(pysib.arx(u, y, n, n, 1)[0][n:], sysid.arx(y, u, n, n).model.b, atol=0.01)
    compare(job, ours, "llsi", lambda: llsi.sysid(data, "y", "u", (n, n, 1), method="arx"), 2)
    compare(job, ours, "pysib", lambda: pysib.arx(u, y, n, n, 1), 2)


def bench_scan(n_samples, target):
    y, u = record(n_samples)
    compare(
        f"10 × 10 order scan, N = {n_samples:,}",
        lambda: sysid.select_order(y, u, range(1, 11), range(1, 11)).best("mdl"),
        "statsmodels ardl_select_order",
        lambda: ardl_select_order(y, 10, u[:, None], 10, causal=True, ic="bic"),
        target,
    )


def bench_armax(n_samples, target):
    y, u = record(n_samples, c=[0.5, 0.2])
    found = {}

    def ours():
        found["ours"] = sysid.armax(y, u, 2, 2, 2, intercept=False).model

    def with_pysib():
        with silence():
            theta = pysib.armax(u, y, 2, 2, 2, 1)[0]
        found["pysib"] = sysid.Model(-theta[:2], theta[2:4], theta[4:])

    def with_sippy():
        fit = system_identification(y, u, "ARMAX", ARMAX_orders=[2, 2, 2, 0])
        g, h = fit.G, fit.H
        found["SIPPY"] = sysid.Model(-g.den[0][0][1:], g.num[0][0], h.num[0][0][1:])

    def cost(name):
        return np.nanmean((y - found[name].predict(y, u)) ** 2)

    for name, peer in {"pysib": with_pysib, "SIPPY": with_sippy}.items():
        compare(f"ARMAX(2,2,2), N = {n_samples:,}", ours, name, peer, target)
        assert cost("ours") <= cost(name) * (1 + 1e-10), f"{name} reached a lower cost"
        assert cost(name) < 1.01 * cost("ours"), f"{name} was asked for another model"


def main():
    for n_samples in (2000, 10**5, 10**6):
        bench_arx(n_samples, 2)
        bench_arx(n_samples, 10)
    bench_scan(2000, 10)
    bench_scan(10**5, 30)
    bench_armax(2000, 20)
    bench_armax(10**5, 50)
