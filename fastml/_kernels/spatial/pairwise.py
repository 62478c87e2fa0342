"""Exact distances between blocks of rows, without an index.

Rows are turned into a tile on the way, which all the queries then share while it is in the cache.
The turn costs as much as about four queries, and no copy of the data is kept.
"""

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import CACHE_LINE_BYTES, aligned_zeros
from fastml._kernels.spatial.metrics import TILE_ROWS, Metric, copy_to_lane, tile_distances


def scratch_tile(n_features: int) -> np.ndarray:
    """Allocate the tile that `measure_rows` works in."""
    return aligned_zeros((n_features, TILE_ROWS), np.float64)


@kernel
def measure_rows(
    points: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
    queries: np.ndarray,
    metric: Metric,
    tile: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the distance from query q to `points[rows[g, i]]` to `out[q, i]`, for i < counts[g].

    The float64 queries form `len(rows)` equal groups, and g is that of q. So there may be one list
    of rows for all queries, or one for each. `tile` is scratch.
    """
    group_size = len(queries) // len(rows)
    for group in range(len(rows)):
        for first in range(0, counts[group], TILE_ROWS):
            count = min(TILE_ROWS, counts[group] - first)
            for lane in range(count):
                _prefetch_row(points, rows[group, min(first + lane + 4, counts[group] - 1)])
                copy_to_lane(points[rows[group, first + lane]], tile, lane)
            for q in range(group * group_size, (group + 1) * group_size):
                simd.store_first(out, (q, first), count, tile_distances(tile, queries[q], metric))


@helper
def _prefetch_row(points: np.ndarray, row: int) -> None:
    """A shortlist's rows are scattered. After the first lines, the CPU sees the pattern itself."""
    step = CACHE_LINE_BYTES // points.itemsize
    for j in range(0, min(points.shape[1] + step - 1, 8 * step), step):
        simd.prefetch(points, (row, j))
