"""Reading X as numbers. A category becomes its place among the column's sorted categories, and a
missing or unknown one becomes NaN.
"""

import math
import sys
from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from fastml._support.sklearn_compat.histogram import categorical_mask, take
from fastml._support.validation import check_sparse_structure, validate, validate_queries

# These need no copy, as rows are converted a block at a time.
NUMBERS: dict[str, Any] = {"dtype": [np.float64, np.float32, np.uint8], "ensure_all_finite": False}
PLAIN_NUMBERS = (float, int, np.floating, np.integer, np.bool_)
MOST_VALUES_CONVERTED_AT_ONCE = 2**17
MOST_ROWS_READ_AS_OBJECTS = 32

Codes = dict[int, dict[Any, float]]  # for each categorical column, the number of each category


def learn_columns(model: Any, X: Any) -> tuple[np.ndarray, dict[int, list[Any]]]:
    """Return the training rows and each categorical column's categories. Record X's features."""
    if not (model.categorical_features is None or isinstance(model.categorical_features, str)):
        X = _as_table(X)
    mask = categorical_mask(X, model.categorical_features)
    model.is_categorical_ = None if mask is None else mask.copy()
    if mask is None:
        return validate(model, X, **NUMBERS), {}
    validate_data(model, X, skip_check_array=True)
    values, categories = _read_numbers(model, X), {}
    for j in np.flatnonzero(mask).tolist():
        distinct, places = _factorize(take(X, j, axis=1))
        present = [value for value in distinct if not _is_missing(value)]
        if len(present) > model.max_bins:
            raise ValueError(
                f"Categorical feature {_name(model, j)} is expected to have a cardinality <= "
                f"{model.max_bins} but actually has a cardinality of {len(present)}."
            )
        categories[j] = sorted(present, key=lambda value: (isinstance(value, str), value))
        values[:, j] = look_up(model, j, distinct, number(categories[j]))[places]
    return values, categories


def read_columns(model: Any, X: Any, codes: Codes) -> np.ndarray:
    """Return the rows for a fitted model."""
    if not codes:
        if math.prod(getattr(X, "shape", ())) > MOST_VALUES_CONVERTED_AT_ONCE:
            return validate(model, X, reset=False, **NUMBERS)
        return validate_queries(model, X, np.float64, finite=False, sparse_format=False)
    if (values := _read_few(model, X, codes)) is not None:
        return values
    validate_data(model, X := _as_table(X), reset=False, skip_check_array=True)
    values = _read_numbers(model, X)
    for j, known in codes.items():
        distinct, places = _factorize(take(X, j, axis=1))
        values[:, j] = look_up(model, j, distinct, known)[places]
    return values


def number(categories: list[Any]) -> dict[Any, float]:
    return {category: float(code) for code, category in enumerate(categories)}


def look_up(model: Any, j: int, values: list[Any], known: dict[Any, float]) -> np.ndarray:
    """Return the numbers of some values of column j."""
    is_text = {isinstance(category, str) for category in known}
    for value in values:
        if known and not _is_missing(value) and isinstance(value, str) not in is_text:
            raise ValueError(
                f"Categorical feature {_name(model, j)} holds {value!r}, but its categories in "
                f"training were of another type, such as {next(iter(known))!r}."
            )
    return np.array([np.nan if _is_missing(v) else known.get(v, np.nan) for v in values])


def _as_table(X: Any) -> Any:
    if hasattr(X, "columns"):
        return X
    check_sparse_structure(X)
    return check_array(X, dtype=None if hasattr(X, "dtype") else object, ensure_all_finite=False)


def _read_numbers(model: Any, X: Any) -> np.ndarray:
    """Return an array like X in which the numeric columns are filled in."""
    if X.shape[0] == 0:
        raise ValueError(f"Found X with 0 sample(s) (shape={X.shape}), but at least 1 is required.")
    values, numeric = np.empty(X.shape, order="F"), np.flatnonzero(~model.is_categorical_)
    if len(numeric):
        values[:, numeric] = check_array(take(X, numeric, axis=1), **NUMBERS)
    return values


def _read_few(model: Any, X: Any, codes: Codes) -> np.ndarray | None:
    """Read a few plain rows of known categories without the general checks, which take far longer
    than predicting. Return None for anything else.
    """
    pandas, names = sys.modules.get("pandas"), vars(model).get("feature_names_in_")
    is_expected = type(X) is (np.ndarray if names is None else pandas and pandas.DataFrame)
    if not (is_expected and X.shape[1:] == (model.n_features_in_,)):
        return None
    if not 0 < len(X) <= MOST_ROWS_READ_AS_OBJECTS:
        return None
    if names is not None and X.columns.tolist() != names.tolist():
        return None
    # pandas reads one row five times sooner than a table of one row.
    is_one_row = names is not None and len(X) == 1 and (first := X.iloc[0]).dtype == object
    rows = [first.tolist()] if is_one_row else (X if names is None else X.to_numpy(object)).tolist()
    for row in rows:
        for j, known in codes.items():
            row[j] = np.nan if _is_missing(row[j]) else known.get(row[j])
    is_plain = all(isinstance(value, PLAIN_NUMBERS) for row in rows for value in row)
    return np.array(rows, np.float64) if is_plain else None


def _factorize(column: Any) -> tuple[list[Any], np.ndarray]:
    """Return the distinct values of a column, and each row's place among them."""
    coded: Any = getattr(column, "array", None)
    if hasattr(coded, "codes"):  # categorical, in pandas
        places, listed = coded.codes.astype(np.intp) + 1, [None, *coded.categories.tolist()]
        counts = np.bincount(places, minlength=len(listed))
        return [value if n else None for value, n in zip(listed, counts, strict=True)], places
    values = np.asarray(column)
    if values.dtype != object:
        distinct = np.unique(values)
        return distinct.tolist(), np.searchsorted(distinct, values)
    place_of = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return list(place_of), np.fromiter(map(place_of.get, values), np.intp, len(values))


def _is_missing(value: Any) -> bool:
    """None, NaN, NaT and pandas' NA, of which the last three do not equal themselves."""
    equals_itself = value is not None and value == value
    return not (isinstance(equals_itself, (bool, np.bool_)) and equals_itself)


def _name(model: Any, j: int) -> str:
    names = vars(model).get("feature_names_in_")
    return f"at index {j}" if names is None else repr(names[j])
