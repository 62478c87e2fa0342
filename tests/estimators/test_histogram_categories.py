"""Histogram boosting on categorical columns, in the forms that users hold them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fastml.ensemble import HistGradientBoostingRegressor
from tests.histograms import mixed_rows

X, y = mixed_rows(600)
X = X[:, [1, 3]]
NAMES = [f"kind {k:02}" for k in range(12)]
WORDS = [None if np.isnan(code) else NAMES[int(code)] for code in X[:, 1]]


def in_pandas(words, dtype="category"):
    return pd.DataFrame({"size": X[: len(words), 0], "kind": pd.Series(words, dtype=dtype)})


def in_polars(words, dtype=pl.Categorical):
    return pl.DataFrame({"size": X[: len(words), 0], "kind": pl.Series(words, dtype=dtype)})


def fit(rows, columns="from_dtype", **parameters):
    model = HistGradientBoostingRegressor(max_iter=3, categorical_features=columns, **parameters)
    return model.fit(rows, y)


FORMS = {
    "pandas": (in_pandas(WORDS), "from_dtype"),
    "other order": (in_pandas(WORDS, pd.CategoricalDtype(["unused", *NAMES[::-1]])), "from_dtype"),
    "pandas text": (in_pandas(WORDS, "string"), ["kind"]),
    "pandas nullable": (in_pandas(X[:, 1] - 5, "Int64"), [False, True]),
    "polars": (in_polars(WORDS), "from_dtype"),
    "polars enum": (in_polars(WORDS, pl.Enum(NAMES[::-1])), "from_dtype"),
    "objects": (in_pandas(WORDS).to_numpy(), [1]),
    "list": (in_pandas(WORDS).to_numpy().tolist(), [1]),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_gives_what_codes_give(form):
    rows, columns = FORMS[form]
    model, expected = pickle.loads(pickle.dumps(fit(rows, columns))), fit(X, [1]).predict(X)
    assert_array_equal(model.is_categorical_, [False, True])
    assert_array_equal(model.predict(rows), expected)
    for row in 0, WORDS.index(None):
        assert_array_equal(model.predict(rows[row : row + 1]), expected[row])


@pytest.mark.parametrize("frame", [in_pandas, in_polars])
def test_an_unknown_category_counts_as_missing(frame):
    model = fit(frame(WORDS))
    assert_array_equal(model.predict(frame(["new"] * 50)), model.predict(frame([None] * 50)))


@pytest.mark.parametrize("frame", [in_pandas, in_polars])
def test_columns_are_found_by_name(frame):
    rows = frame(WORDS)
    model, shuffled = fit(rows), {"kind": rows["kind"], "extra": y, "size": rows["size"]}
    assert_array_equal(model.predict(type(rows)(shuffled)), model.predict(rows))


def test_a_scorer_gets_the_frame():
    def scorer(model, rows, targets):
        return model.score(rows.copy(), targets) * (rows["kind"].dtype == "category")

    model = fit(in_pandas(WORDS), early_stopping=True, scoring=scorer, random_state=0)
    assert model.validation_score_[-1] > 0.1


def test_bad_columns_are_named():
    frame = in_pandas(WORDS)
    with pytest.raises(ValueError, match=r"'kind' is expected to have a cardinality <= 11"):
        fit(frame, max_bins=11)
    with pytest.raises(ValueError, match="Categorical features cannot have monotonic"):
        fit(frame, monotonic_cst={"kind": 1})
    model = fit(frame)
    for cause, rows in {
        "'kind' holds 3": in_pandas([3]),
        "yet now missing": frame[["kind"]][:1],
        "0 sample": frame[:0],
        "convert string to float": frame[:1].assign(size="large"),
    }.items():
        with pytest.raises(ValueError, match=cause):
            model.predict(rows)
    with pytest.raises(ValueError, match="1 features"):
        fit(X, [1]).predict(X[:, :1])
