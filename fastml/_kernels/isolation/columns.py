"""Reading one feature of a node's rows, from a dense or a sparse matrix.

A node's rows are in ascending order, as are the stored rows of a sparse column. So the two lists
meet by searching the longer one for each entry of the shorter.
"""

from typing import Any, NamedTuple

import numpy as np

from fastml._kernels._jit import helper, subroutine

# scikit-learn takes values this close for equal. That is wrong for a column in tiny units, so
# here the rule holds only for columns whose range is over NARROW_RANGE.
NEGLIGIBLE_GAP = np.float32(1e-7)
NARROW_RANGE = 1e-3


class Columns(NamedTuple):
    """A float32 matrix. Either `dense` is empty or the three arrays of a CSC matrix are."""

    n_rows: int
    dense: np.ndarray
    stored_values: np.ndarray
    stored_rows: np.ndarray
    starts: np.ndarray
    ranges: np.ndarray  # each column's range, once needed; NaN until then


def as_columns(X: Any) -> Columns:
    """Wrap a C-contiguous array or a CSC matrix with sorted indices."""
    n_rows, ranges = X.shape[0], np.full(X.shape[1], np.nan)
    if isinstance(X, np.ndarray):
        stored = np.empty(0, np.float32), np.empty(0, np.uint32), np.empty(0, np.int64)
        return Columns(n_rows, X, *stored, ranges)
    stored = X.data, X.indices.astype(np.uint32), X.indptr.astype(np.int64)
    return Columns(n_rows, np.empty((0, 0), np.float32), *stored, ranges)


@helper
def read(X: Columns, feature: int, rows: np.ndarray, values: np.ndarray) -> bool:
    """Write `X[rows, feature]` into `values`. False means that they are all known to be zero."""
    if len(X.starts):
        start, stop = X.starts[feature], X.starts[feature + 1]
        return _read_sparse(X.stored_rows[start:stop], X.stored_values[start:stop], rows, values)
    for i in range(len(rows)):
        values[i] = X.dense[rows[i], np.uint32(feature)]
    return True


@subroutine
def _read_sparse(
    stored_rows: np.ndarray, stored_values: np.ndarray, rows: np.ndarray, values: np.ndarray
) -> bool:
    values[:] = 0
    found, i, k = False, 0, 0
    while i < len(rows) and k < len(stored_rows):
        if rows[i] == stored_rows[k]:
            values[i], found = stored_values[k], True
            i += 1  # `k` stays, as a bootstrap may have drawn the row again
        elif rows[i] < stored_rows[k]:
            i = _gallop(rows, i, stored_rows[k])
        else:
            k = _gallop(stored_rows, k, rows[i])
    return found


@helper
def _gallop(ascending: np.ndarray, below: int, target: int) -> int:
    """Find the first entry after `below` that reaches `target`, in log(distance) steps."""
    step = 1
    while below + step < len(ascending) and ascending[below + step] < target:
        below += step
        step *= 2
    while step > 1:
        step >>= 1
        probe = min(below + step, len(ascending) - 1)
        below = probe if ascending[probe] < target else below
    return below + 1


@helper
def is_constant(X: Columns, feature: int, low: np.float32, high: np.float32) -> bool:
    """Tell whether values from `low` to `high` are too close to be split."""
    if low == high or high > low + NEGLIGIBLE_GAP:
        return bool(low == high)
    if np.isnan(X.ranges[feature]):
        X.ranges[feature] = _range(X, feature)  # threads that race here write the same value
    return X.ranges[feature] > NARROW_RANGE


@subroutine
def _range(X: Columns, feature: int) -> float:
    low, high = np.inf, -np.inf
    is_sparse = len(X.starts) > 0
    start, stop = (X.starts[feature], X.starts[feature + 1]) if is_sparse else (0, X.n_rows)
    if stop - start < X.n_rows:
        low = high = 0.0
    for i in range(start, stop):
        value = np.float64(X.stored_values[i] if is_sparse else X.dense[i, feature])
        low, high = (value if value < low else low), (value if value > high else high)
    return high - low
