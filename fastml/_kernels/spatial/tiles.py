"""The tiled distance pass: a few queries against a tile of rows, all in registers.

Layout. `tiles[t, j, l]` is feature j of row `t * width + l`, so one vector load fetches one
feature of `width` rows, and each lane accumulates the distance to its own row: no sum across
lanes, and no work wasted on a feature count that is not a multiple of the width.

Cost. Each loaded vector serves `QUERY_GROUP` queries, which keeps the multiply-add units busy
instead of the load ports. A pair costs d / lanes multiply-adds by products, and as many
subtractions more by differences. (Goto and van de Geijn, Anatomy of High-Performance Matrix
Multiplication, 2008.) What happens to a tile's distances is up to the caller.
"""

from typing import Any

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import N_REGISTERS, REGISTER_BYTES, aligned_zeros
from fastml._kernels.primitives.simd import Vector

QUERY_GROUP = 4
# The group's sums take half of all registers, which leaves room for their operands.
TILE_REGISTERS = N_REGISTERS // 2 // QUERY_GROUP


def empty_tiles(n_rows: int, n_features: int, dtype: Any) -> np.ndarray:
    """Allocate tiles for so many rows. The lanes beyond the last row stay zero."""
    width = TILE_REGISTERS * REGISTER_BYTES // np.dtype(dtype).itemsize
    return aligned_zeros((-(-n_rows // width), n_features, width), dtype)


@kernel
def fill_tiles(rows: np.ndarray, origin: np.ndarray, tiles: np.ndarray) -> None:
    """Write `rows - origin`, of shapes (n, d) and (d,), into `tiles`, in their dtype."""
    width = tiles.shape[2]
    for i in range(len(rows)):
        tile, lane = divmod(i, width)
        for j in range(rows.shape[1]):
            tiles[tile, j, lane] = rows[i, j] - origin[j]


@helper
def squared_distances(tile: np.ndarray, query: np.ndarray) -> Vector:
    """Return |row - query|^2 for the rows of a tile (d, width), by direct differences."""
    width = simd.lanes(tile, TILE_REGISTERS)
    total = simd.zeros(tile, width)
    for j in range(len(tile)):
        gap = simd.load(tile, (j, 0), width) - query[j]
        total = simd.fma(gap, gap, total)
    return total


@helper
def group_products(
    tile: np.ndarray, queries: np.ndarray, first: int, start: Vector
) -> tuple[Vector, Vector, Vector, Vector]:
    """Return start + row . query for a tile (d, width) and the four queries from `first` on."""
    width = simd.lanes(tile, TILE_REGISTERS)
    q0, q1, q2, q3 = queries[first], queries[first + 1], queries[first + 2], queries[first + 3]
    sum0 = sum1 = sum2 = sum3 = start
    for j in range(len(tile)):
        feature = simd.load(tile, (j, 0), width)
        sum0 = simd.fma(feature, q0[j], sum0)
        sum1 = simd.fma(feature, q1[j], sum1)
        sum2 = simd.fma(feature, q2[j], sum2)
        sum3 = simd.fma(feature, q3[j], sum3)
    return sum0, sum1, sum2, sum3
