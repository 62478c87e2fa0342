"""The M step: weights, means and covariances from the moments of a pass."""

from typing import NamedTuple

import numpy as np

from fastml._kernels.mixture.estimates import (
    finish_covariances,
    finish_tied,
    finish_variances,
    locate,
)
from fastml.mixture._moments import Moments


class Estimate(NamedTuple):
    """The parameters that a pass gives, in float64, and what it says about their accuracy."""

    log_likelihood: float
    counts: np.ndarray  # (k,)
    means: np.ndarray  # (k, d)
    covariances: np.ndarray
    centroids: np.ndarray  # (k, d): the means, but for starved components
    cancellation: float


class TotalScatter(NamedTuple):
    """The sum of (x - origin)(x - origin)' over all rows."""

    origin: np.ndarray
    matrix: np.ndarray


def maximise(
    kind: str, moments: Moments, centres: np.ndarray, reg_covar: float, total: TotalScatter | None
) -> Estimate:
    """A tied covariance starts from `total`, or if that is None, from the pass's pooled scatter."""
    (k, d), shares = centres.shape, moments.counts
    centres = centres.astype(np.float64, copy=False)
    gaps = (moments.scatters[:, d, :d] if kind == "full" else moments.variances[:, 1, :d]).copy()
    counts, centroids, means = np.empty(k), np.empty((k, d)), np.empty((k, d))
    locate(shares, gaps, centres, counts, centroids, means)
    located = shares, counts, centroids, reg_covar
    if kind == "full":
        covariances = np.empty((k, d, d))
        cancellation = finish_covariances(moments.scatters, *located, covariances)
    elif kind == "tied":
        scatter = moments.scatters[0] if total is None else total.matrix
        if total is not None:
            gaps += shares[:, None] * (centres - total.origin)
        gaps /= np.sqrt(counts)[:, None]
        covariances = gaps.T @ gaps
        cancellation = finish_tied(scatter, float(shares.sum()), reg_covar, covariances)
    else:
        covariances = np.empty((k, d))
        cancellation = finish_variances(moments.variances, *located, covariances)
        if kind == "spherical":
            covariances = covariances.sum(axis=1) / d
    return Estimate(moments.log_likelihood, counts, means, covariances, centroids, cancellation)
