"""Reading one feature of some rows, from a dense or a sparse X.

Either way the result is a list of entries without the zeros: they are all alike, so whatever is
needed of them follows from the node's totals. Hence sparse X gives the same tree as dense X, and
dense X full of zeros is as cheap as sparse. Only a feature with missing values lists its zeros.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel, subroutine
from fastml._kernels.primitives.records import Integer, Record, record_type
from fastml._kernels.primitives.windows import window
from fastml._kernels.tree.entries import pack, row_of

# `gap`: a split never separates values that differ by this much or less.
PROFILE = record_type(low="f4", high="f4", gap="f4", n_nonzero="i4", has_missing="?")
# Dense X is read in bands of so many rows, whose cache lines then serve the next features too.
BAND = 256
# A binary search costs about as much as testing so many rows for membership.
SEARCH_COST = 24


class Columns(NamedTuple):
    """X by feature. Growing never changes it, so any number of trees can share it."""

    values: np.ndarray  # float32: the data of a CSC matrix, or dense X flattened
    indices: np.ndarray  # uint32 rows of a CSC matrix
    indptr: np.ndarray  # int64; empty if X is dense
    n_rows: int
    row_step: int  # dense X[i, j] is values[i * row_step + j * column_step]
    column_step: int
    profiles: np.ndarray  # a PROFILE for each feature


@kernel
def profile(columns: Columns, first: int, stop: int) -> None:
    """Overwrite the profiles of features `first` to `stop`, except for their gaps."""
    values, indptr, profiles = columns.values, columns.indptr, columns.profiles
    n_rows = columns.n_rows
    for feature in range(first, stop):
        profiles[feature].low, profiles[feature].high = np.inf, -np.inf
    for band in range(0, n_rows, n_rows if len(indptr) else BAND):
        for feature in range(first, stop):
            if len(indptr):
                start, step, count = indptr[feature], 1, indptr[feature + 1] - indptr[feature]
            else:
                start = band * columns.row_step + feature * columns.column_step
                step, count = columns.row_step, min(BAND, n_rows - band)
            _extend_profile(profiles[feature], values, start, step, count)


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


@subroutine
def gather(
    columns: Columns, feature: Integer, rows: np.ndarray, owners: np.ndarray, out: np.ndarray
) -> int:
    """Write a feature's entries for `rows` to `out`, which needs one slot more, and count them.

    `rows` ascend. For sparse X they must be all the rows that share their value in `owners`.
    """
    if len(columns.indptr) == 0:
        start = feature * columns.column_step
        values = window(columns.values, start, len(columns.values) - start)
        keep_zeros = columns.profiles[feature].has_missing
        return _gather_dense(values, columns.row_step, keep_zeros, rows, out)
    start, length = columns.indptr[feature], columns.indptr[feature + 1] - columns.indptr[feature]
    values, indices = window(columns.values, start, length), window(columns.indices, start, length)
    if len(rows) * SEARCH_COST < len(indices):
        return _search_sparse(values, indices, rows, out)
    count, owner = 0, owners[row_of(rows[0])]
    for i in range(len(indices)):
        out[np.uint64(count)] = pack(values[i], np.int64(indices[i]))
        count += (owners[indices[i]] == owner) & (values[i] != 0)
    return count


@helper
def _gather_dense(
    values: np.ndarray, step: int, keep_zeros: bool, rows: np.ndarray, out: np.ndarray
) -> int:
    count = 0
    if keep_zeros:
        for row in rows:
            value = values[np.uint64(row * step)] + np.float32(0)  # makes -0.0 a plain zero
            out[np.uint64(count)] = pack(value if value == value else np.float32(np.inf), row)
            count += 1
    else:
        for row in rows:
            value = values[np.uint64(row * step)]
            out[np.uint64(count)] = pack(value, row)
            count += value != 0
    return count


@helper
def _search_sparse(
    values: np.ndarray, indices: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> int:
    count = 0
    for row in rows:
        at, size = 0, len(indices)
        while size > 1:
            half = size >> 1
            at += half * (indices[np.uint64(at + half)] <= row)
            size -= half
        out[count] = pack(values[at], row)
        count += (indices[at] == row) & (values[at] != 0)
    return count
