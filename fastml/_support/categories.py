"""Reading an X with categorical columns as numbers.

A category becomes its place among the column's sorted categories, and a missing or unknown one
becomes NaN. Numeric columns may come back holding infinity.
"""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from fastml._support.few_rows import few_rows_as_lists
from fastml._support.sklearn_compat import categorical_mask, take
from fastml._support.validation import check_sparse_structure

PLAIN_NUMBERS = (float, int, np.floating, np.integer, np.bool_)

Categories = dict[int, list[Any]]  # for each categorical column, in order. Saved models hold this
Codes = dict[int, dict[Any, float]]  # for each categorical column, the number of each category


def find_categorical(X: Any, categorical_features: Any) -> np.ndarray | None:
    """Return a mask of the columns that the parameter names; None if it names none."""
    needs_shape = not (categorical_features is None or isinstance(categorical_features, str))
    table = as_table(X) if needs_shape and not sparse.issparse(X) else X
    mask = categorical_mask(table, categorical_features)
    return None if mask is None else mask.copy()


def learn_categories(model: Any, X: Any, dtype: type) -> tuple[np.ndarray, Categories]:
    """Return the training rows, and the categories of `model.is_categorical_`. Record features."""
    validate_data(model, X := as_table(X), skip_check_array=True)
    values, categories = _read_numbers(model, X, dtype), {}
    for j in np.flatnonzero(model.is_categorical_).tolist():
        distinct, places = factorize(take(X, j, axis=1))
        categories[j] = in_order(distinct)
        values[:, j] = look_up(model, j, distinct, number(categories[j]))[places]
    return values, categories


def encode(model: Any, X: Any, codes: Codes, dtype: type) -> np.ndarray:
    """Return the rows for a fitted model."""
    if (values := read_few(model, X, codes, dtype)) is not None:
        return values
    validate_data(model, X := as_table(X), reset=False, skip_check_array=True)
    values = _read_numbers(model, X, dtype)
    for j, known in codes.items():
        distinct, places = factorize(take(X, j, axis=1))
        values[:, j] = look_up(model, j, distinct, known)[places]
    return values


def in_order(distinct: list[Any]) -> list[Any]:
    """Sort the values that are not missing, with text last."""
    present = [value for value in distinct if not is_missing(value)]
    return sorted(present, key=lambda value: (isinstance(value, str), value))


def number(categories: list[Any]) -> dict[Any, float]:
    return {category: float(code) for code, category in enumerate(categories)}


def look_up(model: Any, j: int, values: list[Any], known: dict[Any, float]) -> np.ndarray:
    """Return the numbers of some values of column j."""
    is_text = {isinstance(category, str) for category in known}
    for value in values:
        if known and not is_missing(value) and isinstance(value, str) not in is_text:
            raise ValueError(
                f"Categorical feature {feature_name(model, j)} holds {value!r}, but its categories "
                f"in training were of another type, such as {next(iter(known))!r}."
            )
    return np.array([np.nan if is_missing(v) else known.get(v, np.nan) for v in values])


def feature_name(model: Any, j: int) -> str:
    """Name column j in an error."""
    names = vars(model).get("feature_names_in_")
    return f"at index {j}" if names is None else repr(names[j])


def as_table(X: Any) -> Any:
    """Return a frame as it is, and all else as an array, with None for a masked value."""
    if hasattr(type(X), "collect") and not hasattr(type(X), "shape"):
        raise TypeError(f"X is a {type(X).__name__}, which holds no rows yet. Pass X.collect().")
    if hasattr(X, "columns"):
        return X
    check_sparse_structure(X)
    X = as_array(X) if np.ma.is_masked(X) else X
    return check_array(X, dtype=None if hasattr(X, "dtype") else object, ensure_all_finite=False)


def as_array(column: Any) -> np.ndarray:
    """Return a column of any library as an array that keeps its missing values."""
    if np.ma.is_masked(column):
        return np.where(column.mask, np.array(None), column.data)
    arrow_type: Any = getattr(column, "type", None) if hasattr(column, "to_pylist") else None
    if hasattr(arrow_type, "index_type"):  # NumPy would get a category in place of each null
        column = column.cast(arrow_type.value_type)
    values = np.asarray(column)
    return values.astype(object) if values.dtype.kind == "T" else values


def _read_numbers(model: Any, X: Any, dtype: type) -> np.ndarray:
    """Return an array like X in which the numeric columns are filled in."""
    if X.shape[0] == 0:
        raise ValueError(f"Found X with 0 sample(s) (shape={X.shape}), but at least 1 is required.")
    values, numeric = np.empty(X.shape, dtype, "F"), np.flatnonzero(~model.is_categorical_)
    if len(numeric):
        columns, kept = take(X, numeric, axis=1), [dtype, np.float32, np.uint8]
        values[:, numeric] = check_array(columns, dtype=kept, ensure_all_finite=False)
    return values


def read_few(model: Any, X: Any, codes: Codes, dtype: type) -> np.ndarray | None:
    """Read a few plain rows of known categories without the general checks, which take far longer
    than predicting. Return None for anything else.
    """
    rows = few_rows_as_lists(X, vars(model).get("feature_names_in_"))
    if not rows or any(len(row) != model.n_features_in_ for row in rows):
        return None
    for row in rows:
        for j, known in codes.items():
            row[j] = np.nan if is_missing(row[j]) else known.get(row[j])
    is_plain = all(isinstance(value, PLAIN_NUMBERS) for row in rows for value in row)
    return np.array(rows, dtype) if is_plain else None


def factorize(column: Any) -> tuple[list[Any], np.ndarray]:
    """Return the distinct values of a column, and each row's place among them."""
    coded: Any = getattr(column, "array", None)
    if hasattr(coded, "codes"):  # categorical, in pandas
        places, listed = coded.codes.astype(np.intp) + 1, [None, *coded.categories.tolist()]
        counts = np.bincount(places, minlength=len(listed))
        return [value if n else None for value, n in zip(listed, counts, strict=True)], places
    values = as_array(column)
    if values.dtype != object:
        distinct = np.unique(values)
        return distinct.tolist(), np.searchsorted(distinct, values)
    place_of = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return list(place_of), np.fromiter(map(place_of.get, values), np.intp, len(values))


def is_missing(value: Any) -> bool:
    """None, NaN, NaT and pandas' NA, of which the last three do not equal themselves."""
    equals_itself = value is not None and value == value
    if isinstance(equals_itself, (bool, np.bool_)):
        return not equals_itself
    return type(equals_itself) is not np.ndarray  # a cell may hold an array
