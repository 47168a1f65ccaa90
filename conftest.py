"""Tests, and nbval's kernels, get the environment in which the outputs were stored."""

import os

from threadpoolctl import threadpool_limits

from sysid.pipeline.kernel import HEADLESS_ENVIRONMENT

os.environ.update(HEADLESS_ENVIRONMENT)
threadpool_limits(1)  # NumPy is loaded already, and no longer reads the environment
