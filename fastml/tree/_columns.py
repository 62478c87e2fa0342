"""Preparing X for the grower. The result depends on X alone, so many trees can share it."""

import functools
from typing import Any

import numpy as np
from scipy import sparse

from fastml._kernels.tree.columns import PROFILE, Columns, profile
from fastml._kernels.tree.entries import DIGIT_COUNTS_SHAPE
from fastml._kernels.tree.table import SPAN, Table, fill_spans, list_rows, sort_spans
from fastml._support.config import config_context, thread_count
from fastml._support.threads import run_blocks

# scikit-learn never splits between values this close, which would hide a feature in small units.
SMALLEST_GAP = 1e-7
NARROW_RANGE = 1e-3
VALUES_PER_TASK = 200_000
FEATURES_PER_CACHE_LINE = 16


def read_columns(X: Any) -> Columns:
    """Wrap a float32 array or a canonical CSC matrix, and profile its features."""
    n_rows, n_features = X.shape
    profiles = np.zeros(n_features, PROFILE)
    if sparse.issparse(X):
        indices, indptr = X.indices.astype(np.int32, copy=False), X.indptr.astype(np.int64)
        columns = Columns(X.data, indices.view(np.uint32), indptr, n_rows, 0, 0, profiles)
    else:
        row_step, column_step = (1, n_rows) if X.flags.f_contiguous else (n_features, 1)
        indices, indptr = np.empty(0, np.uint32), np.empty(0, np.int64)
        columns = Columns(X.ravel("A"), indices, indptr, n_rows, row_step, column_step, profiles)
    run_blocks(
        lambda first, stop: profile(columns, first, stop),
        n_features,
        _features_per_task(columns, 5 * VALUES_PER_TASK),
    )
    low, high = profiles["low"].astype(np.float64), profiles["high"].astype(np.float64)
    if sparse.issparse(X):
        has_zeros = profiles["n_nonzero"] < n_rows
        low[has_zeros], high[has_zeros] = low[has_zeros].clip(max=0), high[has_zeros].clip(min=0)
    profiles["gap"] = np.where(high > low + NARROW_RANGE, SMALLEST_GAP, 0)
    return columns


def column_lengths(columns: Columns, n_rows: int) -> np.ndarray:
    """Return the most entries that each feature can have among so many rows."""
    n_nonzero = np.minimum(columns.profiles["n_nonzero"], n_rows, dtype=np.int64)
    return np.where(columns.profiles["has_missing"], n_rows, n_nonzero)


def empty_table(columns: Columns, presorted: bool) -> Table:
    """Return a table with room for all rows, and a span for each feature if it is presorted."""
    n_rows, n_features = columns.n_rows, len(columns.profiles) if presorted else 0
    room = column_lengths(columns, n_rows)[:n_features] + 1
    spans = np.zeros(4 * n_features, SPAN)
    spans["start"][:n_features] = np.cumsum(room) - room
    spans["feature"][:n_features] = np.arange(n_features)
    spare = np.empty(n_rows + 1, np.int64)
    return Table(
        columns=columns,
        rows=np.empty(n_rows + 1, np.uint32),
        owners=np.empty(n_rows if len(columns.indptr) else 0, np.int32),
        departs=np.empty(n_rows, np.uint8),
        column=np.empty(0 if presorted else n_rows + 1, np.int64),
        spare=spare,
        spare_rows=spare.view(np.uint32),
        digit_counts=digit_counts(),
        entries=np.empty(room.sum(), np.int64),
        spans=spans,
        span_of=np.zeros(n_features, np.int64),
    )


def sorted_table(columns: Columns, is_present: np.ndarray, room: float) -> Table:
    """Return a table whose root has the sorted entries of the rows that are present.

    Each further thread that sorts needs a column's worth of the `room` that the entries leave.
    """
    table, n_features = empty_table(columns, True), len(columns.profiles)
    table.owners[:] = is_present[: len(table.owners)]
    rows = table.rows[: list_rows(is_present, table.rows)]
    run_blocks(
        functools.partial(fill_spans, table._replace(rows=rows)),
        n_features,
        _features_per_task(columns, 2 * VALUES_PER_TASK),
    )

    idle = [table.spare]

    def sort_some(first: int, stop: int) -> None:
        try:
            spare = idle.pop()  # atomic, so it needs no lock
        except IndexError:
            spare = np.empty_like(table.spare)
        sort_spans(table.entries, table.spans[first:stop], spare, digit_counts())
        idle.append(spare)

    n_spares = 1 + int(max(room - table.entries.nbytes, 0) / table.spare.nbytes)
    with config_context(n_threads=min(thread_count(), n_spares)):
        run_blocks(sort_some, n_features, 1 + n_features * VALUES_PER_TASK // len(table.entries))
    return table


def digit_counts() -> np.ndarray:
    return np.empty(DIGIT_COUNTS_SHAPE, np.uint32)


def _features_per_task(columns: Columns, n_values: int) -> int:
    """Count the features that hold about `n_values`; more, if that saves reading lines twice."""
    per_feature = len(columns.values) // len(columns.profiles) + 1
    if columns.row_step > 2 * FEATURES_PER_CACHE_LINE:
        n_values = max(n_values, min(FEATURES_PER_CACHE_LINE * per_feature, 20 * n_values))
    return max(1, n_values // per_feature)
