"""Reweighting AdaBoost's rows, in three passes.

A stump takes only one pass for each feature, so the ten that NumPy needs here would show.
`weights` is float64, and flags are uint8, one for each row.
"""

import numpy as np

from fastml._kernels._jit import kernel
from fastml._kernels.primitives import simd

# A row that has weight keeps at least this share, so that it can matter again.
LEAST_WEIGHT = float(np.finfo(np.float64).eps)


@kernel
def flag_misses(
    winners: np.ndarray, leaves: np.ndarray, labels: np.ndarray, flags: np.ndarray
) -> None:
    """Overwrite `flags` with whether the class that wins each row's leaf is not its label."""
    for row in range(len(leaves)):
        flags[row] = winners[np.uint64(leaves[row])] != labels[row]


@kernel
def weigh(weights: np.ndarray, flags: np.ndarray) -> tuple[float, float]:
    """Return the weight of the flagged rows, and that of all."""
    flagged, total = simd.zeros(weights), simd.zeros(weights)
    for row in range(0, len(weights), simd.lanes(weights)):
        count = len(weights) - row
        weight = simd.load_first(weights, row, count)
        flag = simd.load_first(flags, row, count, simd.lanes(weights))
        flagged += weight * simd.convert(flag, np.float64)
        total += weight
    return simd.total(flagged), simd.total(total)


@kernel
def reweigh(
    weights: np.ndarray, flags: np.ndarray, factor: float, total: float, is_present: np.ndarray
) -> None:
    """Multiply the flagged rows' weights by `factor`, and make all shares of their new `total`."""
    for row in range(len(weights)):
        weight = weights[row] * (factor if flags[row] else 1.0) / total
        weights[row] = max(weight, LEAST_WEIGHT if is_present[row] else 0.0)
