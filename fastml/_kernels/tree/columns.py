"""Reading one feature of some rows, from a dense, a coded or a sparse X.

A dense feature lies at `values[start + row * step]`. A coded one takes a byte for each row, which
points into a table of its levels (see `coding`). A sparse one is a column of a CSC matrix.

A large node reads best from contiguous features. A small one would then miss the cache with every
value, while its whole rows fit there and serve all nodes below it. So X may be kept both ways.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.on_demand import on_demand
from fastml._kernels.primitives.records import Integer, Record, record_type
from fastml._kernels.primitives.windows import window

PROFILE = record_type(
    start="i8",  # in `values` or `codes`
    n_stored="i4",  # all rows, unless X is sparse
    n_nonzero="i4",
    most_by_row="i4",  # a node with at most so many rows reads the copy that is by row
    low="f4",
    high="f4",
    gap="f4",  # a split never separates values that differ by this much or less
    has_missing="?",
    is_coded="?",
)
# Dense X is read in bands of so many rows, whose cache lines then serve the next features too.
BAND = 256
# A binary search costs about as much as testing so many rows for membership.
SEARCH_COST = 24


class Columns(NamedTuple):
    """X by feature. Growing never changes it, so any number of trees can share it."""

    profiles: np.ndarray  # a PROFILE for each feature
    values: np.ndarray  # float32
    values_by_row: np.ndarray
    codes: np.ndarray  # uint8
    codes_by_row: np.ndarray
    levels: np.ndarray  # float32 (features, 256)
    indices: np.ndarray  # uint32 rows of a sparse X's values
    n_rows: int
    step: int  # zero if X is sparse


@kernel
def profile(columns: Columns, first: int, stop: int) -> None:
    """Fill in the ranges and counts of features `first` to `stop`, which are not coded."""
    band = BAND if columns.step else columns.n_rows
    profiles, step = window(columns.profiles, first, stop - first), max(columns.step, 1)
    for row in range(0, columns.n_rows, band):
        for one in profiles:
            count = min(band, one.n_stored - row)
            _extend_profile(one, columns.values, one.start + row * step, step, count)


@helper
def _extend_profile(profile: Record, values: np.ndarray, start: int, step: int, count: int) -> None:
    low, high, n_nonzero, n_missing = profile.low, profile.high, 0, 0
    for i in range(count):
        value = values[np.uint64(start + i * step)]
        low = value if value < low else low
        high = value if value > high else high
        n_nonzero += value != 0
        n_missing += value != value
    profile.low, profile.high = low, high
    profile.n_nonzero += n_nonzero
    profile.has_missing |= n_missing > 0


@helper
def read_dense(columns: Columns, feature: Integer, rows: np.ndarray, out: np.ndarray) -> None:
    """Write the value of each row to `out`."""
    profile = columns.profiles[np.uint64(feature)]
    if profile.is_coded:
        codes, step = locate(columns, columns.codes, columns.codes_by_row, feature, len(rows))
        levels = columns.levels[np.uint64(feature)]
        for i in range(len(rows)):
            out[i] = levels[codes[rows[i] * step]]
    else:
        values, step = locate(columns, columns.values, columns.values_by_row, feature, len(rows))
        for i in range(len(rows)):
            out[i] = values[rows[i] * step]


@helper
def locate(
    columns: Columns, by_feature: np.ndarray, by_row: np.ndarray, feature: Integer, n_rows: int
) -> tuple[np.ndarray, np.uint64]:
    """Return the copy that suits a node, from the feature's first item on, and its step."""
    profile = columns.profiles[np.uint64(feature)]
    if n_rows <= profile.most_by_row:
        start = int(feature)
        return window(by_row, start, len(by_row) - start), np.uint64(len(columns.profiles))
    rest = window(by_feature, profile.start, len(by_feature) - profile.start)
    return rest, np.uint64(columns.step)


@helper
def read_one(columns: Columns, feature: Integer, row: np.uint32) -> np.float32:
    """Return one value of a tiny node."""
    profile, wide = columns.profiles[np.uint64(feature)], np.int64(row)
    if profile.most_by_row:
        at = np.uint64(feature + wide * len(columns.profiles))
        codes, values = columns.codes_by_row, columns.values_by_row
    else:
        at = np.uint64(profile.start + wide * columns.step)
        codes, values = columns.codes, columns.values
    return columns.levels[np.uint64(feature), codes[at]] if profile.is_coded else values[at]


@on_demand
def read_sparse(
    values: np.ndarray,
    indices: np.ndarray,
    rows: np.ndarray,
    owners: np.ndarray,
    out: np.ndarray,
    out_rows: np.ndarray,
) -> int:
    """List the values that a column stores for `rows`, with the row of each, and count them.

    `rows` ascend, and are all those that share their value in `owners`.
    """
    count = 0
    if len(rows) * SEARCH_COST >= len(indices):
        owner = owners[rows[0]]
        for i in range(len(indices)):
            out[np.uint64(count)], out_rows[np.uint64(count)] = values[i], indices[i]
            count += int(owners[indices[i]] == owner)
        return count
    for row in rows:
        at, size = np.uint64(0), len(indices)
        while size > 1:
            half = size >> 1
            at += np.uint64(half * int(indices[at + np.uint64(half)] <= row))
            size -= half
        out[np.uint64(count)], out_rows[np.uint64(count)] = values[at], row
        count += int(indices[at] == row)
    return count


@on_demand
def spread(values: np.ndarray, their_rows: np.ndarray, rows: np.ndarray) -> None:
    """Move listed values to the places that their rows have in `rows`, with zeros between."""
    n_left, end, width = len(their_rows), len(rows), simd.lanes(values)
    while end > 0:
        last = np.int64(their_rows[np.uint64(n_left - 1)]) if n_left else -1
        while end >= width and rows[np.uint64(end - width)] > last:
            end -= width
            simd.store(values, end, simd.zeros(values))
        while end > 0 and rows[np.uint64(end - 1)] > last:
            end -= 1
            values[np.uint64(end)] = 0
        if n_left:
            n_left, end = n_left - 1, end - 1
            values[np.uint64(end)] = values[np.uint64(n_left)]


@helper
def extremes(values: np.ndarray, length: int, n_rows: int) -> tuple[np.float32, np.float32, bool]:
    """Return the lowest and highest value, and whether any is missing. Rows not listed are zero."""
    width = simd.lanes(values)
    lows = simd.splat(np.float32(0 if length < n_rows else np.inf))
    highs, missing = -lows, 0
    simd.store(values, length, simd.splat(values[0]))
    for i in range(0, length, width):
        some = simd.load(values, i)
        lows, highs = simd.minimum(some, lows), simd.maximum(some, highs)
        missing |= simd.bits(some != some)
    return simd.smallest(lows), simd.largest(highs), missing != 0
