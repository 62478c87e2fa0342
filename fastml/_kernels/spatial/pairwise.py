"""Exact distances between blocks of rows, without an index.

Rows are turned into a tile on the way, which all the queries then share while it is in the cache.
The turn costs as much as a few queries, and no copy of the data is kept.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES, aligned_zeros
from fastml._kernels.primitives.square_transpose import store_transposed
from fastml._kernels.spatial.metrics import TILE_ROWS, Metric, tile_distances

LANES = REGISTER_BYTES // 8


class Scratch(NamedTuple):
    tile: np.ndarray  # (d rounded up to a multiple of LANES, TILE_ROWS)
    square: np.ndarray  # (LANES, LANES)


def scratch_for(n_features: int) -> Scratch:
    """Allocate the space that `measure_rows` works in."""
    tile = aligned_zeros((-(-n_features // LANES) * LANES, TILE_ROWS), np.float64)
    return Scratch(tile, aligned_zeros((LANES, LANES), np.float64))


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
    for group in range(len(rows)):
        listed = rows[group, : counts[group]]
        for first in range(0, len(listed), TILE_ROWS):
            _fill_tile(points, listed[first:], scratch)
            for q in range(group * group_size, (group + 1) * group_size):
                distances = tile_distances(scratch.tile, queries[q], metric)
                simd.store_first(out, (q, first), len(listed) - first, distances)


@helper
def _fill_tile(points: np.ndarray, rows: np.ndarray, scratch: Scratch) -> None:
    """Turn the first of `rows` into the tile's lanes, a square at a time."""
    n_features, last = points.shape[1], len(rows) - 1
    for lane in range(0, min(TILE_ROWS, len(rows)), LANES):
        for j in range(0, n_features, LANES):
            for i in range(LANES):
                # A shortlist's rows are scattered, so ask early for those of the next square.
                simd.prefetch(points, (rows[np.uint64(min(lane + LANES + i, last))], j))
                row = rows[np.uint64(min(lane + i, last))]
                part = simd.load_first(points, (row, j), n_features - j, LANES)
                simd.store(scratch.square, (i, 0), simd.convert(part, np.float64))
            store_transposed(scratch.square, scratch.tile, j, lane)
