"""Reading X as numbers, whether or not some of its columns are categorical."""

import math
from typing import Any

import numpy as np

from fastml._support.categories import (
    Categories,
    Codes,
    encode,
    feature_name,
    find_categorical,
    learn_categories,
)
from fastml._support.validation import validate, validate_queries

# These need no copy, as rows are converted a block at a time.
NUMBERS: dict[str, Any] = {"dtype": [np.float64, np.float32, np.uint8], "ensure_all_finite": False}
MOST_VALUES_CONVERTED_AT_ONCE = 2**17


def learn_columns(model: Any, X: Any) -> tuple[np.ndarray, Categories]:
    """Return the training rows and each categorical column's categories. Record X's features."""
    model.is_categorical_ = find_categorical(X, model.categorical_features)
    if model.is_categorical_ is None:
        return validate(model, X, **NUMBERS), {}
    values, categories = learn_categories(model, X, np.float64)
    check_cardinality(model, categories)
    return values, categories


def check_cardinality(model: Any, categories: Categories) -> None:
    for j, present in categories.items():
        if len(present) > model.max_bins:
            raise ValueError(
                f"Categorical feature {feature_name(model, j)} is expected to have a cardinality "
                f"<= {model.max_bins} but actually has a cardinality of {len(present)}."
            )


def read_columns(model: Any, X: Any, codes: Codes) -> np.ndarray:
    """Return the rows for a fitted model."""
    if codes:
        return encode(model, _select_by_name(model, X), codes, np.float64)
    if math.prod(getattr(X, "shape", ())) > MOST_VALUES_CONVERTED_AT_ONCE:
        return validate(model, X, reset=False, **NUMBERS)
    return validate_queries(model, X, np.float64, finite=False, sparse_format=False)


def _select_by_name(model: Any, X: Any) -> Any:
    """With categories, scikit-learn takes a frame's columns in any order, and ignores others."""
    if not hasattr(X, "columns") or "feature_names_in_" not in vars(model):
        return X
    names = model.feature_names_in_.tolist()
    if hasattr(type(X), "column_names"):  # in Arrow, `columns` are the values
        return X.select(names) if {*names} <= {*X.column_names} else X
    given = X.columns
    given = given.tolist() if hasattr(given, "tolist") else given  # pandas iterates slowly
    return X[names] if given != names and {*names} <= {*given} else X
