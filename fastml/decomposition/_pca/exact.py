"""Principal axes from the eigenvectors of X'X or XX', whichever is smaller.

That is many times quicker than an SVD of X, but squares its condition number. So the result is
checked, and what is in doubt is measured again from X.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastml._support.memory import require_memory
from fastml._support.moments import Moments, dense
from fastml._support.sums import sum_tasks
from fastml._support.threads import one_blas_thread
from fastml.decomposition._pca.centre import moments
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
from fastml.decomposition._pca.wide import wide_axes
from fastml.decomposition._products import strip_lines

# With fewer multiply-adds, products in float32 save no time worth their rounding.
FEWEST_SINGLE_STEPS = 2**23


class Passes(NamedTuple):
    """All that `tall_axes` asks of the rows."""

    shape: tuple[int, int]
    moments: Callable[[np.dtype], Moments]  # with products in this dtype
    sums_along: Callable[[np.ndarray, np.ndarray], np.ndarray]  # like the function of that name


def exact_axes(X: Any, wanted: Wanted) -> Axes:
    """Return the leading axes of an array, or of compressed rows."""
    is_wide = X.shape[0] < X.shape[1] and not sparse.issparse(X)
    order = X.shape[0 if is_wide else 1]
    advice = 'Ask for few components, with svd_solver="arpack".'
    require_memory(5 * 8 * order**2, f"An exact PCA of {X.shape[0]:,} x {X.shape[1]:,}", advice)
    if is_wide:
        return wide_axes(X, wanted)
    is_cheap = sparse.issparse(X) or X.size * order < FEWEST_SINGLE_STEPS
    passes = Passes(X.shape, functools.partial(moments, X), functools.partial(sums_along, X))
    return tall_axes(passes, wanted, DOUBLE if is_cheap else X.dtype)


def tall_axes(passes: Passes, wanted: Wanted, dtype: np.dtype) -> Axes:
    n_rows, n_features = passes.shape
    mean, scatter = passes.moments(dtype)
    varies = np.diagonal(scatter) > 0
    columns = np.flatnonzero(varies)
    if len(columns) < n_features:
        scatter = scatter[np.ix_(columns, columns)]
    squares, vectors = eigenpairs(scatter, wanted)
    needed = len(squares) if wanted == "mle" else choose_count(wanted, squares, n_rows)
    if not is_trusted(scatter, squares[:needed], vectors[:needed], dtype):
        if dtype != DOUBLE:
            return tall_axes(passes, wanted, DOUBLE)
        if len(squares) < len(scatter):
            squares, vectors = eigenpairs(scatter, len(scatter))
        squares, vectors = _measure_small_axes(passes, mean, columns, squares, vectors)

    all_squares = np.concatenate([squares, np.zeros(n_features - len(squares))])
    count = choose_count(wanted, all_squares, n_rows)
    directions = np.zeros((count, n_features))
    directions[: len(vectors), columns] = vectors[:count]
    # Each constant column is an axis of its own, with no variance.
    last = np.arange(len(columns), count)
    directions[last, np.flatnonzero(~varies)[: len(last)]] = 1
    return Axes(mean, directions, all_squares[:count], remainder(scatter, squares, count))


def _measure_small_axes(
    passes: Passes, mean: np.ndarray, columns: np.ndarray, squares: np.ndarray, vectors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find the axes of little variance anew, from the rows' coordinates along them.

    Together they span the right space. Within it the large eigenvalues are gone, and their
    rounding with them. So each pass resolves another seven orders of magnitude.
    """
    vectors, first = vectors.copy(), 0
    while squares[first] > ROUNDING_OF_SQUARES * squares[0]:
        first += count_trusted(squares[first:])
        if first == len(squares):
            break
        small = np.zeros((passes.shape[1], len(squares) - first))
        small[columns] = vectors[first:].T
        sums = passes.sums_along(mean, small)
        scatter = sums[:-1] - np.outer(sums[-1], sums[-1]) / passes.shape[0]  # `mean` was rounded
        squares[first:], rotation = eigenpairs(scatter, len(squares))
        vectors[first:] = rotation @ vectors[first:]
    order = np.argsort(-squares, kind="stable")
    return squares[order], vectors[order]


def sums_along(X: Any, mean: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Return the products (m, m) of the rows' coordinates along `axes` (d, m), above their sums."""
    step = strip_lines(X.shape[1])

    def sum_block(start: int) -> np.ndarray:
        scores = (dense(X[start : start + step]) - mean) @ axes
        return np.vstack([scores.T @ scores, np.ones(len(scores)) @ scores])

    with one_blas_thread():
        return sum_tasks(sum_block, range(0, X.shape[0], step), 8 * axes.shape[1] ** 2)
