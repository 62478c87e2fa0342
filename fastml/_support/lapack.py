"""Calling LAPACK's eigensolvers and factorisations, so that Ctrl-C need not wait for them.

SciPy's Python wrappers hold the interpreter's lock until LAPACK returns, and NumPy's solver makes
two more matrices. So the routines are called at the addresses that SciPy publishes for Cython.
"""

import ctypes

import numpy as np
from numba.extending import get_cython_function_address

from fastml._support.interruptible import interruptibly

LONG_ROWS = 1000


def largest_eigenpairs(matrix: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return up to k rising eigenvalues, and their vectors as rows. Overwrite `matrix`."""
    n = len(matrix)
    values, vectors, n_found = np.empty(n), np.empty((k, n)), np.zeros(1, np.intc)
    wanted = np.zeros(1), np.zeros(1), n - k + 1, n, np.zeros(1)  # by rank, to full precision
    results = n_found, values, vectors, n, np.empty(2 * n, np.intc)
    _solve("dsyevr", n, b"V", b"I", b"L", n, matrix, n, *wanted, *results)
    return values[: n_found[0]], vectors[: n_found[0]]


def all_eigenpairs(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rising eigenvalues, and `matrix` with their vectors as its rows."""
    n = len(matrix)
    values = np.empty(n)
    _solve("dsyevd", n, b"V", b"L", n, matrix, n, values)
    return values, matrix


def relative_eigenpairs(matrix: np.ndarray, metric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Like `all_eigenpairs`, for matrix v = value * metric v. Overwrite both matrices."""
    n = len(matrix)
    values = np.empty(n)
    _solve("dsygvd", n, 1, b"V", b"L", n, matrix, n, metric, n, values)
    return values, matrix


def right_singular_pairs(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the falling singular values of a wide matrix, and it with their vectors as rows.

    LAPACK reads a C-ordered matrix as its transpose, which may give other signs.
    """
    n, d = matrix.shape
    values, work, status = np.empty(n), np.zeros(1), np.zeros(1, np.intc)
    square, unused = (np.empty((n, n)), n), (np.empty(1), 1)
    arguments: tuple[bytes | int | np.ndarray, ...]
    if matrix.flags.f_contiguous:
        arguments = b"O", n, d, matrix, n, values, *square, *unused
    else:
        arguments = b"O", d, n, matrix, d, values, *unused, *square
    integers = np.empty(8 * n, np.intc)
    call_lapack("dgesdd", *arguments, work, -1, integers, status)
    work = np.empty(int(work[0]))
    is_long = n * n * d > LONG_ROWS**3
    interruptibly(is_long, call_lapack, "dgesdd", *arguments, work, len(work), integers, status)
    _require_success("dgesdd", status)
    return values, matrix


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
    _require_success("dgejsv", status)
    return sizes * (work[0] / work[1]), axes


def pivoted_cholesky(matrix: np.ndarray, tol: float) -> np.ndarray:
    """Return R (rank, d) such that R'R is the matrix, but for pivots below `tol`."""
    n, factor = len(matrix), np.array(matrix, np.float64, order="F")
    pivots, (rank, status) = np.zeros(n, np.intc), np.zeros((2, 1), np.intc)
    work = np.empty(2 * n)
    call_lapack("dpstrf", b"U", n, factor, n, pivots, rank, np.array([tol]), work, status)
    return np.triu(factor[: rank[0]])[:, pivots.argsort()]


def _solve(name: str, n: int, *arguments: bytes | int | np.ndarray) -> None:
    """Ask a routine how much workspace it wants, then run it."""
    work, integers, status = np.zeros(1), np.zeros(1, np.intc), np.zeros(1, np.intc)
    call_lapack(name, *arguments, work, -1, integers, -1, status)
    work, integers = np.empty(int(work[0])), np.empty(integers[0], np.intc)
    workspace = work, len(work), integers, len(integers)
    interruptibly(n > LONG_ROWS, call_lapack, name, *arguments, *workspace, status)
    _require_success(name, status)


def _require_success(name: str, status: np.ndarray) -> None:
    if status[0]:
        raise np.linalg.LinAlgError(f"LAPACK's {name} failed with status {status[0]}.")


def call_lapack(name: str, *arguments: bytes | int | np.ndarray) -> None:
    """Run a routine without the interpreter's lock. Fortran takes arguments by their address."""
    arrays = [np.asarray(value, np.intc if isinstance(value, int) else None) for value in arguments]
    signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(arrays))
    routine = signature(get_cython_function_address("scipy.linalg.cython_lapack", name))
    routine(*[array.ctypes.data for array in arrays])
