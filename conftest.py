"""nbval's kernels get the same environment as the ones that stored the outputs."""

import os

from sysid.pipeline.kernel import HEADLESS_ENVIRONMENT

os.environ.update(HEADLESS_ENVIRONMENT)
