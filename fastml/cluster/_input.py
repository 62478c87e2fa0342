"""Validation for estimators that compute in the float dtype of their input."""

from typing import Any

import numpy as np

from fastml._support.device import is_on_card, validate_on_card
from fastml._support.validation import (
    FLOATS,
    is_small_and_finite,
    is_small_sound_csr,
    record_features,
    validate,
    validate_queries,
)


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
    if sparse_format and is_small_sound_csr(estimator, X, FLOATS):
        return X
    return validate(estimator, X, reset=False, dtype=FLOATS, order="C", accept_sparse=sparse_format)


def _float_of(X: np.ndarray) -> type:
    return np.float32 if X.dtype == np.float32 else np.float64
