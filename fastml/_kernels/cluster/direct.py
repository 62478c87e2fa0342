"""The nearest centre without a sketch, for queries too few or centres too few to repay one.

A few rows are measured against one centre at a time, which needs no preparation. A few centres
fit into one vector, so a row costs d subtractions and multiply-adds and one minimum across lanes.
"""

import numpy as np

from fastml._kernels._jit import kernel, subroutine
from fastml._kernels.cluster.bounds import MARGIN
from fastml._kernels.cluster.distances import GROUP, group_distances, squared_distance
from fastml._kernels.primitives import simd


@kernel
def label_rows(X: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> None:
    """Write the nearest of the centres (k, d) for each row into `labels` (n,)."""
    for i in range(len(X)):
        labels[i] = _nearest(X, i, centres)


@kernel
def label_by_lanes(
    X: np.ndarray, centres: np.ndarray, points: np.ndarray, labels: np.ndarray
) -> None:
    """The same for up to LANES centres, which `points` (d, LANES) holds before infinite ones."""
    for first in range(0, len(X), GROUP):
        for member, distances in enumerate(group_distances(X, first, points)):
            if first + member < len(X):
                # These sums run in another order, so a near tie is left to those that define it.
                near = simd.bits(distances <= simd.smallest(distances) * (1 + MARGIN))
                is_clear = simd.count_ones(near) == 1
                label = simd.lowest_one(near) if is_clear else _nearest(X, first + member, centres)
                labels[np.uint64(first + member)] = label


@subroutine
def _nearest(X: np.ndarray, i: int, centres: np.ndarray) -> int:
    label, nearest = 0, np.inf
    for cluster in range(len(centres)):
        distance = squared_distance(X, i, centres, cluster)
        if distance < nearest:
            label, nearest = cluster, distance
    return label
