"""Preparing X for the grower. The result depends on X alone, so many trees can share it."""

from typing import Any

import numpy as np
from scipy import sparse

from fastml._kernels.tree.coding import MOST_LEVELS, N_SLOTS, encode, transpose
from fastml._kernels.tree.columns import PROFILE, Columns, profile
from fastml._support.threads import run_blocks

# scikit-learn never splits between values this close, which would hide a feature in small units.
SMALLEST_GAP = 1e-7
NARROW_RANGE = 1e-3
VALUES_PER_TASK = 200_000
FEATURES_PER_CACHE_LINE = 16
# The part of a core's second cache that X can count on.
CACHE_BYTES = 2**19
_NO_VALUES, _NO_CODES = np.empty(0, np.float32), np.empty(0, np.uint8)
_NO_COPIES = _NO_VALUES, _NO_CODES, _NO_CODES, np.empty((0, MOST_LEVELS), np.float32)
_NO_INDICES = np.empty(0, np.uint32)


def read_columns(X: Any) -> Columns:
    """Wrap an array of float32 or bytes, or a canonical CSC matrix, and profile its features."""
    columns = _read_bytes(X) if X.dtype.itemsize == 1 else _read_floats(X)
    profiles = columns.profiles
    low, high = profiles["low"].astype(np.float64), profiles["high"].astype(np.float64)
    if sparse.issparse(X):
        has_zeros = profiles["n_nonzero"] < columns.n_rows
        low[has_zeros], high[has_zeros] = low[has_zeros].clip(max=0), high[has_zeros].clip(min=0)
    profiles["gap"] = np.where(high > low + NARROW_RANGE, SMALLEST_GAP, 0)
    return columns


def _read_floats(X: Any) -> Columns:
    n_rows, n_features = X.shape
    profiles = np.zeros(n_features, PROFILE)
    profiles["low"], profiles["high"] = np.inf, -np.inf
    if sparse.issparse(X):
        profiles["start"], profiles["n_stored"] = X.indptr[:-1], np.diff(X.indptr)
        indices = X.indices.astype(np.int32, copy=False).view(np.uint32)
        columns = Columns(profiles, X.data, *_NO_COPIES, indices, n_rows, 0)
    else:
        step, column_step = (1, n_rows) if X.flags.f_contiguous else (n_features, 1)
        profiles["start"], profiles["n_stored"] = np.arange(n_features) * column_step, n_rows
        columns = Columns(profiles, X.ravel("A"), *_NO_COPIES, _NO_INDICES, n_rows, step)
    run_blocks(
        lambda first, stop: profile(columns, first, stop),
        n_features,
        features_per_task(columns, 5 * VALUES_PER_TASK),
    )
    return columns


def _read_bytes(X: np.ndarray) -> Columns:
    """Integers and booleans of one byte are their own codes, so they need no copy as floats."""
    (n_rows, n_features), profiles = X.shape, np.zeros(X.shape[1], PROFILE)
    by_feature = np.ascontiguousarray(X.T)
    profiles["start"], profiles["n_stored"] = np.arange(n_features) * n_rows, n_rows
    profiles["low"], profiles["high"] = by_feature.min(axis=1), by_feature.max(axis=1)
    profiles["n_nonzero"], profiles["is_coded"] = [*map(np.count_nonzero, by_feature)], True
    by_row = X.view(np.uint8).ravel() if X.flags.c_contiguous else _NO_CODES
    profiles["most_by_row"] = min(CACHE_BYTES, len(by_row)) // n_features
    levels = np.tile(np.arange(MOST_LEVELS).astype(X.dtype).astype(np.float32), (n_features, 1))
    codes = by_feature.view(np.uint8).ravel()
    return Columns(profiles, _NO_VALUES, _NO_VALUES, codes, by_row, levels, _NO_INDICES, n_rows, 1)


def compacted(columns: Columns) -> Columns:
    """Copy a dense X so that each feature is contiguous, and coded if it has few levels.

    Each feature fills its stretch of either the values or the codes. The other takes no memory,
    as nothing touches its pages.
    """
    n_rows, n_features, profiles = columns.n_rows, len(columns.profiles), columns.profiles.copy()
    profiles["start"], profiles["is_coded"] = np.arange(n_features) * n_rows, True
    is_by_row, size = columns.step > 1, len(columns.values)
    copy = Columns(
        profiles=profiles,
        values=np.empty(size, np.float32) if is_by_row else columns.values,
        values_by_row=columns.values,
        codes=np.empty(size, np.uint8),
        codes_by_row=np.empty(size if size > 2 * CACHE_BYTES else 0, np.uint8),
        levels=np.empty((n_features, MOST_LEVELS), np.float32),
        indices=_NO_INDICES,
        n_rows=n_rows,
        step=1,
    )

    def copy_some(first: int, stop: int) -> None:
        encode(columns, copy, first, np.zeros((stop - first, N_SLOTS), np.int16))
        if is_by_row:
            transpose(columns, copy, first, stop)

    run_blocks(copy_some, n_features, features_per_task(columns, 2 * VALUES_PER_TASK))
    if len(copy.codes_by_row):
        n_cached = CACHE_BYTES // n_features
        profiles["most_by_row"] = np.where(
            profiles["is_coded"], n_cached, is_by_row * n_cached // 4
        )
    return copy


def count_values(columns: Columns) -> int:
    """Count the values that X stores."""
    return max(len(columns.values), len(columns.codes))


def column_lengths(columns: Columns) -> np.ndarray:
    """Return the most entries that each feature can have."""
    profiles = columns.profiles
    return np.where(profiles["has_missing"], columns.n_rows, profiles["n_nonzero"].astype(np.int64))


def features_per_task(columns: Columns, n_values: int) -> int:
    """Count the features that hold about `n_values`; more, if that saves reading lines twice."""
    per_feature = count_values(columns) // len(columns.profiles) + 1
    if columns.step > 2 * FEATURES_PER_CACHE_LINE:
        n_values = max(n_values, min(FEATURES_PER_CACHE_LINE * per_feature, 20 * n_values))
    return max(1, n_values // per_feature)
