"""scikit-learn's validation, and the checks it leaves out that unguarded kernels need."""

import copy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data


def validate(estimator: Any, X: Any, y: Any = "no_validation", **options: Any) -> Any:
    """Call `validate_data`. A sparse X comes back sound, sorted and free of duplicates.

    Pass `order="C"` for a dense X that goes to a kernel: any other layout compiles anew.
    """
    check_sparse_structure(X)
    checked = validate_data(estimator, X, y, **options)
    if isinstance(checked, tuple):
        return _kernel_ready(checked[0]), checked[1]
    return _kernel_ready(checked)


def check_sparse_structure(X: Any) -> None:
    """Refuse a sparse matrix whose indices point outside it. Even SciPy would crash on one."""
    if not sparse.issparse(X):
        return
    try:
        if X.format == "coo":
            sparse.coo_array((X.data, X.coords), shape=X.shape)
        elif X.format in ("csr", "csc", "bsr"):
            copy.copy(X).check_format(full_check=True)  # it may replace the matrix's arrays
            if (np.diff(X.indptr) < 0).any():  # SciPy skips this for a matrix that ends empty
                raise ValueError("indptr must be a non-decreasing sequence")
    except ValueError as error:
        raise ValueError(f"The sparse matrix is corrupt: {error}.") from None


def _kernel_ready(X: Any) -> Any:
    if isinstance(X, np.ndarray):
        return X if X.flags.aligned else X.copy(order="K")
    if not (sparse.issparse(X) and X.format in ("csr", "csc")):
        return X
    # A new wrapper, as the flags that SciPy caches on the user's matrix may be out of date.
    parts = tuple(np.ascontiguousarray(part) for part in (X.data, X.indices, X.indptr))
    X = type(X)(parts, shape=X.shape)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X
