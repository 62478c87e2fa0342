"""X in the layout that the kernel pass reads fastest, whichever one the user holds it in."""

from typing import Any

import numpy as np
from scipy import sparse

from fastml._kernels.svm.rows import Rows, compress, square_rows

# A non-zero value of a compressed row costs about three of a dense one.
MOST_FILLED = 0.3
FEWEST_FEATURES = 24
_SAMPLE_ROWS = 512
_NO_ROWS = Rows(
    np.empty((0, 0)), np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0), np.empty(0)
)


def should_compress(X: Any) -> bool:
    """Tell whether X is mostly zeros. Its values decide, so sparse input gives dense's model."""
    if X.shape[1] < FEWEST_FEATURES:
        return False
    sample = X[:: -(-X.shape[0] // _SAMPLE_ROWS)]
    n_filled = np.count_nonzero(sample.data if sparse.issparse(X) else sample)
    is_far_smaller = sparse.issparse(X) and 2 * X.nnz < MOST_FILLED * X.shape[0] * X.shape[1]
    return bool(is_far_smaller or n_filled < MOST_FILLED * sample.shape[0] * X.shape[1])


def as_rows(X: Any, compressed: bool) -> Rows:
    """Wrap or convert a C-ordered array or a canonical CSR matrix, of float64."""
    if not compressed:
        return Rows(X.toarray() if sparse.issparse(X) else X, *_NO_ROWS[1:])
    if sparse.issparse(X):
        if X.shape[1] >= 2**31:
            raise ValueError(f"X has {X.shape[1]:,} features, and at most 2^31 - 1 are supported.")
        starts, features, values = X.indptr.astype(np.int64), X.indices.astype(np.int32), X.data
    else:
        n_filled = np.count_nonzero(X != 0)
        starts = np.empty(len(X) + 1, np.int64)
        features, values = np.empty(n_filled + 1, np.int32), np.empty(n_filled + 1)
        compress(X, starts, features, values)
        features, values = features[:-1], values[:-1]
    squares = np.empty(X.shape[0])
    square_rows(starts, values, squares)
    return Rows(np.empty((0, X.shape[1])), starts, features, values, squares)


def row_length(rows: Rows) -> float:
    """Return how many values a row stores, on average."""
    return len(rows.values) / len(rows.squares) if len(rows.squares) else rows.dense.shape[1]


def variance(rows: Rows) -> float:
    """Return the variance of all entries of X, zeros included."""
    if not len(rows.starts):
        return float(rows.dense.var())
    size = len(rows.squares) * rows.dense.shape[1]
    mean = rows.values.sum() / size
    return float(rows.squares.sum() / size - mean * mean)  # among so many zeros, little cancels
