"""The Gaussian that fits some rows: its mean, covariance and precision, and distances from it."""

import contextlib

import numpy as np
from scipy import linalg
from sklearn.utils import assert_all_finite

from fastml._kernels.covariance.distances import quadratic_forms
from fastml._kernels.spatial.tiles import empty_tiles
from fastml._support.memory import require_memory
from fastml._support.moments import mean_and_scatter
from fastml._support.threads import one_blas_thread, run_blocks

SMALLEST_VARIANCE = 1e-280
# A feature depends on the others if they leave less than d times this share of its variance.
ROUNDING = 2.0**-48
PRODUCTS_PER_TASK = 2**22


def require_room(n_features: int) -> None:
    job = f"The covariance of {n_features:,} features, with its inverse,"
    require_memory(6 * 8 * n_features**2, job, "Use fewer features.")


def mean_and_covariance(X: np.ndarray, assume_centered: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the estimates of maximum likelihood, in float64."""
    require_room(X.shape[1])
    mean, covariance = mean_and_scatter(X, not assume_centered, np.float64)
    covariance /= len(X)
    tiny = np.flatnonzero(covariance.diagonal() < SMALLEST_VARIANCE)
    if len(tiny) and len(lost := tiny[(X[:, tiny] != mean[tiny]).any(axis=0)]):
        raise ValueError(
            f"The values in column {lost[0]} of X differ so little that their variance "
            "underflows. Rescale X."
        )
    return mean, covariance


def rank_of(covariance: np.ndarray) -> int:
    return _pivoted_cholesky(covariance)[0].shape[1]


def log_determinant(matrix: np.ndarray) -> float:
    """Return minus infinity for a covariance or precision matrix that is singular to rounding."""
    root, _ = _pivoted_cholesky(matrix)
    return 2 * float(np.log(root.diagonal()).sum()) if root.shape == matrix.shape else -np.inf


def pseudo_inverse(covariance: np.ndarray) -> np.ndarray:
    """Return the Moore-Penrose inverse. The units of the features do not decide its rank."""
    root, features = _pivoted_cholesky(covariance)
    precision = np.zeros_like(covariance)
    if not len(features):
        return precision
    with _blas_threads(len(features)):
        if root.shape[1] == len(features):
            whitening = linalg.lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
            lower = linalg.lapack.dlauum(whitening, lower=True, overwrite_c=True)[0]
        else:
            # QR keeps the digits of small rows if the large ones come first, and it pivots.
            order = np.argsort(-covariance.diagonal()[features], kind="stable")
            basis, triangle, _ = linalg.qr(root[order], mode="economic", pivoting=True)
            whitening, features = linalg.solve_triangular(triangle, basis.T), features[order]
            lower = linalg.blas.dsyrk(1.0, whitening, trans=True, lower=True)
    precision[np.ix_(features, features)] = lower + np.tril(lower, -1).T
    return precision


def draw_rows(
    location: np.ndarray, covariance: np.ndarray, n_rows: int, random: np.random.RandomState
) -> np.ndarray:
    """Sample the Gaussian. If it is singular, the rows lie on its hyperplane."""
    job = f"A sample of {n_rows:,} rows"
    require_memory(16.0 * n_rows * len(location), job, "Draw fewer at a time.")
    root, features = _pivoted_cholesky(covariance)
    mixing = np.zeros((root.shape[1], len(location)))
    mixing[:, features] = root.T
    rows = random.standard_normal((n_rows, len(mixing))) @ mixing
    rows += location
    return rows


def _pivoted_cholesky(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return L (k, rank) and an order of the k features that vary, whose covariance is L L'."""
    features = np.flatnonzero(covariance.diagonal() > 0)
    if not len(features):
        return np.empty((0, 0)), features
    spreads = np.sqrt(covariance.diagonal()[features])
    correlation = covariance[np.ix_(features, features)] / spreads
    correlation /= spreads[:, None]
    np.fill_diagonal(correlation, 1)
    with _blas_threads(len(features)):
        root, pivots, rank, _ = linalg.lapack.dpstrf(
            correlation.T, tol=ROUNDING * len(features), lower=True, overwrite_a=True
        )
    root = np.triu(root.T[:rank]).T  # in LAPACK's order
    root *= spreads[pivots - 1, None]
    return root, features[pivots - 1]


def _blas_threads(n_features: int) -> contextlib.AbstractContextManager[None]:
    """Woken BLAS threads spin for long after, which costs more than a small matrix gains."""
    return one_blas_thread() if n_features <= 1024 else contextlib.nullcontext()


def squared_distances(X: np.ndarray, location: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Return each row's squared Mahalanobis distance. NaN and infinity in X raise an error."""
    n_rows, n_features = X.shape
    location, precision = (
        np.require(part, np.float64, ["C", "A"]) for part in (location, precision)
    )
    if location.shape != (n_features,) or precision.shape != (n_features, n_features):
        raise ValueError(f"X has {n_features} features, unlike the model's location or precision.")
    distances = np.empty(n_rows)

    def measure(start: int, stop: int) -> None:
        rows, tile = (
            np.require(X[start:stop], np.float64, ["C", "A"]),
            empty_tiles(1, n_features, float),
        )
        quadratic_forms(rows, location, precision, tile[0], distances[start:stop])

    run_blocks(measure, n_rows, 64 * (1 + PRODUCTS_PER_TASK // 64 // (n_features + 8) ** 2))
    if not (is_finite := np.isfinite(distances)).all():
        assert_all_finite(X, input_name="X")
        distances[~is_finite] = np.inf  # they overflowed
    return np.maximum(distances, 0, out=distances)
