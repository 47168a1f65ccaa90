"""System identification: batch least squares, and confidence regions for any finite record."""

from sysid.data import *  # noqa: F403
from sysid.data.signals import multisine, prbs, step, white_noise  # noqa: F401
from sysid.lscr import *  # noqa: F403
from sysid.montecarlo import Study, monte_carlo  # noqa: F401
from sysid.pem import *  # noqa: F403
