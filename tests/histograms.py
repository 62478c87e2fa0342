"""Data for the tests of histogram boosting."""

import numpy as np


def mixed_rows(n_rows, seed=0, missing=0.05):
    """Columns 0 to 2 are continuous, 3 holds twelve codes, 4 to 7 are flags and 8 is constant."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 9))
    X[:, 3], X[:, 4:8], X[:, 8] = rng.integers(0, 12, n_rows), rng.random((n_rows, 4)) < 0.3, 7
    y = X[:, 0] - X[:, 1] + X[:, 2] * X[:, 5] + np.sin(5 * X[:, 3]) + X[:, 4]
    X[:, [0, 3, 5]] = np.where(rng.random((n_rows, 3)) < missing, np.nan, X[:, [0, 3, 5]])
    return X, y + 0.3 * rng.normal(size=n_rows)
