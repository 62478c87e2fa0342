"""Exact distances between blocks of rows, without an index.

Rows are turned into a tile on the way, which all the queries then share while it is in the cache.
The turn costs as much as a few queries, and no copy of the data is kept. Wide rows are taken
`STRETCH` features at a time, in order, so the tile stays small and no sum changes.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import CACHE_LINE_BYTES, REGISTER_BYTES, aligned_zeros
from fastml._kernels.primitives.simd.transposed_load import load_columns
from fastml._kernels.spatial.metrics import TILE_ROWS, Metric, Sums, add_terms, finish

LANES = REGISTER_BYTES // 8
PREFETCH_AHEAD = 8  # rows
STRETCH = 96  # features: their tile fits into the first-level cache


class Scratch(NamedTuple):
    tile: np.ndarray  # (STRETCH, TILE_ROWS)
    square: np.ndarray  # (LANES, LANES) the part that is being turned
    sums: np.ndarray  # (group size, 2, TILE_ROWS) over the stretches so far


def scratch_for(group_size: int) -> Scratch:
    """Allocate the space that `measure_rows` works in."""
    shapes = (STRETCH, TILE_ROWS), (LANES, LANES), (group_size, 2, TILE_ROWS)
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
    group_size, n_features = len(queries) // len(rows), points.shape[1]
    (kind, p, scales), (tile, square, saved) = metric, scratch
    zero = simd.zeros(tile, TILE_ROWS)
    for group in range(len(rows)):
        for first in range(0, counts[group], TILE_ROWS):
            listed = rows[group, first : counts[group]]
            for start in range(0, n_features, STRETCH):
                stop = min(start + STRETCH, n_features)
                _fill_tile(points, listed, start, tile[: stop - start], square)
                for i in range(group_size):
                    q, sums = group * group_size + i, (zero, zero)
                    if start:
                        sums = _load_sums(saved[i])
                    sums = add_terms(tile, queries[q, start:stop], scales[start:], kind, p, sums)
                    if stop < n_features:
                        _store_sums(saved[i], sums)
                    else:
                        distances = finish(sums, kind, p, n_features)
                        simd.store_first(out, (q, first), len(listed), distances)


@helper
def _load_sums(saved: np.ndarray) -> Sums:
    return simd.load(saved, (0, 0), TILE_ROWS), simd.load(saved, (1, 0), TILE_ROWS)


@helper
def _store_sums(saved: np.ndarray, sums: Sums) -> None:
    simd.store(saved, (0, 0), sums[0])
    simd.store(saved, (1, 0), sums[1])


@helper
def _fill_tile(
    points: np.ndarray, rows: np.ndarray, start: int, tile: np.ndarray, square: np.ndarray
) -> None:
    """Write the first of `rows`, from the feature `start` on, into the tile, a square at a time."""
    last, line = len(rows) - 1, CACHE_LINE_BYTES // points.itemsize
    in_squares = len(tile) - len(tile) % LANES
    for lane in range(0, min(TILE_ROWS, len(rows)), LANES):
        for i in range(LANES):
            # A shortlist's rows are scattered, so each would wait for memory.
            ahead, row = rows[min(lane + i + PREFETCH_AHEAD, last)], rows[min(lane + i, last)]
            for j in range(0, len(tile) + line - 1, line):
                simd.prefetch(points, (ahead, start + j))
            for j in range(in_squares, len(tile)):
                tile[j, lane + i] = points[row, start + j]
        for j in range(0, in_squares, LANES):
            for i in range(LANES):
                row = rows[np.uint64(min(lane + i, last))]
                values = simd.load(points, (row, start + j), LANES)
                simd.store(square, (i, 0), simd.convert(values, np.float64))
            columns = load_columns(square, 0, 0)
            for i in range(LANES):
                simd.store(tile, (j + i, lane), columns[i])
