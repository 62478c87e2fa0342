"""From the lists that a search leaves to ordered answers."""

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.neighbors.found import Found
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.quicksort import select_pairs, sort_pairs

PREFETCH_AHEAD = 8


@kernel
def sort_by_distance(found: Found, stack: np.ndarray) -> None:
    """Cut long lists to k entries and sort them. `stack` is the scratch of `sort_pairs`."""
    for q in range(len(found.counts)):
        count = found.counts[q]
        if 0 < found.k < count:
            select_pairs(found.distances[q, :count], found.rows[q, :count], found.k - 1)
            count = found.k
        sort_pairs(found.distances[q, :count], found.rows[q, :count], stack)


@kernel
def sort_by_row(found: Found, stack: np.ndarray, marks: np.ndarray, by_row: np.ndarray) -> None:
    """Sort the lists of a radius search. Scratch: `marks`, n zero bits in int64; `by_row`, (n,)."""
    for q in range(len(found.counts)):
        distances, rows = found.distances[q, : found.counts[q]], found.rows[q, : found.counts[q]]
        if 32 * len(rows) > len(marks):
            _sort_by_marking(distances, rows, marks, by_row)
        else:
            sort_pairs(rows, distances, stack)


@helper
def _sort_by_marking(
    distances: np.ndarray, rows: np.ndarray, marks: np.ndarray, by_row: np.ndarray
) -> None:
    """Set a bit for each row and read the bits back in order, which clears them."""
    for i in range(len(rows)):
        marks[np.uint64(rows[i] >> 6)] |= np.int64(1) << (rows[i] & 63)
        by_row[np.uint64(rows[i])] = distances[i]
    count = 0
    for word in range(len(marks)):
        bits, marks[word] = marks[word], 0
        while bits:
            row = 64 * word + simd.lowest_one(bits)
            distances[np.uint64(count)], rows[np.uint64(count)] = by_row[np.uint64(row)], row
            count, bits = count + 1, simd.drop_lowest_one(bits)


@kernel
def pack(found: Found, excluded: np.ndarray, distances: np.ndarray, rows: np.ndarray) -> None:
    """Write the lists end to end, each without the row `excluded[q]`, and correct their counts."""
    end = np.uint64(0)
    for q in range(len(found.counts)):
        start = end
        for i in range(found.counts[q]):
            distances[end], rows[end] = found.distances[q, i], found.rows[q, i]
            end += np.uint64(found.rows[q, i] != excluded[q])
        found.counts[q] = end - start


@kernel
def deliver(found: Found, places: np.ndarray, distances: np.ndarray, rows: np.ndarray) -> None:
    """Copy the sorted list of query q to `distances[places[q]]` and `rows[places[q]]`.

    If these hold only k - 1 entries, the queries are the training rows: each leaves itself out.
    """
    last = rows.shape[1] - 1
    leave_self_out = last + 1 < found.k
    for q in range(len(places)):
        # The places are scattered, so each would wait for memory.
        upcoming = places[min(q + PREFETCH_AHEAD, len(places) - 1)]
        for i in (0, last // 2, last):
            simd.prefetch(distances, (upcoming, i))
            simd.prefetch(rows, (upcoming, i))
        place, skipped = np.uint64(places[q]), False
        for i in range(last + 1):
            skipped |= leave_self_out & (found.rows[q, i] == places[q])
            entry = np.uint64(i + skipped)
            distances[place, i], rows[place, i] = found.distances[q, entry], found.rows[q, entry]
