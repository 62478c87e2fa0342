"""The eigenpairs of X'X or XX', and which of them to trust.

An eigenvalue of such a matrix is only known to a rounding error of the largest.
"""

import contextlib
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from fastml._support.lapack import LONG_ROWS, all_eigenpairs, largest_eigenpairs
from fastml._support.threads import one_blas_thread
from fastml.decomposition._pca.count import Wanted

DOUBLE = np.dtype(np.float64)
# An eigenvalue is trusted down to this share of what was rounded: to nine digits, or to four.
TRUSTED_SHARE = {DOUBLE: 1e-7, np.dtype(np.float32): 3e-4}
# Below this share of the largest eigenvalue, not even X itself can tell more.
ROUNDING_OF_SQUARES = np.finfo(float).eps ** 2
# For these orders, LAPACK's threads gain less than they cost the pool by spinning afterwards.
ORDERS_FOR_ONE_THREAD = range(17, 1001)


class Axes(NamedTuple):
    mean: np.ndarray  # (d,)
    directions: np.ndarray  # (k, d), orthonormal
    squares: np.ndarray  # (k,): the sum of squares along each direction, the largest first
    rest: float  # the sum of squares along all other directions

    @classmethod
    def from_singular_values(
        cls, mean: np.ndarray, directions: np.ndarray, values: np.ndarray, total: float
    ) -> Self:
        """`total` is the sum of squares along all directions."""
        squares = np.square(values, dtype=np.float64)
        return cls(mean, directions, squares, max(total - squares.sum(), 0.0))


def eigenpairs(matrix: np.ndarray, wanted: Wanted) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues, largest first, and eigenvectors as rows: all, or the few wanted."""
    order = len(matrix)
    is_few = isinstance(wanted, int) and 0 < wanted < order / 8
    count = int(wanted) if is_few else order
    with one_blas_thread() if order in ORDERS_FOR_ONE_THREAD else contextlib.nullcontext():
        values, vectors = _rising_eigenpairs(matrix, count)
        if len(values) < count:  # LAPACK may miss some of many equal eigenvalues
            values, vectors = _rising_eigenpairs(matrix, order)
    return np.maximum(values[::-1], 0), vectors[::-1]


def _rising_eigenpairs(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Find the largest. The libraries' calls start sooner, but Ctrl-C cannot stop them."""
    order = len(matrix)
    if order > LONG_ROWS:
        copy = matrix.copy()
        return largest_eigenpairs(copy, count) if count < order else all_eigenpairs(copy)
    if count < order:
        leading = order - count, order - 1
        values, vectors = linalg.eigh(matrix.T, subset_by_index=leading, check_finite=False)
    else:
        values, vectors = np.linalg.eigh(matrix)
    return values, vectors.T


def remainder(matrix: np.ndarray, squares: np.ndarray, count: int) -> float:
    """Return the sum of the eigenvalues after the first `count`."""
    if len(squares) == len(matrix):
        return float(squares[count:].sum())
    return float(np.trace(matrix) - squares[:count].sum())


def is_trusted(
    matrix: np.ndarray,
    squares: np.ndarray,
    vectors: np.ndarray,
    dtype: np.dtype,
    rank: int | None = None,
) -> bool:
    """Judge the leading eigenvalues of a matrix of products in `dtype`, and the sum of the others.

    The products of a column are rounded in proportion to its own size, and LAPACK rounds in
    proportion to the largest eigenvalue.
    """
    sizes = np.diagonal(matrix)
    rounded = np.square(vectors) @ sizes
    if len(squares) < (len(matrix) if rank is None else rank):
        squares = np.append(squares, sizes.sum() - squares.sum())
        rounded = np.append(rounded, sizes.sum() - rounded.sum())
    least = np.maximum(TRUSTED_SHARE[dtype] * rounded, TRUSTED_SHARE[DOUBLE] * squares[:1])
    return bool((squares > least).all())


def count_trusted(squares: np.ndarray) -> int:
    """Count the falling eigenvalues that the rounding of the first leaves intact."""
    return int(np.count_nonzero(squares > TRUSTED_SHARE[DOUBLE] * squares[0]))
