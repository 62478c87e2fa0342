"""scikit-learn's validation, and the checks it leaves out that unguarded kernels need."""

import copy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from fastml._support.few_rows import few_rows_as_array

# As the `dtype` of validation, this keeps float32 and turns all else into float64.
FLOATS: list[type] = [np.float64, np.float32]
# Up to so many values, the general checks take longer than reading them.
_SMALL_ARRAY = 2**16


def validate(estimator: Any, X: Any, y: Any = "no_validation", **options: Any) -> Any:
    """Call `validate_data`. A sparse X comes back sound, sorted and free of duplicates.

    Pass `order="C"` for a dense X that goes to a kernel: any other layout compiles anew.
    """
    check_sparse_structure(X)
    checked = validate_data(estimator, X, y, **options)
    if isinstance(checked, tuple):
        return _kernel_ready(checked[0]), checked[1]
    return _kernel_ready(checked)


def validate_queries(
    estimator: Any, X: Any, dtype: type, finite: bool | str = True, sparse_format: Any = "csr"
) -> Any:
    """Return the rows for a fitted model as a C-ordered array of `dtype`, or as a sparse matrix.

    scikit-learn's checks take 60 µs on an array and 400 µs on a frame, far longer than
    predicting a row. So plain numbers of the right width and names skip them. All else, and so
    every error, goes through them. `finite` is their `ensure_all_finite`; where it is
    "allow-nan", a sparse X may still hold no NaN.
    """
    rows = plain_queries(estimator, X)
    if rows is not None:
        rows = np.asarray(rows, dtype, order="C")
        if rows.flags.aligned and not (finite and _has_unfit_value(rows, finite == "allow-nan")):
            return rows
    finite = finite and (sparse.issparse(X) or finite)
    options = {"dtype": dtype, "accept_sparse": sparse_format, "order": "C"}
    return validate(estimator, X, reset=False, ensure_all_finite=finite, **options)


def plain_queries(estimator: Any, X: Any) -> np.ndarray | None:
    """Return X as an array of any real dtype and layout, if only its values remain to check."""
    names = vars(estimator).get("feature_names_in_")
    if names is not None or type(X) is not np.ndarray:
        X = few_rows_as_array(X, None if names is None else names.tolist())
    return X if is_plain(X, 2) and X.shape[1] == estimator.n_features_in_ else None


def is_plain(array: Any, n_axes: int) -> bool:
    """Tell whether this is a NumPy array of real numbers that is not empty."""
    is_numeric = type(array) is np.ndarray and array.dtype.kind in "biuf"
    return is_numeric and array.ndim == n_axes and array.size > 0


def is_finite(array: np.ndarray) -> bool:
    """Unlike `np.isfinite`, this needs no array of flags. NaN passes through `min` and `max`."""
    return bool(-np.inf < array.min() <= array.max() < np.inf)


def is_small_and_finite(array: Any, n_axes: int) -> bool:
    """Tell whether a plain array is so small that this one check should replace `validate`."""
    return is_plain(array, n_axes) and array.size <= _SMALL_ARRAY and bool(np.isfinite(array).all())


def is_small_sound_csr(estimator: Any, X: Any, dtypes: list[type]) -> bool:
    """Tell whether `validate` would leave a short sparse query as it is, but far sooner."""
    if not (sparse.issparse(X) and X.format == "csr" and X.dtype in dtypes):
        return False
    fitted = vars(estimator)
    if X.shape[1:] != (fitted.get("n_features_in_"),) or "feature_names_in_" in fitted:
        return False
    values, columns, starts = parts = X.data, X.indices, X.indptr
    if not all(is_plain(part, 1) and part.flags.carray for part in parts):
        return False
    if not columns.dtype.kind == starts.dtype.kind == "i" or len(starts) != X.shape[0] + 1:
        return False
    if starts[0] != 0 or not starts[-1] == len(columns) == len(values) <= _SMALL_ARRAY:
        return False
    if (starts[1:] < starts[:-1]).any() or columns.min() < 0 or columns.max() >= X.shape[1]:
        return False
    rises = np.ones(len(columns) + 1, bool)
    rises[1:-1], rises[starts] = columns[1:] > columns[:-1], True  # but for where a row starts
    return bool(rises.all() and np.isfinite(values).all())


def record_features(estimator: Any, X: np.ndarray) -> None:
    """Set what `validate` would for a fit on a plain array."""
    estimator.n_features_in_ = X.shape[1]
    vars(estimator).pop("feature_names_in_", None)


def _has_unfit_value(rows: np.ndarray, allow_nan: bool) -> bool:
    if allow_nan:  # these two pass over NaN, and need no array of flags
        return np.fmax.reduce(rows, None) == np.inf or np.fmin.reduce(rows, None) == -np.inf
    return not is_finite(rows)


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
