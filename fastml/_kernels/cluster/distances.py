"""Distances from dense rows to centres, by direct differences in float64.

These define the answers: everything quicker in this package only skips work that cannot change
them. Rows are (n, d) in float32 or float64, and centres (k, d) in float64. A pair costs d / lanes
subtractions and as many multiply-adds.
"""

from typing import Any

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES, aligned_zeros
from fastml._kernels.primitives.padding import round_up
from fastml._kernels.primitives.simd import Vector
from fastml._kernels.spatial.tiles import fill_tiles

# Features are read this many at a time: a register of float32, or two of float64.
STRIP = REGISTER_BYTES // 4
# For many pairs, GROUP rows meet a tile of LANES points. It is narrow, since k is often small.
GROUP, LANES = 4, 8
# A tile of float32 is as large, and so holds twice the points.
TILE_REGISTERS = LANES * 8 // REGISTER_BYTES


def whole_strips(count: int) -> int:
    """Round up to a multiple of STRIP."""
    return round_up(count, STRIP)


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


def squared_steps(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Return the squared distance from each old centre to the new one."""
    out = np.empty(len(old))
    measure_own(old, new, np.arange(len(old), dtype=np.int32), out)
    return out


def as_tiles(points: np.ndarray, dtype: Any) -> np.ndarray:
    """Lay points (k, d) out as tiles (tiles, d, lanes). Spare lanes hold infinity."""
    lanes = LANES * 8 // np.dtype(dtype).itemsize
    tiles = aligned_zeros((-(-len(points) // lanes), points.shape[1], lanes), dtype)
    tiles[-1] = np.inf
    fill_tiles(points, np.zeros(points.shape[1]), tiles)
    return tiles


@helper
def group_distances(
    X: np.ndarray, first: int, points: np.ndarray
) -> tuple[Vector, Vector, Vector, Vector]:
    """Return the squared distances from GROUP rows to a tile of points (d, lanes).

    The last row stands in for those beyond it.
    """
    last = len(X) - 1
    width = simd.lanes(points, TILE_REGISTERS)
    x0, x1 = X[np.uint64(first)], X[np.uint64(min(first + 1, last))]
    x2, x3 = X[np.uint64(min(first + 2, last))], X[np.uint64(min(first + 3, last))]
    sum0 = sum1 = sum2 = sum3 = simd.zeros(points, width)
    for j in range(X.shape[1]):
        simd.prefetch(X, (first + 2 * GROUP, GROUP * j))
        feature = simd.load(points, (j, 0), width)
        gap0, gap1, gap2, gap3 = feature - x0[j], feature - x1[j], feature - x2[j], feature - x3[j]
        sum0, sum1 = simd.fma(gap0, gap0, sum0), simd.fma(gap1, gap1, sum1)
        sum2, sum3 = simd.fma(gap2, gap2, sum2), simd.fma(gap3, gap3, sum3)
    return sum0, sum1, sum2, sum3


@kernel
def measure_all(X: np.ndarray, centre_tiles: np.ndarray, out: np.ndarray) -> None:
    """Write the distances, not squared, from all rows to all centres into `out` (n, k)."""
    for first in range(0, len(X), GROUP):
        for t in range(len(centre_tiles)):
            for member, squared in enumerate(group_distances(X, first, centre_tiles[t])):
                if first + member < len(X):
                    at, distances = (first + member, t * LANES), simd.sqrt(squared)
                    count = out.shape[1] - t * LANES
                    simd.store_first(out, at, count, simd.convert(distances, out.dtype))
