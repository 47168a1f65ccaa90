"""The decisions behind `notebooks/report.ipynb`: which model, how good, and what may be claimed."""

from sysid.pipeline.report.checks import Guarantee, HeldOut, guarantee, held_out, residual_tests
from sysid.pipeline.report.orders import Orders
from sysid.pipeline.report.results import (
    frequencies,
    interval_rows,
    model_document,
    settling_samples,
    test_rows,
)
from sysid.pipeline.report.structure import Choice, choose_model
from sysid.pipeline.report.verdict import Verdict, verdict

__all__ = [
    "Choice",
    "Guarantee",
    "HeldOut",
    "Orders",
    "Verdict",
    "choose_model",
    "frequencies",
    "guarantee",
    "held_out",
    "interval_rows",
    "model_document",
    "residual_tests",
    "settling_samples",
    "test_rows",
    "verdict",
]
