"""A small matrix with the singular values and right vectors of a tall one.

Any matrix with the same scatter will do. The quick way to one is a Cholesky factor of the scatter,
but that squares the condition number. Data that cannot afford it is factored by QR instead, a
block at a time. (Demmel, Grigori, Hoemmen and Langou, Communication-Optimal Parallel and Sequential
QR and LU Factorizations, 2012.)

Signs. LAPACK starts a tall SVD with a QR, which takes its signs from the first d rows, and uses the
others only through their scatter. So those d rows are kept as they are, and the singular vectors
come out with the signs that the SVD of the whole matrix gives them, unless rounding decides those.
"""

from typing import TYPE_CHECKING

import numpy as np

from fastml._support.lapack import pivoted_cholesky
from fastml._support.memory import require_memory
from fastml._support.threads import one_blas_thread, run_blocks
from fastml.discriminant_analysis._factors import factorise
from fastml.discriminant_analysis._units import correlations_of, spreads_of

if TYPE_CHECKING:
    from fastml.discriminant_analysis._residuals import Residuals

EPSILON = np.finfo(np.float64).eps
# An eigenvalue of the correlations that is above this share of the largest keeps eight digits.
RESOLVED = 1e-7
SMALL_MATRIX = 2**12  # values
VALUES_PER_BLOCK = 2**15
BLOCKS_PER_TASK = 8


def small_root(
    residuals: "Residuals", order: np.ndarray, ridge: float = 0, negligible: float = 0
) -> np.ndarray:
    """Return at most 2 d rows with the scatter of the residuals, whose rows stand in `order`.

    The caller need not know directions well in which the correlations have eigenvalues below
    `negligible`, or the scatter has them far below `ridge`.
    """
    n_rows, n_features = residuals.shape
    job = f"The SVD of {n_rows:,} rows and {n_features:,} features"
    require_memory(3 * 8 * min(n_rows, 4 * n_features) * n_features, job, "Use fewer features.")
    if n_rows <= 4 * n_features or n_rows * n_features <= SMALL_MATRIX:
        whole = residuals.of_rows(order)[:]
        return whole if n_rows <= 2 * n_features else triangle_of(whole)
    top, scatter = residuals.of_rows(order[:n_features])[:], residuals.scatter()
    if _survives_squaring(scatter, ridge, negligible):
        rest = _cholesky_root(scatter - factorise(np.matmul, top.T, top), np.diagonal(scatter))
    else:
        rest = _qr_root(residuals.of_rows(order[n_features:]))
    return triangle_of(np.vstack([top, rest]))


def _survives_squaring(scatter: np.ndarray, ridge: float, negligible: float) -> bool:
    varying = np.diagonal(scatter) > 0  # the zeros of a constant column are exact
    if not varying.any() or ridge > RESOLVED * np.trace(scatter):
        return True
    ridged = scatter[varying][:, varying] + ridge * np.eye(varying.sum())
    values = factorise(np.linalg.eigvalsh, correlations_of(ridged))
    noise = len(values) * EPSILON * values[-1]
    return bool(((values > RESOLVED * values[-1]) | (abs(values) + noise < negligible / 2)).all())


def _cholesky_root(scatter: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Pivoting lets the scatter be singular. Its rounding errors are shares of `squares` (d,)."""
    spreads = spreads_of(squares)
    scaled = scatter / spreads / spreads[:, None]
    with one_blas_thread():  # SciPy's threads would spin on, in the way of NumPy's
        return factorise(pivoted_cholesky, scaled, tol=16 * EPSILON) * spreads


def _qr_root(residuals: "Residuals") -> np.ndarray:
    n_rows, n_features = residuals.shape
    step = max(VALUES_PER_BLOCK // n_features, 4 * n_features)

    def reduce_rows(start: int, stop: int) -> np.ndarray:
        root = np.empty((0, n_features))
        for first in range(start, stop, step):
            root = triangle_of(np.vstack([root, residuals[first : first + step]]))
        return root

    if n_rows <= step * BLOCKS_PER_TASK:
        return reduce_rows(0, n_rows)
    with one_blas_thread():
        return np.vstack(run_blocks(reduce_rows, n_rows, step * BLOCKS_PER_TASK))


def triangle_of(rows: np.ndarray) -> np.ndarray:
    return factorise(np.linalg.qr, rows, mode="r")
