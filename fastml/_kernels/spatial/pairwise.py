"""Exact distances between blocks of rows, without an index.

Rows are turned into a tile on the way, which all the queries then share while it is in the cache.
The turn costs as much as a few queries, and no copy of the data is kept.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import CACHE_LINE_BYTES, REGISTER_BYTES, aligned_zeros
from fastml._kernels.primitives.transposed_load import load_columns
from fastml._kernels.spatial.metrics import TILE_ROWS, Metric, tile_distances

LANES = REGISTER_BYTES // 8
PREFETCH_AHEAD = 8  # rows
PREFETCH_LINES = 8  # of a row; after these the CPU sees the pattern itself


class Scratch(NamedTuple):
    tile: np.ndarray  # (d, TILE_ROWS)
    square: np.ndarray  # (LANES, LANES) the part that is being turned


def scratch_for(n_features: int) -> Scratch:
    """Allocate the space that `measure_rows` works in."""
    shapes = (n_features, TILE_ROWS), (LANES, LANES)
    return Scratch(*(aligned_zeros(shape, np.float64) for shape in shapes))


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
    tile, square = scratch
    for group in range(len(rows)):
        listed = rows[group, : counts[group]]
        for first in range(0, len(listed), TILE_ROWS):
            _fill_tile(points, listed[first:], tile, square)
            for q in range(group * group_size, (group + 1) * group_size):
                distances = tile_distances(tile, queries[q], metric)
                simd.store_first(out, (q, first), len(listed) - first, distances)


@helper
def _fill_tile(points: np.ndarray, rows: np.ndarray, tile: np.ndarray, square: np.ndarray) -> None:
    """Write the first of `rows` into the tile's lanes, a square at a time."""
    last, line = len(rows) - 1, CACHE_LINE_BYTES // points.itemsize
    in_squares = len(tile) - len(tile) % LANES
    for lane in range(0, min(TILE_ROWS, len(rows)), LANES):
        for i in range(LANES):
            # A shortlist's rows are scattered, so each would wait for memory.
            ahead, row = rows[min(lane + i + PREFETCH_AHEAD, last)], rows[min(lane + i, last)]
            for j in range(0, min(len(tile) + line - 1, PREFETCH_LINES * line), line):
                simd.prefetch(points, (ahead, j))
            for j in range(in_squares, len(tile)):
                tile[j, lane + i] = points[row, j]
        for j in range(0, in_squares, LANES):
            for i in range(LANES):
                values = simd.load(points, (rows[np.uint64(min(lane + i, last))], j), LANES)
                simd.store(square, (i, 0), simd.convert(values, np.float64))
            columns = load_columns(square, 0, 0)
            for i in range(LANES):
                simd.store(tile, (j + i, lane), columns[i])
