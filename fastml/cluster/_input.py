"""Validation for estimators that compute in the float dtype of their input."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from fastml._support.device import is_on_card, validate_on_card
from fastml._support.validation import (
    is_plain,
    is_small_and_finite,
    record_features,
    validate,
    validate_queries,
)

FLOATS = [np.float64, np.float32]
FEW_VALUES = 2**14


def training_rows(estimator: Any, X: Any) -> Any:
    """Return X as a C-ordered array or a CSR matrix, and record its features on the estimator."""
    if is_on_card(X):
        return validate_on_card(estimator, X, reset=True)
    if is_small_and_finite(X, 2) and X.itemsize <= 8:  # a long double may overflow in float64
        record_features(estimator, X)
        return np.require(X, _float_of(X), ["C", "A"])
    return validate(estimator, X, dtype=FLOATS, order="C", accept_sparse="csr")


def query_rows(estimator: Any, X: Any, sparse_format: str | bool) -> Any:
    """Return X likewise, for a fitted estimator or one whose attributes were set by hand."""
    if is_on_card(X):
        return validate_on_card(estimator, X)
    if is_small_and_finite(X, 2) and hasattr(estimator, "n_features_in_"):
        return validate_queries(estimator, X, _float_of(X))
    if sparse_format and _is_small_sound_csr(X) and _has_columns_of(X, estimator):
        return X
    return validate(estimator, X, reset=False, dtype=FLOATS, order="C", accept_sparse=sparse_format)


def _has_columns_of(X: Any, estimator: Any) -> bool:
    fitted = vars(estimator)
    return X.shape[1] == fitted.get("n_features_in_") and "feature_names_in_" not in fitted


def _is_small_sound_csr(X: Any) -> bool:
    """Tell whether `validate` would leave X as it is. That would take longer than a short query."""
    if not (issparse(X) and X.format == "csr" and X.ndim == 2 and X.dtype in FLOATS):
        return False
    values, columns, starts = parts = X.data, X.indices, X.indptr
    if (
        not all(is_plain(part, 1) and part.flags.carray for part in parts)
        or len(values) > FEW_VALUES
    ):
        return False
    if not columns.dtype.kind == starts.dtype.kind == "i" or len(starts) != X.shape[0] + 1:
        return False
    if starts[0] != 0 or not starts[-1] == len(columns) == len(values):
        return False
    lengths = np.subtract(starts[1:], starts[:-1], dtype=np.float64)
    if lengths.min() < 0 or columns.min() < 0 or columns.max() >= X.shape[1]:
        return False
    rises = np.ones(len(columns) + 1, bool)
    rises[1:-1], rises[starts] = columns[1:] > columns[:-1], True  # but for where a row starts
    return bool(rises.all() and np.isfinite(values).all())


def _float_of(X: np.ndarray) -> type:
    return np.float32 if X.dtype == np.float32 else np.float64
