"""Calling LAPACK's factorisations. SciPy's wrappers would keep Ctrl-C waiting."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fastml._support.interruptible import interruptibly
from fastml._support.lapack import call_lapack
from fastml._support.threads import one_blas_thread

# In steps: rows times columns times the fewer of them.
TINY_FACTORISATION, SHARED_FACTORISATION, LONG_FACTORISATION = 2**12, 2e7, 2e8


def factorise(routine: Callable[..., Any], matrix: np.ndarray, *others: Any, **options: Any) -> Any:
    """Call LAPACK: on one thread if the matrix is small, and open to Ctrl-C if it is large."""
    call, steps = functools.partial(routine, **options), matrix.size * min(matrix.shape)
    if TINY_FACTORISATION < steps < SHARED_FACTORISATION:
        with one_blas_thread():
            return call(matrix, *others)
    return interruptibly(steps > LONG_FACTORISATION, call, matrix, *others)


def pivoted_cholesky(matrix: np.ndarray, tol: float) -> np.ndarray:
    """Return R (rank, d) such that R'R is the matrix, but for pivots below `tol`."""
    n, factor = len(matrix), np.array(matrix, np.float64, order="F")
    pivots, (rank, status) = np.zeros(n, np.intc), np.zeros((2, 1), np.intc)
    work = np.empty(2 * n)
    call_lapack("dpstrf", b"U", n, factor, n, pivots, rank, np.array([tol]), work, status)
    return np.triu(factor[: rank[0]])[:, pivots.argsort()]


def right_svd(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the singular values, and the right vectors as rows.

    NumPy would hold a wide matrix three more times. Its transpose would give other signs.
    """
    m, n = matrix.shape
    if m >= n:
        return np.linalg.svd(matrix, full_matrices=False)[1:]
    axes, sizes, status = np.array(matrix, np.float64, order="F"), np.empty(m), np.zeros(1, np.intc)
    arguments = b"O", m, n, axes, m, sizes, np.empty((m, m)), m, np.empty(1), 1
    work, integers = np.zeros(1), np.empty(8 * m, np.intc)
    call_lapack("dgesdd", *arguments, work, -1, integers, status)
    work = np.empty(int(work[0]))
    call_lapack("dgesdd", *arguments, work, len(work), integers, status)
    _require_convergence(status)
    return sizes, axes


def jacobi_svd(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the singular values of a matrix that is not wide, and its right vectors as rows.

    Jacobi's method is slow, but as accurate as if all columns were of one size.
    """
    (m, n), columns = matrix.shape, np.array(matrix, np.float64, order="F")
    sizes, axes, status = np.empty(n), np.empty((n, n)), np.zeros(1, np.intc)
    work, integers = np.zeros(2 * m + 6 * n + 2 * n * n), np.zeros(m + 3 * n, np.intc)
    job = b"C", b"N", b"V", b"R", b"N", b"P"  # any units; right vectors only; no denormal numbers
    results = sizes, np.empty(1), 1, axes, n
    call_lapack("dgejsv", *job, m, n, columns, m, *results, work, len(work), integers, status)
    _require_convergence(status)
    return sizes * (work[0] / work[1]), axes


def _require_convergence(status: np.ndarray) -> None:
    if status[0]:
        raise np.linalg.LinAlgError("SVD did not converge")
