"""Predicting with a fitted `coef_` and `intercept_`, for every linear classifier."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_is_fitted

from fastml._support.classes.rows import float_type, query_rows, refuse_values
from fastml._support.classes.sparse import checked_entries, score_entries
from fastml._support.estimator import computes
from fastml._support.validation import FLOATS, validate


class LinearClassifier:
    """Gives `decision_function` and `predict`. It comes before `KernelEstimator` among the bases.

    `coef_` may be sparsified. As in scikit-learn, the scores are float32 only if X and the model
    both are.
    """

    classes_: np.ndarray
    coef_: Any
    intercept_: Any

    @computes
    def decision_function(self, X: Any) -> np.ndarray:
        """Return each row's score for each class; with two classes, for the second alone."""
        if "coef_" not in vars(self):
            check_is_fitted(self)
        if sparse.issparse(self.coef_):
            X = validate(self, X, reset=False, dtype=FLOATS, accept_sparse="csr")
            products = X @ self.coef_.T
            products = products.toarray() if sparse.issparse(X) else products
            if not np.isfinite(products).all():
                refuse_values(X)
            scores = products + self.intercept_
        elif sparse.issparse(X):
            scores = self._score_sparse(query_rows(self, X, accept_sparse="csr"))
        else:
            scores = self._score_dense(query_rows(self, X, dtype=FLOATS))
        return scores.ravel() if scores.shape[1:] == (1,) else scores

    @computes
    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the highest score. A tie goes to the first."""
        scores = self.decision_function(X)
        winners = (scores > 0).view(np.uint8) if scores.ndim == 1 else scores.argmax(axis=1)
        return np.take(self.classes_, winners, axis=0)

    def _score_sparse(self, X: Any) -> np.ndarray:
        coef = np.atleast_2d(self.coef_)
        scores = score_entries(X, checked_entries(X), coef, self.intercept_)
        return scores.astype(float_type(X, coef), copy=False)

    def _score_dense(self, X: np.ndarray) -> np.ndarray:
        """NaN and infinity in X spread into the scores, so X is read only once."""
        coef = np.atleast_2d(self.coef_)
        X = X.astype(float_type(X, coef), copy=False)
        with np.errstate(all="ignore"):
            scores = X @ coef.T
            # Some BLAS libraries skip a column whose weight is zero.
            is_sound = coef[0].all() or np.isfinite(X @ np.ones(X.shape[1], X.dtype)).all()
        overflows = not np.isfinite(scores).all()
        if overflows or not is_sound:
            assert_all_finite(X, input_name="X", estimator_name=type(self).__name__)
        if overflows:
            refuse_values(X)
        scores += self.intercept_
        return scores
