"""Covariances, shrunk towards a multiple of the identity."""

import numpy as np

from fastml.discriminant_analysis._residuals import Spread
from fastml.discriminant_analysis._units import spreads_of


def shrunk_covariance(residuals: Spread, shrinkage: float | str | None) -> np.ndarray:
    """Return the covariance. "auto" shrinks that of the standardised columns, as far as is best."""
    covariance = residuals.scatter() / residuals.shape[0]
    if not isinstance(shrinkage, str):
        return _shrink(covariance, shrinkage) if shrinkage else covariance
    spreads = spreads_of(np.diagonal(covariance))
    units = np.outer(spreads, spreads)
    correlations = covariance / units
    return _shrink(correlations, _ledoit_wolf(residuals, spreads, correlations)) * units


def _shrink(covariance: np.ndarray, share: float) -> np.ndarray:
    target = np.diagonal(covariance).mean()
    covariance *= 1 - share
    covariance[np.diag_indices_from(covariance)] += share * target
    return covariance


def _ledoit_wolf(residuals: Spread, spreads: np.ndarray, correlations: np.ndarray) -> float:
    """Return the share of the distance to the target that is only the noise of sampling.

    The noise is how far the rows' own z z' lie from their mean, and |z z'| is just |z|^2. (Ledoit
    and Wolf, A Well-Conditioned Estimator for Large-Dimensional Covariance Matrices, 2004.)
    """
    n_rows, n_features = residuals.shape
    total = residuals.fourth_powers(spreads)
    size = np.einsum("ij,ij->", correlations, correlations)
    noise = (total / n_rows - size) / n_rows
    distance = size - np.trace(correlations) ** 2 / n_features
    return min(max(noise, 0) / distance, 1) if distance > 0 else 0
