"""Distances from dense rows to centres, by direct differences in float64.

These define the answers: everything quicker in this package only skips work that cannot change
them. Rows are (n, d) in float32 or float64, and centres (k, d) in float64. A pair costs d / lanes
subtractions and as many multiply-adds.
"""

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES
from fastml._kernels.primitives.simd import Vector
from fastml._kernels.spatial.tiles import QUERY_GROUP, TILE_REGISTERS

# Features are read this many at a time: a register of float32, or two of float64.
STRIP = REGISTER_BYTES // 4


@helper
def load_strip(rows: np.ndarray, i: int, j: int) -> Vector:
    """Return the features of row i from j on, as float64, and zeros beyond the row's end."""
    left = rows.shape[1] - j
    if left >= STRIP:
        return simd.convert(simd.load(rows, (i, j), STRIP), np.float64)
    return simd.convert(simd.load_first(rows, (i, j), left, STRIP), np.float64)


@helper
def squared_distance(X: np.ndarray, i: int, centres: np.ndarray, cluster: int) -> float:
    """Return |X[i] - centres[cluster]|^2."""
    total = simd.zeros(centres, STRIP)
    for j in range(0, X.shape[1], STRIP):
        gap = load_strip(X, i, j) - load_strip(centres, cluster, j)
        total = simd.fma(gap, gap, total)
    return simd.total(total)


@kernel
def measure_own(X: np.ndarray, centres: np.ndarray, labels: np.ndarray, out: np.ndarray) -> None:
    """Write each row's squared distance to the centre that `labels` names into `out` (n,)."""
    for i in range(len(X)):
        out[i] = squared_distance(X, i, centres, labels[i])


@helper
def _group_distances(
    tile: np.ndarray, queries: np.ndarray, first: int
) -> tuple[Vector, Vector, Vector, Vector]:
    """Return |row - query|^2 for a tile (d, width) and the four queries from `first` on.

    The last query stands in for those that do not exist.
    """
    width, last = simd.lanes(tile, TILE_REGISTERS), len(queries) - 1
    q0, q1 = queries[first], queries[min(first + 1, last)]
    q2, q3 = queries[min(first + 2, last)], queries[min(first + 3, last)]
    sum0 = sum1 = sum2 = sum3 = simd.zeros(tile, width)
    for j in range(len(tile)):
        feature = simd.load(tile, (j, 0), width)
        gap0, gap1, gap2, gap3 = feature - q0[j], feature - q1[j], feature - q2[j], feature - q3[j]
        sum0, sum1 = simd.fma(gap0, gap0, sum0), simd.fma(gap1, gap1, sum1)
        sum2, sum3 = simd.fma(gap2, gap2, sum2), simd.fma(gap3, gap3, sum3)
    return sum0, sum1, sum2, sum3


@kernel
def measure_all(X: np.ndarray, centre_tiles: np.ndarray, out: np.ndarray) -> None:
    """Write the distances, not squared, from all rows to all centres into `out` (n, k)."""
    for first in range(0, len(X), QUERY_GROUP):
        for t in range(len(centre_tiles)):
            group, column = _group_distances(centre_tiles[t], X, first), t * centre_tiles.shape[2]
            for member, squared in enumerate(group):
                if first + member < len(X):
                    distances = simd.convert(simd.sqrt(squared), out.dtype)
                    simd.store_first(
                        out, (first + member, column), out.shape[1] - column, distances
                    )
