"""Drawing. Functions take results and return axes; `show` and `table` publish from a notebook."""

from sysid.plots.models import *  # noqa: F403
from sysid.plots.publish import explore, publish, show, table  # noqa: F401
from sysid.plots.regions import averages, coverage, region, regions  # noqa: F401
from sysid.plots.style import axes, use_style  # noqa: F401
