"""Validation for estimators that compute in the float dtype of their input."""

import math
from typing import Any

import numpy as np

from fastml._support.validation import is_plain, validate, validate_queries

FLOATS = [np.float64, np.float32]
# Up to so many values, scikit-learn's general checks take longer than reading them.
SMALL_ARRAY = 2**16


def training_rows(estimator: Any, X: Any) -> Any:
    """Return X as a C-ordered array or a CSR matrix, and record its features on the estimator."""
    if _is_small_array(X):
        rows: np.ndarray = np.require(X, _float_of(X), ["C", "A"])
        if math.isfinite(rows.min()) and math.isfinite(rows.max()):
            vars(estimator).pop("feature_names_in_", None)
            estimator.n_features_in_ = X.shape[1]
            return rows
    return validate(estimator, X, dtype=FLOATS, order="C", accept_sparse="csr")


def query_rows(estimator: Any, X: Any, sparse_format: str | bool) -> Any:
    """Return X likewise, for a fitted estimator or one whose attributes were set by hand."""
    if _is_small_array(X) and hasattr(estimator, "n_features_in_"):
        return validate_queries(estimator, X, _float_of(X))
    return validate(estimator, X, reset=False, dtype=FLOATS, order="C", accept_sparse=sparse_format)


def _is_small_array(X: Any) -> bool:
    return is_plain(X, 2) and X.size <= SMALL_ARRAY


def _float_of(X: np.ndarray) -> type:
    return np.float32 if X.dtype == np.float32 else np.float64
