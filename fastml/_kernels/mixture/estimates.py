"""The end of the M step: means and covariances from the sums around the centres.

With n = sum r and g = sum r (x - c), the centroid is c + g / n, and the scatter around it is the
scatter around c less g g' / n. That subtraction cancels if c was far off, so the kernels return
the *cancellation*: the largest ratio of the squares that were summed to the variance that is left.

scikit-learn adds `COUNT_FLOOR` to each n, as if a trace of a row lay at the origin. That gives a
component without rows a mean. For all others it only ties the result to where the origin is, so
here it applies to starved components alone. All arrays are float64.
"""

import numpy as np

from fastml._kernels._jit import helper, kernel

COUNT_FLOOR = 10 * 2.0**-52
STARVED_COUNT = 1e-6
# A variance this much smaller than the squares that it was taken from is rounding noise.
NOISE = 2.0**-46


@kernel
def locate(
    shares: np.ndarray,
    gaps: np.ndarray,
    centres: np.ndarray,
    counts: np.ndarray,
    centroids: np.ndarray,
    means: np.ndarray,
) -> None:
    """From n (k,), g and c (k, d), write the floored counts, and the means without and with it."""
    for k in range(len(shares)):
        counts[k] = shares[k] + COUNT_FLOOR if shares[k] < STARVED_COUNT else shares[k]
        for j in range(centres.shape[1]):
            centroids[k, j] = centres[k, j] + _shift(gaps[k, j], shares[k])
            means[k, j] = centroids[k, j] * (shares[k] / counts[k])


@kernel
def finish_variances(
    sums: np.ndarray,
    shares: np.ndarray,
    counts: np.ndarray,
    centroids: np.ndarray,
    reg_covar: float,
    variances: np.ndarray,
) -> float:
    """Write `variances` (k, d), from the `sums` of `add_variances`."""
    cancellation = 0.0
    for k in range(len(shares)):
        kept = shares[k] / counts[k]
        for j in range(variances.shape[1]):
            squares, gap = sums[k, 0, j] / counts[k], sums[k, 1, j]
            variance = squares - gap * _shift(gap, shares[k]) / counts[k]
            if kept < 1:
                variance += kept * (1 - kept) * centroids[k, j] ** 2
            variance = _regularised(variance, squares, reg_covar)
            cancellation = _worse(cancellation, squares, variance)
            if variance == 0 and counts[k] < 2:  # the floor is all that lets a lone row be fitted
                variance = COUNT_FLOOR * centroids[k, j] ** 2 / counts[k]
            variances[k, j] = variance
    return cancellation


@kernel
def finish_covariances(
    sums: np.ndarray,
    shares: np.ndarray,
    counts: np.ndarray,
    centroids: np.ndarray,
    reg_covar: float,
    covariances: np.ndarray,
) -> float:
    """Write `covariances` (k, d, d), from the `sums` of `add_scatter`."""
    cancellation, d = 0.0, covariances.shape[1]
    for k in range(len(shares)):
        kept, gaps, covariance = shares[k] / counts[k], sums[k, d], covariances[k]
        for i in range(d):
            shift, pull = _shift(gaps[i], shares[k]), kept * (1 - kept) ** 2 * centroids[k, i]
            for j in range(i + 1):
                centred = (sums[k, i, j] - shift * gaps[j]) / counts[k]
                covariance[i, j] = covariance[j, i] = centred + pull * centroids[k, j]
            squares = sums[k, i, i] / counts[k]
            covariance[i, i] = _regularised(covariance[i, i], squares, reg_covar)
            cancellation = _worse(cancellation, squares, covariance[i, i])
    return cancellation


@kernel
def finish_tied(
    scatter: np.ndarray, n_rows: float, reg_covar: float, covariance: np.ndarray
) -> float:
    """`covariance` (d, d) holds what to take from the lower triangle of `scatter`: replace it."""
    cancellation = 0.0
    for i in range(len(covariance)):
        for j in range(i + 1):
            covariance[i, j] = covariance[j, i] = (scatter[i, j] - covariance[i, j]) / n_rows
        squares = scatter[i, i] / n_rows
        covariance[i, i] = _regularised(covariance[i, i], squares, reg_covar)
        cancellation = _worse(cancellation, squares, covariance[i, i])
    return cancellation


@helper
def _shift(gap: float, share: float) -> float:
    return gap / share if share > 0 else 0.0


@helper
def _regularised(variance: float, squares: float, reg_covar: float) -> float:
    return reg_covar if variance < NOISE * squares else variance + reg_covar


@helper
def _worse(cancellation: float, squares: float, variance: float) -> float:
    return squares / variance if squares > cancellation * variance else cancellation
