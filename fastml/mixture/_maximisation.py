"""The M step: weights, means and covariances from sums taken around nearby centres."""

from typing import NamedTuple

import numpy as np

from fastml.mixture._moments import Moments

# scikit-learn adds this to every count. It draws a component without rows to the origin.
COUNT_FLOOR = 10 * np.finfo(np.float64).eps
# Above this count the floor is left out: all it does there is to tie the result to the origin.
STARVED_COUNT = 1e-6
# A variance this much smaller than the squares that it was taken from is rounding noise.
NOISE = 2.0**-46


class Estimate(NamedTuple):
    """The parameters that a pass gives, in float64, and what it says about their accuracy."""

    log_likelihood: float
    counts: np.ndarray  # (k,)
    means: np.ndarray  # (k, d)
    covariances: np.ndarray
    centroids: np.ndarray  # (k, d): the means without the floor's pull
    cancellation: float  # the largest ratio of the squares summed to the variance left


class TotalScatter(NamedTuple):
    """The sum of (x - origin)(x - origin)' over all rows."""

    origin: np.ndarray
    matrix: np.ndarray


class _Locations(NamedTuple):
    shares: np.ndarray  # (k, 1): the counts without the floor
    counts: np.ndarray  # (k, 1)
    shifts: np.ndarray  # (k, d): from the centres to the centroids
    centroids: np.ndarray
    means: np.ndarray


def estimate_full(moments: Moments, centres: np.ndarray, reg_covar: float) -> Estimate:
    d = centres.shape[1]
    at = _locate(moments.counts, moments.scatters[:, d, :d], centres)
    covariances = symmetric_scatters(moments, d)
    squares = _diagonals(covariances) / at.counts
    covariances -= np.einsum("ki,kj->kij", *[np.sqrt(at.shares) * at.shifts] * 2)
    for k in np.flatnonzero(at.counts != at.shares):
        pull = at.centroids[k] - at.means[k]
        covariances[k] += at.shares[k] * np.outer(pull, pull)
    covariances /= at.counts[:, :, None]
    return _estimate(
        moments, at, covariances, _regularise(_diagonals(covariances), squares, reg_covar)
    )


def estimate_tied(
    moments: Moments, centres: np.ndarray, reg_covar: float, total: TotalScatter | None
) -> Estimate:
    """Take the scatter between components from `total`, or else use the pooled one of the pass."""
    d = centres.shape[1]
    at = _locate(moments.counts, moments.variances[:, 1, :d], centres)
    if total is None:
        scatter, offsets = symmetric_scatters(moments, d)[0], at.shifts
    else:
        scatter, offsets = total.matrix, (centres - total.origin) + at.shifts
    weighted = np.sqrt(at.shares) * offsets
    n_rows = at.shares.sum()
    covariance = (scatter - weighted.T @ weighted) / n_rows
    cancellation = _regularise(_diagonals(covariance), np.diag(scatter) / n_rows, reg_covar)
    return _estimate(moments, at, covariance, cancellation)


def estimate_diagonal(
    moments: Moments, centres: np.ndarray, reg_covar: float, spherical: bool
) -> Estimate:
    d = centres.shape[1]
    at = _locate(moments.counts, moments.variances[:, 1, :d], centres)
    squares = moments.variances[:, 0, :d] / at.counts
    pulled = (at.centroids - at.means) ** 2 - at.shifts**2
    variances = squares + (at.shares * pulled + (at.counts - at.shares) * at.means**2) / at.counts
    cancellation = _regularise(variances, squares, reg_covar)
    if not variances.all():
        # The floor acts as a trace of a row at the origin, which keeps a single row's variance
        # positive without any regularisation. scikit-learn fits such a component, so we do too.
        trace = np.where(at.counts < 2, COUNT_FLOOR * at.means**2 / at.counts, 0)
        variances = np.where(variances == 0, trace, variances)
    return _estimate(moments, at, variances.mean(axis=1) if spherical else variances, cancellation)


def symmetric_scatters(moments: Moments, n_features: int) -> np.ndarray:
    """Mirror the lower triangles that the kernel summed."""
    lower = moments.scatters[:, :n_features, :n_features]
    return np.where(np.tri(n_features, dtype=bool), lower, lower.mT)


def _locate(shares: np.ndarray, gaps: np.ndarray, centres: np.ndarray) -> _Locations:
    shares = shares[:, None]
    counts = np.where(shares < STARVED_COUNT, shares + COUNT_FLOOR, shares)
    shifts = gaps / np.where(shares > 0, shares, 1)
    centroids = centres + shifts
    return _Locations(shares, counts, shifts, centroids, centroids * (shares / counts))


def _regularise(variances: np.ndarray, squares: np.ndarray, reg_covar: float) -> float:
    """Clear the noise from `variances` and add `reg_covar`, in place. Return the cancellation."""
    variances[variances < NOISE * squares] = 0
    variances += reg_covar
    return float(np.max(squares / variances, where=squares != 0, initial=0))


def _diagonals(matrices: np.ndarray) -> np.ndarray:
    return np.einsum("...ii->...i", matrices)  # a writable view


def _estimate(
    moments: Moments, at: _Locations, covariances: np.ndarray, cancellation: float
) -> Estimate:
    return Estimate(
        moments.log_likelihood, at.counts[:, 0], at.means, covariances, at.centroids, cancellation
    )
