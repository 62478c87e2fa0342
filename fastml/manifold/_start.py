"""Where the points of a map begin: in a speck, so that no first force is strong."""

import warnings
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import aslinearoperator

from fastml._support.threads import one_blas_thread

START_SPREAD = 1e-4
# Beyond this many features, multiplying by the data a few times beats forming their covariance.
WIDEST_COVARIANCE = 512
SPARE_DIRECTIONS, POWER_ITERATIONS = 10, 7


def random_start(shape: tuple[int, int], random_state: np.random.RandomState) -> np.ndarray:
    return START_SPREAD * random_state.standard_normal(shape).astype(np.float32)


def pca_start(X: Any, n_components: int, random_state: np.random.RandomState) -> np.ndarray:
    """Return the rows' leading principal components, scaled to a speck."""
    X = _filled(X)
    if _is_constant(X):
        warnings.warn(
            "X is constant up to rounding, so PCA initialization is not meaningful. "
            "The map starts at random instead.",
            RuntimeWarning,
            stacklevel=2,
        )
        return random_start((X.shape[0], n_components), random_state)
    with one_blas_thread():  # the descent amplifies the last bit of its start
        scores = _principal_components(_centred(X), n_components, random_state)
    spreads = scores.std(axis=0)
    start = (scores * (START_SPREAD / spreads[0])).astype(np.float32)
    # The map could never spread along an axis on which all points agree.
    flat = spreads < 1e-7 * spreads[0]
    start[:, flat] = 1e-7 * random_start((len(start), flat.sum()), random_state)
    return start


def reinflated(embedding: np.ndarray) -> np.ndarray:
    """Scale a map back up to a speck if exaggeration has crushed it.

    That happens to data without clusters, and the tiny gradient would pass for convergence.
    """
    centred = embedding - embedding.mean(axis=0, dtype=np.float64)
    spread = centred.std(axis=0).max()
    if not 0 < spread < START_SPREAD / 100:
        return embedding
    return (centred * (START_SPREAD / spread)).astype(np.float32)


def _filled(X: Any) -> Any:
    """Replace each NaN by the mean of its column, so that it adds nothing to any component."""
    if sparse.issparse(X) or not np.isnan(X.min()):
        return X
    is_known = ~np.isnan(X)
    means = X.sum(axis=0, dtype=np.float64, where=is_known) / is_known.sum(axis=0).clip(min=1)
    return np.where(is_known, X, means)


def _is_constant(X: Any) -> bool:
    """Judge each column by its own magnitude, so that data in small units is not mistaken."""
    ends = X.min(axis=0), X.max(axis=0)
    low, high = (end.toarray() if sparse.issparse(end) else end for end in ends)
    return np.allclose(low.astype(np.float64), high, rtol=1e-12, atol=0)


def _centred(X: Any) -> Any:
    """Return X less its mean, in float64 and in a unit whose squares cannot overflow."""
    if sparse.issparse(X) and X.shape[1] > WIDEST_COVARIANCE:
        X = X.astype(np.float64)
        X.data /= abs(X.data).max()
        ones, mean = np.ones((X.shape[0], 1)), np.reshape(np.asarray(X.mean(axis=0)), (1, -1))
        return aslinearoperator(X) - aslinearoperator(ones) @ aslinearoperator(mean)
    X = X.astype(np.float64).toarray() if sparse.issparse(X) else X.astype(np.float64)
    X -= X[0].copy()  # exact for a constant column, where a mean is not
    X /= max(X.max(), -X.min())
    X -= X.mean(axis=0)
    return X


def _principal_components(X: Any, count: int, random_state: np.random.RandomState) -> np.ndarray:
    n_features = X.shape[1]
    if n_features <= WIDEST_COVARIANCE:
        directions = _leading_eigenvectors(X.T @ X, count)
    else:
        # Subspace iteration (Halko, Martinsson and Tropp, Finding Structure with Randomness, 2011).
        basis = random_state.standard_normal((n_features, count + SPARE_DIRECTIONS))
        for _ in range(POWER_ITERATIONS):
            basis = linalg.qr(X.T @ (X @ basis), mode="economic")[0]
        projected = X @ basis
        directions = basis @ _leading_eigenvectors(projected.T @ projected, count)
    largest_loadings = directions[abs(directions).argmax(axis=0), np.arange(count)]
    return X @ (directions * np.sign(largest_loadings))


def _leading_eigenvectors(matrix: np.ndarray, count: int) -> np.ndarray:
    return linalg.eigh(matrix, driver="evd")[1][:, ::-1][:, :count]
