"""The solvers of LDA: from the classes' means and residuals to a linear score for each class.

With a covariance C that the classes share, class k scores x' C^-1 m - m' C^-1 m / 2 for its mean m,
plus its log-prior. (Hastie, Tibshirani and Friedman, The Elements of Statistical Learning, 2009,
section 4.3.)
"""

from collections.abc import Callable

import numpy as np
import scipy.linalg

from fastml._support.lapack import relative_eigenpairs
from fastml.discriminant_analysis._classes import Classes
from fastml.discriminant_analysis._factors import factorise, right_svd
from fastml.discriminant_analysis._roots import EPSILON
from fastml.discriminant_analysis._shrinkage import shrunk_covariance
from fastml.discriminant_analysis._units import correlations_of, spreads_of

# Returns rows @ C^-1.
Solve = Callable[[np.ndarray], np.ndarray]


def shared_covariance(
    classes: Classes, priors: np.ndarray, shrinkage: float | str | None
) -> np.ndarray:
    """Return the mean of the classes' shrunk covariances, weighted by their priors."""
    if not isinstance(shrinkage, str):  # one share for all, so their mean can be shrunk instead
        scales = np.sqrt(priors * classes.shape[0] / classes.moments.weights)
        are_even = np.allclose(scales, 1, rtol=4 * EPSILON, atol=0)
        return shrunk_covariance(classes.within(None if are_even else scales), shrinkage)
    pairs = zip(priors, classes.each(), strict=True)
    terms = (prior * shrunk_covariance(residuals, shrinkage) for prior, residuals in pairs)
    return sum(terms, start=next(terms))


def directions_by_svd(
    classes: Classes, priors: np.ndarray, tol: float
) -> tuple[np.ndarray, np.ndarray]:
    """Whiten the residuals, and find the axes along which the means then spread.

    Return those directions as columns, and the variance of the means along each axis.
    """
    moments, n_rows = classes.moments, classes.shape[0]
    lengths = spreads_of(moments.squares.sum(axis=0) / n_rows)
    root = classes.within().root(negligible=tol**2)
    root /= lengths * np.sqrt(n_rows)
    sizes, axes = factorise(right_svd, root)
    if not (rank := np.count_nonzero(sizes > tol)):
        raise ValueError(
            "No feature varies within a class, so the classes have no covariance to share. "
            "Check X for repeated rows, or lower tol."
        )
    whitening = axes[:rank].T
    whitening /= lengths[:, None]
    whitening /= sizes[:rank]
    means = (moments.means - priors @ moments.means) * np.sqrt(priors)[:, None]
    _, sizes, axes = factorise(np.linalg.svd, means @ whitening, full_matrices=False)
    return whitening @ axes[sizes > tol * sizes[0]].T, sizes**2


def directions_by_eigh(within: np.ndarray, total: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the directions by their ratios of variance between and within classes, and those.

    `total`, the covariance of all rows, is overwritten.
    """
    spreads = spreads_of(np.diagonal(within))
    between = np.ascontiguousarray(np.subtract(total, within, out=total))
    between /= spreads
    between /= spreads[:, None]
    try:
        correlations = np.ascontiguousarray(correlations_of(within))
        ratios, axes = factorise(relative_eigenpairs, between, correlations)
    except np.linalg.LinAlgError as error:
        raise np.linalg.LinAlgError(
            "The covariance within the classes is not positive definite: some features are "
            "constant or collinear. Set `shrinkage`, or use solver='svd'."
        ) from error
    return (axes[::-1] / spreads).T, ratios[::-1]


def solve_by_least_squares(covariance: np.ndarray) -> Solve:
    """Solve in standard units if that has one solution, and else take the shortest."""
    spreads, correlations = spreads_of(np.diagonal(covariance)), correlations_of(covariance)
    varying, cutoff = np.diagonal(covariance) > 0, len(covariance) * EPSILON
    np.fill_diagonal(correlations, 1)
    try:
        factor = factorise(np.linalg.cholesky, correlations).T
        conditioning = scipy.linalg.lapack.dpocon(factor, abs(correlations).sum(0).max())[0]
    except np.linalg.LinAlgError:
        conditioning = 0
    if conditioning < cutoff:
        inverse = factorise(np.linalg.pinv, covariance, cutoff, hermitian=True)
        return lambda rows: rows @ inverse
    scales = varying / spreads
    return lambda rows: scipy.linalg.cho_solve((factor, False), (rows * scales).T).T * scales
