"""The nearest centre without a sketch, for queries too few or centres too few to repay one.

A few rows are measured against one centre at a time, which needs no preparation. A few centres
fit into a tile or two, each of which costs a row d subtractions and multiply-adds.
"""

import numpy as np

from fastml._kernels._jit import helper, kernel, subroutine
from fastml._kernels.cluster.distances import (
    GROUP,
    TILE_REGISTERS,
    group_distances,
    squared_distance,
)
from fastml._kernels.cluster.sketch import EPSILON, UNDERFLOW
from fastml._kernels.primitives import simd


@kernel
def label_rows(X: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> None:
    """Write the nearest of the centres (k, d) for each row into `labels` (n,)."""
    for i in range(len(X)):
        labels[i] = _nearest(X, i, centres)


@kernel
def label_by_lanes(
    X: np.ndarray, centres: np.ndarray, tiles: np.ndarray, labels: np.ndarray, scratch: np.ndarray
) -> None:
    """The same, given the centres also as tiles of X's dtype. `scratch` is (GROUP, all lanes)."""
    for first in range(0, len(X), GROUP):
        for t in range(len(tiles)):
            for member, distances in enumerate(group_distances(X, first, tiles[t])):
                simd.store(scratch, (member, t * tiles.shape[2]), distances)
        for member in range(min(GROUP, len(X) - first)):
            # These sums are rounded otherwise, so a near tie is left to those that define it.
            label, n_near = _near_the_least(scratch[member], 2 * (X.shape[1] + 8) * EPSILON)
            label = label if n_near == 1 else _nearest(X, first + member, centres)
            labels[np.uint64(first + member)] = label


@helper
def _near_the_least(distances: np.ndarray, margin: float) -> tuple[int, int]:
    """Return the place of a distance within a relative margin of the least, and their number."""
    width = simd.lanes(distances, TILE_REGISTERS)
    least = simd.load(distances, 0, width)
    for first in range(width, len(distances), width):
        least = simd.minimum(simd.load(distances, first, width), least)
    underflow = UNDERFLOW if simd.is_single(distances) else 0.0
    limit, place, n_near = simd.smallest(least) * (1 + margin) + underflow, 0, 0
    for first in range(0, len(distances), width):
        near = simd.bits(simd.load(distances, first, width) <= limit)
        place = first + simd.lowest_one(near) if near else place
        n_near += simd.count_ones(near)
    return place, n_near


@subroutine
def _nearest(X: np.ndarray, i: int, centres: np.ndarray) -> int:
    label, nearest = 0, np.inf
    for cluster in range(len(centres)):
        distance = squared_distance(X, i, centres, cluster)
        if distance < nearest:
            label, nearest = cluster, distance
    return label
