"""Telling apart the features that a short sparse batch touches, and carrying the others along.

Cost: one pass over the batch's entries, and one over the weights.
"""

import numpy as np

from fastml._kernels._jit import compact_kernel, kernel
from fastml._kernels.primitives import simd


@kernel
def renumber(
    features: np.ndarray, numbers: np.ndarray, used: np.ndarray, places: np.ndarray
) -> int:
    """List the distinct `features` in `used`, write each one's place there, and return the count.

    `numbers` (d,) is scratch, and starts at zero.
    """
    count = 0
    for k in range(len(features)):
        feature = np.uint32(features[k])
        if numbers[feature] == 0:
            used[count] = feature
            count += 1
            numbers[feature] = count
        places[k] = numbers[feature] - 1
    return count


@compact_kernel
def blend(first: np.ndarray, a: float, second: np.ndarray, b: float, out: np.ndarray) -> bool:
    """Write a first + b second into `out`, and tell whether that is finite."""
    probe = simd.zeros(out)
    for j in range(0, len(out), simd.lanes(out)):
        count = len(out) - j
        part = simd.load_first(first, j, count) * a + simd.load_first(second, j, count) * b
        simd.store_first(out, j, count, part)
        probe += part * 0.0  # NaN, unless the part is finite
    return simd.total(probe) == 0.0
