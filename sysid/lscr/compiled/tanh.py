"""The hyperbolic tangent, on which NumPy would spend most of a bounded statistic's time."""

import numpy as np
from numba import njit

from sysid.data.arrays import Array


@njit(cache=True, error_model="numpy")
def scaled_tanh(w: Array, scales: Array) -> Array:
    """tanh(w / scale) for each row, to 14 digits and exactly odd.

    A Padé approximant at x / 32 and five doublings need only arithmetic, done several at a time.
    """
    result = np.empty(w.shape)
    for k in range(len(w)):
        row, out, factor = w[k], result[k], 1 / scales[k] / 32
        for t in range(len(row)):
            z = min(max(row[t] * factor, -0.625), 0.625)  # tanh(20) rounds to 1
            s = z * z
            top = z * (135135 + s * (17325 + s * (378 + s)))
            bottom = 135135 + s * (62370 + s * (3150 + s * 28))
            for _ in range(5):
                top, bottom = 2 * top * bottom, top * top + bottom * bottom
            out[t] = top / bottom
    return result
