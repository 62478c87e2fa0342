"""Neighbours among sparse rows, by Euclidean, Manhattan or cosine distance.

A distance is the two rows' own sizes less their *overlap*, to which only shared features add. The
training matrix is also kept by columns, so a query finds all its overlaps in time proportional to
the entries of its columns. The subtraction can cancel, so it only bounds a distance from both
sides. The k-th lowest upper bound rules out all but about k rows. Unless their bounds meet, those
are measured by merging the two rows, which gives the dense kernels' result to the bit.
"""

import math
from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel, subroutine
from fastml._kernels.neighbors.found import Found, admits, kth_distance, offer, offer_tile
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd import Vector
from fastml._kernels.spatial.metrics import COSINE, EUCLIDEAN, MANHATTAN, TILE_ROWS

NO_COLUMN = 2**62
UNDERFLOW = 1e-290  # a sum below this may have lost more than its relative error


class Compressed(NamedTuple):
    """A CSR or CSC matrix with sorted indices."""

    starts: np.ndarray
    indices: np.ndarray
    values: np.ndarray


class InvertedRows(NamedTuple):
    kind: int
    slack: float  # bounds the relative rounding error of any sum over one row
    by_row: Compressed
    by_column: Compressed
    sizes: np.ndarray  # (n,) each row's sum of squares or, for Manhattan, of magnitudes
    rows: np.ndarray  # (n,) 0, 1, 2, ...


class Scratch(NamedTuple):
    overlaps: np.ndarray  # (n,)
    upper_bounds: Found  # empty lists, like those to be filled


@kernel
def search_sparse(
    index: InvertedRows, queries: Compressed, slots: np.ndarray, found: Found, scratch: Scratch
) -> None:
    """Offer each query all rows that can matter.

    `slots` is `queries.indices`, in the numbering of `index.by_column`.
    """
    overlaps, upper_bounds = scratch
    for q in range(len(queries.starts) - 1):
        columns, values = _entries(queries, q)
        size = _find_overlaps(index, slots[queries.starts[q] :], values, overlaps)
        limit = found.limits[q]
        if found.k:
            for first in range(0, len(overlaps), TILE_ROWS):
                upper = _bounds(index, overlaps, first, size, index.slack)
                offer_tile(upper_bounds, q, upper, index.rows[first:])
            limit = kth_distance(upper_bounds, q)
        for first in range(0, len(overlaps), TILE_ROWS):
            lower = _bounds(index, overlaps, first, size, -index.slack)
            rows = simd.arange(index.rows, TILE_ROWS) + first
            matter = (lower <= limit) & (rows < len(overlaps)) & admits(found, q, lower, rows)
            lanes = simd.bits(matter)
            if not lanes:
                continue
            exact = simd.bits(lower == _bounds(index, overlaps, first, size, index.slack))
            while lanes:
                lane = simd.lowest_one(lanes)
                distance, row = lower[lane], first + lane
                if not (exact >> lane) & 1:
                    other_columns, others = _entries(index.by_row, row)
                    distance = _merge(index.kind, columns, values, other_columns, others)
                offer(found, q, distance, row)
                lanes = simd.drop_lowest_one(lanes)


@kernel
def measure_sparse(kind: int, rows: Compressed, queries: Compressed, out: np.ndarray) -> None:
    """Write all distances to `out`, (queries, rows)."""
    for q in range(len(out)):
        columns, values = _entries(queries, q)
        for row in range(out.shape[1]):
            other_columns, others = _entries(rows, row)
            out[q, row] = _merge(kind, columns, values, other_columns, others)


@helper
def _entries(matrix: Compressed, i: int) -> tuple[np.ndarray, np.ndarray]:
    start, stop = matrix.starts[i], matrix.starts[i + 1]
    return matrix.indices[start:stop], matrix.values[start:stop]


@helper
def _find_overlaps(
    index: InvertedRows, slots: np.ndarray, values: np.ndarray, overlaps: np.ndarray
) -> float:
    """Write a query's overlap with every row, and return its size."""
    overlaps[:] = 0.0
    size = 0.0
    for j in range(len(values)):
        value = values[j]
        rows, others = _entries(index.by_column, slots[j])
        if index.kind == MANHATTAN:
            size += abs(value)
            for i in range(len(rows)):  # the smaller magnitude, if the signs agree
                aligned = others[i] * math.copysign(1.0, value)
                overlaps[rows[i]] += max(0.0, min(aligned, abs(value)))
        else:
            size += value * value
            for i in range(len(rows)):
                overlaps[rows[i]] += others[i] * value
    return size


@helper
def _bounds(
    index: InvertedRows, overlaps: np.ndarray, first: int, size: float, slack: float
) -> Vector:
    """Bound a tile's distances: from above or, with the slack negated, from below."""
    overlap = simd.load_first(overlaps, first, len(overlaps) - first, TILE_ROWS)
    if index.kind == COSINE:  # up to one half, this is the distance itself
        return simd.where(overlap > 0.5, 1.0 - overlap + slack, 1.0 - overlap)
    sizes = simd.load_first(index.sizes, first, len(overlaps) - first, TILE_ROWS) + size
    total = simd.maximum(sizes - overlap * 2.0 + (sizes + UNDERFLOW) * slack, 0.0)
    total = simd.where(sizes < np.inf, total, np.inf if slack > 0 else 0.0)
    return simd.sqrt(total) if index.kind == EUCLIDEAN else total


@subroutine
def _merge(
    kind: int,
    columns: np.ndarray,
    values: np.ndarray,
    other_columns: np.ndarray,
    others: np.ndarray,
) -> float:
    """Return the exact distance between two rows."""
    apart = shared = 0.0
    i = j = 0
    while i < len(columns) or j < len(other_columns):
        column = np.int64(columns[i]) if i < len(columns) else NO_COLUMN
        other_column = np.int64(other_columns[j]) if j < len(other_columns) else NO_COLUMN
        value = values[i] if column <= other_column else 0.0
        other = others[j] if other_column <= column else 0.0
        apart += abs(other - value) if kind == MANHATTAN else (other - value) * (other - value)
        shared += other * value
        i += int(column <= other_column)
        j += int(other_column <= column)
    if kind == COSINE:
        return apart * 0.5 if shared > 0.5 else 1.0 - shared
    return math.sqrt(apart) if kind == EUCLIDEAN else apart
