"""Confidence regions that hold for any finite record (Dalai, Weyer and Campi 2007)."""

from sysid.lscr.group import gordon_group
from sysid.lscr.guaranteed import GuaranteedIntervals, guaranteed_intervals
from sysid.lscr.region import Region, confidence_region
from sysid.lscr.statistics import Bounded, Monomial, SignedGradient
from sysid.lscr.systems import Bilinear, Multiplicative, Quadratic

__all__ = [
    "Bilinear",
    "Bounded",
    "GuaranteedIntervals",
    "Monomial",
    "Multiplicative",
    "Quadratic",
    "Region",
    "SignedGradient",
    "confidence_region",
    "gordon_group",
    "guaranteed_intervals",
]
