"""The weighted median of each row of a table: AdaBoost's answer from its members' opinions.

Bisection narrows a range of values, and snaps its ends to values that occur. A step is one vector
pass that moves nothing, and a row of n values typically takes log2(n) of them. For some dozens of
values that is far quicker than quickselect, whose many tiny partitions mispredict.
"""

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives import simd


@kernel
def row_medians(values: np.ndarray, weights: np.ndarray, half: float, out: np.ndarray) -> None:
    """Overwrite `out` with the least value of each row up to which the weights reach `half`.

    Only the columns that have a weight are read. NaN counts as the greatest value.
    """
    for row in range(len(out)):
        mass, high, _ = _part(values[row], weights, np.inf)
        low = -np.inf
        if mass < half:
            low = high = np.nan
        while low < high:
            middle = low / 2 + high / 2
            mass, below, above = _part(values[row], weights, middle if low < middle < high else low)
            low, high = (low, below) if mass >= half and mass > 0 else (above, high)
        out[row] = high


@helper
def _part(values: np.ndarray, weights: np.ndarray, limit: float) -> tuple[float, float, float]:
    """Return the weight of the values up to `limit`, their greatest, and the least of the rest."""
    mass, below, above = simd.zeros(weights), simd.splat(-np.inf), simd.splat(np.inf)
    for column in range(0, len(weights), simd.lanes(weights)):
        count = len(weights) - column
        value = simd.load_first(values, column, count)
        value = simd.where(simd.arange(weights) < count, value, np.nan)
        mass += simd.where(value <= limit, simd.load_first(weights, column, count), 0.0)
        below = simd.where(value <= limit, simd.maximum(value, below), below)
        above = simd.where(value > limit, simd.minimum(value, above), above)
    return simd.total(mass), simd.largest(below), simd.smallest(above)
