"""Standard units, in which a column's size cannot pass for collinearity."""

import numpy as np


def spreads_of(variances: np.ndarray) -> np.ndarray:
    """Return what standardises each column: a constant one stays as it is."""
    return np.sqrt(np.where(variances > 0, variances, 1))


def correlations_of(covariance: np.ndarray) -> np.ndarray:
    spreads = spreads_of(np.diagonal(covariance))
    return covariance / spreads / spreads[:, None]
