"""The solvers of QDA: the principal axes of one class, and its variance along each."""

import contextlib
from typing import NamedTuple

import numpy as np

from fastml._support.lapack import jacobi_svd
from fastml.discriminant_analysis._factors import factorise
from fastml.discriminant_analysis._residuals import Spread
from fastml.discriminant_analysis._roots import EPSILON
from fastml.discriminant_analysis._shrinkage import shrunk_covariance
from fastml.discriminant_analysis._units import correlations_of

# LAPACK's usual routines leave seven digits in a value that is this share of the largest.
FAINT = 1e-9


class Axes(NamedTuple):
    variances: np.ndarray  # (d,), descending
    rotation: np.ndarray  # (d, d): the axes are its columns
    covariance: np.ndarray  # (d, d)

    def has_full_rank(self, tol: float) -> bool:
        """Variances count if they exceed `tol` in the data's units, or in standard ones."""
        if self.variances[-1] > tol:
            return True
        least = factorise(np.linalg.eigvalsh, correlations_of(self.covariance))[0]
        return bool(self.variances[-1] > 0 and least > max(tol, len(self.variances) * EPSILON))


def axes_by_svd(residuals: Spread, reg_param: float) -> Axes:
    """Decompose the residuals, which have at least as many rows as columns."""
    n_rows, n_features = residuals.shape
    root = residuals.root(ridge=reg_param * n_rows) / np.sqrt(n_rows)
    _, sizes, axes = factorise(np.linalg.svd, root, full_matrices=False)
    if sizes[-1] ** 2 + reg_param < (FAINT * sizes[0]) ** 2:
        sizes, axes = factorise(jacobi_svd, root)
    covariance = (1 - reg_param) * factorise(np.matmul, root.T, root)
    covariance[np.diag_indices(n_features)] += reg_param
    return Axes((1 - reg_param) * sizes**2 + reg_param, axes.T, covariance)


def axes_by_eigh(residuals: Spread, shrinkage: float | str | None) -> Axes:
    """Decompose the shrunk covariance."""
    covariance = shrunk_covariance(residuals, shrinkage)
    variances, rotation = factorise(np.linalg.eigh, covariance)
    if variances[0] < FAINT * variances[-1]:
        with contextlib.suppress(np.linalg.LinAlgError):  # singular in any units
            sizes, axes = factorise(jacobi_svd, factorise(np.linalg.cholesky, covariance).T)
            return Axes(sizes**2, axes.T, covariance)
    return Axes(variances[::-1].copy(), rotation[:, ::-1].copy(), covariance)


def precision_factor(variances: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """Return the upper triangular U for which U U' is the inverse of the covariance."""
    whitening = rotation / np.sqrt(variances, dtype=np.float64)
    return factorise(np.linalg.qr, whitening[::-1].T, mode="r").T[::-1, ::-1]
