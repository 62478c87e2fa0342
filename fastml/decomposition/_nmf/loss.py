"""What NMF minimises: a beta-divergence between X and W H, and penalties on the factors."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastml._kernels.decomposition.multiplicative import FLOOR
from fastml._support.moments import dense
from fastml.decomposition._products import (
    ALL,
    compressed,
    gram,
    multiply,
    over_strips,
    product_at_nonzeros,
)

# Below this share of nonzeros, visiting only those beats BLAS.
SPARSE_ENOUGH = 0.25
FEWEST_VALUES_TO_COMPRESS = 2**16


class Penalty(NamedTuple):
    """l1 times the sum of a factor, plus l2 times half the sum of its squares."""

    l1: float
    l2: float


def quickest_form(X: Any, beta: float) -> Any:
    """Return X as compressed rows if it is sparse, or if this loss can skip its many zeros."""
    if sparse.issparse(X):
        return compressed(X)
    may_skip = beta in (1, 2) and X.size >= FEWEST_VALUES_TO_COMPRESS
    if may_skip and np.count_nonzero(X != 0) < SPARSE_ENOUGH * X.size:
        return compressed(X)
    return X


def reconstruction_error(losses: Any) -> Any:
    """Return the root of twice the divergence: for beta = 2, the Frobenius norm."""
    return np.sqrt(2 * np.maximum(losses, 0))


def row_losses(X: Any, W: np.ndarray, Ht: np.ndarray, beta: float) -> np.ndarray:
    """Return the divergence (n,) of each row of X from that of W H, in float64."""
    if sparse.issparse(X) and beta == 1:
        terms = _terms_with_data(X.data, product_at_nonzeros(X, W, Ht), beta)
        return _row_sums(X, terms) + W @ Ht.sum(axis=0, dtype=np.float64)
    if not (sparse.issparse(X) and beta == 2):
        return _measure_strips(X, W, Ht, beta)
    squares = row_squares(X)
    others = multiply(W, gram(Ht)) - 2 * multiply(X, Ht)
    losses = (squares + np.einsum("ij,ij->i", W, others, dtype=np.float64)) / 2
    # The expanded square cancels where the fit is nearly exact.
    doubtful = np.flatnonzero(losses < np.sqrt(np.finfo(W.dtype).eps) * squares)
    if len(doubtful):
        losses[doubtful] = _measure_strips(X[doubtful], W[doubtful], Ht, beta)
    return losses


def row_squares(X: Any) -> np.ndarray:
    """Return the sum of the squares in each row, in float64."""
    if sparse.issparse(X):
        return _row_sums(X, np.square(X.data, dtype=np.float64))
    return np.einsum("ij,ij->i", X, X, dtype=np.float64)


def strip_and_model(
    X: Any, W: np.ndarray, Ht: np.ndarray, rows: slice, columns: slice
) -> tuple[np.ndarray, np.ndarray]:
    """Return a dense strip of X, and a new one of W H in the same layout."""
    strip = dense(X[rows] if columns == ALL else X[:, columns])
    return strip, np.matmul(W[rows], Ht[columns].T, out=np.empty_like(strip))


def _measure_strips(X: Any, W: np.ndarray, Ht: np.ndarray, beta: float) -> np.ndarray:
    def measure(rows: slice, columns: slice) -> np.ndarray:
        strip, model = strip_and_model(X, W, Ht, rows, columns)
        if beta == 2:
            model -= strip
            return np.einsum("ij,ij->i", model, model).astype(np.float64)[:, None] / 2
        terms = _terms_with_data(strip, model, beta)
        terms += -1 if beta == 0 else model.astype(np.float64, copy=False) ** beta / beta
        return terms.sum(axis=1, keepdims=True)

    return over_strips(X.shape, 1, np.float64, measure)[:, 0]


def _terms_with_data(values: np.ndarray, model: np.ndarray, beta: float) -> np.ndarray:
    """Return the terms of the divergence that hold a value of X. Tiny values drop out."""
    x, model = (np.maximum(array, FLOOR, dtype=np.float64) for array in (values, model))
    if beta == 1:
        terms = x * (np.log(x / model) - 1)
    elif beta == 0:
        terms = x / model - np.log(x / model)
    else:
        terms = (x**beta / beta - x * model ** (beta - 1)) / (beta - 1)
    terms *= values > FLOOR
    return terms


def _row_sums(X: Any, terms: np.ndarray) -> np.ndarray:
    return with_values(X, terms) @ np.ones(X.shape[1])


def with_values(X: Any, values: np.ndarray) -> Any:
    """Return a sparse matrix that has other values in the places of X."""
    return sparse.csr_array((values, X.indices, X.indptr), shape=X.shape)
