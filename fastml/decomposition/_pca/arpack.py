"""A few exact principal axes of a large X, by ARPACK.

It needs only the product of a vector with A'A, where A is the centred X or X', whichever is tall.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from fastml._support.memory import require_memory
from fastml._support.threads import one_blas_thread
from fastml.decomposition._pca.centre import centred_copy, centred_sparse
from fastml.decomposition._pca.exact import exact_axes
from fastml.decomposition._pca.spectrum import Axes
from fastml.decomposition._products import gram_multiplier, multiply, transposed
from fastml.decomposition._randomized import factorise, orthonormal

# ARPACK takes about as long per stored value as LAPACK does for so many of its order^3 steps.
LAPACK_STEPS_PER_VALUE = 2000
SMALL_ORDER, LARGE_ORDER = 100, 1000


def arpack_axes(X: Any, count: int, tol: float, start: np.ndarray) -> Axes:
    """Return exact axes. ARPACK finds them from `start`, unless a full solver is quicker."""
    (n_rows, n_features), is_sparse = X.shape, sparse.issparse(X)
    order = n_features if is_sparse else min(X.shape)
    affordable = min((LAPACK_STEPS_PER_VALUE * X.size) ** (1 / 3), LARGE_ORDER)
    if order <= max(SMALL_ORDER, affordable):
        return exact_axes(X, count)
    job = f"ARPACK for {count:,} components of {n_rows:,} x {n_features:,}"
    require_memory(3 * 8 * count * (n_rows + n_features), job, "Ask for fewer components.")
    if is_sparse:
        rows, mean, offset, total = centred_sparse(X)
    else:
        rows, mean, total = centred_copy(X, X.dtype)
        offset = np.zeros(n_features, rows.dtype)
    if total <= 0:
        return Axes(mean, np.eye(count, n_features), np.zeros(count), 0.0)
    tol = max(tol**2, float(np.finfo(X.dtype).epsneg))  # an eigenvalue is a square

    def leading(product: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        def scaled(vector: np.ndarray) -> np.ndarray:  # ARPACK's test assumes units near 1
            return product(vector / total**0.5) / total**0.5

        operator = LinearOperator((len(start),) * 2, scaled, dtype=rows.dtype)
        vectors = eigsh(operator, count, tol=tol, v0=start)[1]
        return orthonormal(vectors)  # those of close eigenvalues may not be

    # The last SVD measures the small values from X, without the rounding of their squares.
    with one_blas_thread():
        if n_rows >= n_features:
            times_gram = gram_multiplier(rows)
            basis = leading(lambda v: times_gram(v) - offset * (n_rows * (offset @ v)))
            values, turn = _right_pairs(multiply(rows, basis) - offset @ basis)
            return Axes.from_singular_values(mean, turn @ basis.T, values, total)
        times_gram = gram_multiplier(columns := transposed(rows))
        basis = leading(lambda u: _centred(times_gram(_centred(u))))
        values, directions = _right_pairs(multiply(columns, _centred(basis)).T)
        return Axes.from_singular_values(mean, directions, values, total)


def _centred(A: np.ndarray) -> np.ndarray:
    return A - A.mean(axis=0)


def _right_pairs(A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the singular values, and the right singular vectors as rows."""
    if len(A) > A.shape[1]:
        A = factorise(np.linalg.qr, A, mode="r")  # which spares forming the left vectors
    return factorise(np.linalg.svd, A, full_matrices=False)[1:]
