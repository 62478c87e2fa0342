"""A few principal axes of a large array, from a random sketch."""

import numpy as np

from fastml._support.moments import mean_and_scatter
from fastml._support.threads import one_blas_thread
from fastml.decomposition._pca.centre import centred_copy
from fastml.decomposition._pca.exact import exact_axes
from fastml.decomposition._pca.spectrum import DOUBLE, TRUSTED_SHARE, Axes
from fastml.decomposition._products import multiply
from fastml.decomposition._randomized import Sketch, factorise, orthonormal, sketched_svd


def sketched_axes(X: np.ndarray, count: int, sketch: Sketch) -> Axes:
    """Return the axes that scikit-learn's randomized solver finds from the same sketch."""
    if sketch.is_complete:
        return exact_axes(X, count)
    if _is_scatter_quicker(X.shape, sketch) and (axes := _sketch_scatter(X, count, sketch)):
        return axes
    centred, mean, total = centred_copy(X, X.dtype)
    with one_blas_thread():
        _, values, right = sketched_svd(centred, centred.T, sketch)
    return Axes.from_singular_values(mean, right.T[:count], values[:count], total)


def _is_scatter_quicker(shape: tuple[int, ...], sketch: Sketch) -> bool:
    """Compare multiply-adds. A narrow product runs at about two thirds of BLAS's full speed."""
    short, long = sorted(shape)
    per_value = 1.5 * (sketch.rounds + 1) * sketch.directions.shape[1]
    return short * (long / 2 + per_value) < 2 * long * per_value


def _sketch_scatter(X: np.ndarray, count: int, sketch: Sketch) -> Axes | None:
    """Run the rounds on A'A, where A is the centred X or X', whichever is tall.

    The basis of the sketch's image is A times `weights`, and is never formed. Return None if the
    squared condition number is too large for that.
    """
    if is_tall := X.shape[0] >= X.shape[1]:
        mean, scatter = mean_and_scatter(X)
    else:
        centred, mean, _ = centred_copy(X, X.dtype)
        scatter = mean_and_scatter(centred.T, centre=False).scatter
    if not (total := np.trace(scatter)):
        return None
    scatter /= total
    with one_blas_thread():
        basis = orthonormal(sketch.directions.astype(DOUBLE))
        for _ in range(sketch.rounds):
            basis = orthonormal(multiply(scatter, basis))
        image = multiply(scatter, basis)
        squares, rotation = factorise(np.linalg.eigh, basis.T @ image)
        if squares[0] <= TRUSTED_SHARE[X.dtype] * squares[-1]:
            return None
        weights = rotation / np.sqrt(squares)
        right, values, turn = factorise(np.linalg.svd, image @ weights, full_matrices=False)
        if not is_tall:
            weights = basis @ weights @ turn[:count].T / np.sqrt(total)
            right = multiply(centred.T, weights.astype(centred.dtype))
    return Axes.from_singular_values(mean, right.T[:count], values[:count] * np.sqrt(total), total)
