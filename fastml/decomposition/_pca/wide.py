"""The principal axes of an array with more columns than rows, from the eigenvectors of XX'.

Each eigenvector says how to mix the rows into an axis.
"""

import numpy as np

from fastml._support.moments import mean_and_scatter
from fastml._support.threads import one_blas_thread
from fastml.decomposition._pca.centre import centred_copy
from fastml.decomposition._pca.count import Wanted, choose_count
from fastml.decomposition._pca.spectrum import (
    DOUBLE,
    ROUNDING_OF_SQUARES,
    Axes,
    count_trusted,
    eigenpairs,
    is_trusted,
    remainder,
)
from fastml.decomposition._products import multiply


def wide_axes(X: np.ndarray, wanted: Wanted) -> Axes:
    """Return the leading axes. Those without variance point anywhere across the others."""
    centred, mean, _ = centred_copy(X, DOUBLE)
    products, rank = _inner_products(centred), len(X) - 1  # centring takes one dimension away
    squares, vectors = eigenpairs(products, wanted)
    count = choose_count(wanted, squares, len(X))
    spanned = min(count, rank)
    if is_trusted(products, squares[:spanned], vectors[:spanned], DOUBLE, rank):
        rest = remainder(products, squares, count) if count < rank else 0.0
        squares = squares[:spanned]
        directions = _mix(vectors[:spanned] / np.sqrt(squares[:, None]), centred)
    else:
        if len(squares) < len(X):
            squares, vectors = eigenpairs(products, len(X))
        squares, directions = _peel_axes(centred, squares, vectors)
        squares, directions = squares[:rank], directions[:rank]
        count = choose_count(wanted, squares, len(X))
        rest = float(squares[count:].sum())
    if (n_flat := count - len(squares)) > 0:
        squares, directions = np.append(squares, np.zeros(n_flat)), _completed(directions, n_flat)
    return Axes(mean, directions[:count], squares[:count], rest)


def _peel_axes(
    rows: np.ndarray, squares: np.ndarray, vectors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return all axes that stand out from rounding, given all eigenpairs of `rows rows'`.

    The trusted axes are taken out of the rows, and their rounding goes with them. So each pass
    over what remains resolves another seven orders of magnitude.
    """
    found, directions = np.empty(0), np.empty((0, rows.shape[1]))
    least = ROUNDING_OF_SQUARES * squares[0]
    while squares[0] > least:
        rows, count = _mix(vectors, rows), count_trusted(squares)
        found = np.append(found, squares[:count])
        directions = np.vstack([directions, rows[:count] / np.sqrt(squares[:count, None])])
        if count == len(rows):
            break
        rows = _across(rows[count:], directions)
        squares, vectors = eigenpairs(_inner_products(rows), len(rows))
    order = np.argsort(-found, kind="stable")
    return found[order], directions[order]


def _completed(directions: np.ndarray, count: int) -> np.ndarray:
    """Append so many orthonormal rows. Random ones never lie in the span of the others."""
    extra = _across(np.random.default_rng(0).normal(size=(count, directions.shape[1])), directions)
    return np.vstack([directions, _peel_axes(extra, *eigenpairs(extra @ extra.T, count))[1]])


def _across(rows: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Remove the orthonormal `directions` from the rows, and then the rounding of that step."""
    for _ in range(2):
        rows = rows - (rows @ directions.T) @ directions
    return rows


def _inner_products(rows: np.ndarray) -> np.ndarray:
    return mean_and_scatter(rows.T, centre=False).scatter


def _mix(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    with one_blas_thread():
        return multiply(rows.T, np.ascontiguousarray(weights.T)).T
