"""Running a factorisation in the way that suits its size."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fastml._support.interruptible import interruptibly
from fastml._support.lapack import right_singular_pairs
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


def right_svd(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the singular values, and the right vectors as rows.

    NumPy would hold a wide matrix three more times. Its transpose would give other signs.
    """
    if len(matrix) >= matrix.shape[1]:
        return np.linalg.svd(matrix, full_matrices=False)[1:]
    return right_singular_pairs(np.array(matrix, np.float64, order="F"))
