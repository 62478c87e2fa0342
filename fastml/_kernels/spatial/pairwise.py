"""Exact distances between blocks of rows, without an index.

Rows are turned into a tile on the way, which all the queries then share while it is in the cache.
The turn costs as much as a few queries, and no copy of the data is kept.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import CACHE_LINE_BYTES, aligned_zeros
from fastml._kernels.spatial.metrics import TILE_ROWS, Metric, row_distances, tile_distances

STRIP_ROWS = 8
PREFETCH_LINES = 8  # of a row; after these the CPU sees the pattern itself


class Scratch(NamedTuple):
    tile: np.ndarray  # (d, TILE_ROWS)
    strip: np.ndarray  # (d, STRIP_ROWS) for a lone query, whose list may be short


def scratch_for(n_features: int) -> Scratch:
    """Allocate the space that `measure_rows` works in."""
    return Scratch(*(aligned_zeros((n_features, n), np.float64) for n in (TILE_ROWS, STRIP_ROWS)))


@kernel
def measure_rows(
    points: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
    queries: np.ndarray,
    metric: Metric,
    scratch: Scratch,
    out: np.ndarray,
) -> None:
    """Write the distance from query q to `points[rows[g, i]]` to `out[q, i]`, for i < counts[g].

    The float64 queries form `len(rows)` equal groups, and g is that of q. So there may be one list
    of rows for all queries, or one for each.
    """
    group_size = len(queries) // len(rows)
    tile = scratch.strip if group_size == 1 else scratch.tile
    for group in range(len(rows)):
        listed = rows[group, : counts[group]]
        for first in range(0, len(listed), tile.shape[1]):
            _fill_tile(points, listed[first:], tile)
            if group_size == 1:
                strip = row_distances(tile, queries[group], metric, simd.zeros(tile, STRIP_ROWS))
                simd.store_first(out, (group, first), len(listed) - first, strip)
                continue
            for q in range(group * group_size, (group + 1) * group_size):
                distances = tile_distances(tile, queries[q], metric)
                simd.store_first(out, (q, first), len(listed) - first, distances)


@helper
def _fill_tile(points: np.ndarray, rows: np.ndarray, tile: np.ndarray) -> None:
    """Write the first of `rows` into the tile's lanes, four at a time."""
    last, line = len(rows) - 1, CACHE_LINE_BYTES // points.itemsize
    for lane in range(0, min(tile.shape[1], len(rows)), 4):
        for ahead in range(lane + 8, min(lane + 12, len(rows))):  # a shortlist's rows are scattered
            for j in range(0, min(len(tile) + line - 1, PREFETCH_LINES * line), line):
                simd.prefetch(points, (rows[ahead], j))
        a, b = points[rows[lane]], points[rows[min(lane + 1, last)]]
        c, d = points[rows[min(lane + 2, last)]], points[rows[min(lane + 3, last)]]
        for j in range(len(tile)):
            four = tile[j, lane:]
            four[0], four[1], four[2], four[3] = a[j], b[j], c[j], d[j]
