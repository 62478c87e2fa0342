"""The neighbours found so far for a block of queries. Every search offers its rows to these lists.

Rows rank by distance, then by row number, so the order of the offers does not matter. Each query
has a *limit*, the last (distance, row) that can still get in, by which searches prune.

A short list is kept sorted: inserting shifts whole vectors and has no branch to mispredict. A
long list takes rows in any order until it is twice as long as asked, and is then cut by
quickselect, which costs O(1) a row. A radius search, marked by k = 0, never cuts.
"""

from typing import Any, NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES, aligned_zeros
from fastml._kernels.primitives.padding import round_up
from fastml._kernels.primitives.quicksort import precedes, select_pairs
from fastml._kernels.primitives.simd import Vector
from fastml._kernels.primitives.simd.lane_pairs import shift_in
from fastml._kernels.spatial.metrics import TILE_ROWS

NO_ROW = 2**62
LANES = REGISTER_BYTES // 8
LONGEST_SORTED = 6 * LANES


class Found(NamedTuple):
    k: int
    distances: np.ndarray  # (m, capacity)
    rows: np.ndarray  # (m, capacity)
    counts: np.ndarray  # (m,) a radius search counts on when its list is full
    limits: np.ndarray  # (m,)
    limit_rows: np.ndarray  # (m,)


def empty_lists(k: int, limits: np.ndarray, capacity: int = 0) -> Found:
    """Make lists for the k nearest rows, or, with k = 0 and a capacity, for all within `limits`."""
    n_queries, is_sorted = len(limits), 0 < k <= LONGEST_SORTED
    if is_sorted:
        shape = (n_queries, round_up(k, LANES))
        distances, rows = aligned_zeros(shape, np.float64), aligned_zeros(shape, np.int64)
        distances[:], rows[:] = np.inf, NO_ROW
    else:
        shape = (n_queries, 2 * k + TILE_ROWS if k else capacity)
        distances, rows = np.empty(shape), np.empty(shape, np.int64)
    counts = np.full(n_queries, k if is_sorted else 0, np.int64)
    return Found(k, distances, rows, counts, limits.copy(), np.full(n_queries, NO_ROW, np.int64))


@helper
def admits(found: Found, q: int, distance: Any, row: Any) -> Any:
    """Tell whether a row at that distance would get into the list of query q. Vectors do too."""
    return precedes(distance, row, found.limits[q], found.limit_rows[q])


@helper
def offer(found: Found, q: int, distance: float, row: int) -> None:
    """Put a row into the list of query q, if it belongs there."""
    if admits(found, q, distance, row):
        count = _add(found.k, found.distances[q], found.rows[q], found.counts[q], distance, row)
        _update_limit(found, q, count)


@helper
def offer_tile(found: Found, q: int, distances: Vector, rows: np.ndarray) -> None:
    """Offer the first `rows`, up to a tile of them, at the distances in a vector's lanes."""
    lanes = simd.bits(distances <= found.limits[q]) & ((1 << min(len(rows), TILE_ROWS)) - 1)
    if not lanes:
        return
    if found.k > 0 and len(rows) >= TILE_ROWS:
        # Weeding out late ties, and all but the tile's own k nearest, beats inserting them.
        lanes &= simd.bits(admits(found, q, distances, simd.load(rows, 0, TILE_ROWS)))
        if simd.count_ones(lanes) > found.k + 4:
            lanes &= simd.bits(_ranks(distances) < found.k)
    listed_distances, listed_rows, count = found.distances[q], found.rows[q], found.counts[q]
    while lanes:
        lane = np.uint64(simd.lowest_one(lanes))
        count = _add(found.k, listed_distances, listed_rows, count, distances[lane], rows[lane])
        lanes = simd.drop_lowest_one(lanes)
    _update_limit(found, q, count)


@helper
def kth_distance(found: Found, q: int) -> float:
    """Return the k-th distance in a list. A long list's limit may lag behind that."""
    k, count = found.k, found.counts[q]
    if count < k:
        return np.inf
    if k > LONGEST_SORTED:
        select_pairs(found.distances[q, :count], found.rows[q, :count], k - 1)
    return found.distances[q, k - 1]


@helper
def _add(
    k: int, distances: np.ndarray, rows: np.ndarray, count: int, distance: float, row: int
) -> int:
    """Put a row into a list of `count` entries, and return the new count."""
    if 0 < k <= LONGEST_SORTED:
        _insert(distances, rows, distance, row)
        return count
    if count < len(rows):
        distances[np.uint64(count)], rows[np.uint64(count)] = distance, row
    return count + 1


@helper
def _update_limit(found: Found, q: int, count: int) -> None:
    k, found.counts[q] = found.k, count
    if k > LONGEST_SORTED and count >= 2 * k:
        select_pairs(found.distances[q, :count], found.rows[q, :count], k - 1)
        found.counts[q] = k
    elif not 0 < k <= LONGEST_SORTED:
        return
    found.limits[q], found.limit_rows[q] = found.distances[q, k - 1], found.rows[q, k - 1]


@helper
def _insert(distances: np.ndarray, rows: np.ndarray, distance: float, row: int) -> None:
    """Insert into a sorted list, whose last entry drops out."""
    # Each place takes the later of the new pair and its left neighbour, if it must move at all.
    pushed_distances, pushed_rows = simd.splat(distance), simd.splat(row)
    for i in range(0, len(rows), LANES):
        old_distances, old_rows = simd.load(distances, i), simd.load(rows, i)
        moves = precedes(distance, row, old_distances, old_rows)
        later_distances = simd.maximum(old_distances, distance)
        later_rows = simd.where(moves, old_rows, row)
        new_distances = shift_in(pushed_distances, later_distances)
        simd.store(distances, i, simd.minimum(new_distances, old_distances))
        simd.store(rows, i, simd.where(moves, shift_in(pushed_rows, later_rows), old_rows))
        pushed_distances, pushed_rows = later_distances, later_rows


@helper
def _ranks(distances: Vector) -> Vector:
    """Count the nearer lanes for each lane. Rounding to float32 can only lower a count."""
    rounded = simd.convert(distances, np.float32)
    ranks = simd.splat(np.int32(0), TILE_ROWS)
    for lane in range(TILE_ROWS):
        ranks = simd.where(rounded > rounded[lane], ranks + 1, ranks)
    return ranks


@kernel
def offer_rows(found: Found, rows: np.ndarray, counts: np.ndarray, distances: np.ndarray) -> None:
    """Offer each query its group's rows, in the layout that `measure_rows` reads and writes."""
    group_size = len(distances) // len(rows)
    for q in range(len(distances)):
        listed = rows[q // group_size, : counts[q // group_size]]
        for first in range(0, len(listed), TILE_ROWS):
            tile = simd.load_first(distances, (q, first), len(listed) - first, TILE_ROWS)
            offer_tile(found, q, tile, listed[first:])
