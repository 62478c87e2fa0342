"""KNeighborsClassifier, KNeighborsRegressor and LocalOutlierFactor."""

import numpy as np
import pandas as pd
import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal

from fastml.neighbors import KNeighborsClassifier, KNeighborsRegressor, LocalOutlierFactor
from tests.reference import neighbors as twin

WEIGHTS = ["uniform", "distance", None, lambda distances: np.exp(-distances)]


def sample(seed, dtype=np.float64):
    """The first queries are training rows."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(500, 6)).astype(dtype)
    return rows[:400], rows[390:], rng


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("shape", [(400,), (400, 3)])
@pytest.mark.parametrize("k", [1, 4, 60])
def test_classifier_agrees_with_sklearn(k, shape, weights):
    X, queries, rng = sample(k)
    y = rng.choice(["oak", "ash", "elm", "fir"], shape)
    ours = KNeighborsClassifier(k, weights=weights).fit(X, y)
    theirs = sklearn.neighbors.KNeighborsClassifier(k, weights=weights).fit(X, y)
    assert_array_equal(ours.classes_, theirs.classes_)
    for rows in (queries, None):
        assert_array_equal(ours.predict(rows), theirs.predict(rows), strict=True)
        assert_allclose(ours.predict_proba(rows), theirs.predict_proba(rows), strict=True)


def test_as_many_classes_as_rows():
    X, _, rng = sample(0)
    y = rng.permutation(400)
    with pytest.warns(UserWarning, match="The number of unique classes"):
        model = KNeighborsClassifier(3, weights="distance").fit(X, y)
    assert_array_equal(model.predict(X), y)


def test_a_small_refit_on_an_array_forgets_the_frame():
    X, _, _ = sample(0)
    model = KNeighborsClassifier().fit(pd.DataFrame(X).add_prefix("x"), X[:, 0] > 0)
    model.fit(X[:, :2], X[:, 0] > 0)
    assert model.n_features_in_ == 2
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("shape", [(400,), (400, 1), (400, 3)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8])
def test_regressor_agrees_with_sklearn(dtype, shape, weights):
    X, queries, rng = sample(1)
    y = rng.uniform(1, 120, shape).astype(dtype)
    ours = KNeighborsRegressor(weights=weights).fit(X, y)
    theirs = sklearn.neighbors.KNeighborsRegressor(weights=weights).fit(X, y)
    for rows in (queries, None):
        assert_allclose(ours.predict(rows), theirs.predict(rows), rtol=1e-6, strict=True)


@pytest.mark.parametrize("unit", [2.0**-400, 2.0**700])
def test_distance_weights_ignore_units(unit):
    X, queries, rng = sample(0)
    y, model = rng.normal(size=400), KNeighborsRegressor(weights="distance")
    expected = model.fit(X, y).predict(queries)
    assert_array_equal(model.fit(X * unit, y / unit).predict(queries * unit), expected / unit)


@pytest.mark.parametrize("estimator", [KNeighborsClassifier, KNeighborsRegressor])
@pytest.mark.parametrize(
    ("weights", "cause"),
    [(np.zeros_like, "zero weights"), (lambda d: d[:, :2], "shape"), ("near", "not 'near'")],
)
def test_bad_weights(estimator, weights, cause):
    X, queries, _ = sample(0)
    with pytest.raises(ValueError, match=cause):
        estimator().fit(X, X[:, 0] > 0).set_params(weights=weights).predict(queries)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("contamination", ["auto", 0.1])
@pytest.mark.parametrize(("k", "metric"), [(3, "l1"), (20, "minkowski"), (70, "chebyshev")])
def test_lof_agrees_with_sklearn(k, metric, contamination, dtype):
    X, queries, _ = sample(k, dtype)
    if metric == "chebyshev":  # float32 would give it ties
        X, queries = sample(k)[:2]
    options = {"n_neighbors": k, "metric": metric, "contamination": contamination}
    ours, theirs = LocalOutlierFactor(**options), sklearn.neighbors.LocalOutlierFactor(**options)
    assert_array_equal(ours.fit_predict(X), theirs.fit_predict(X), strict=True)
    assert_allclose(
        ours.negative_outlier_factor_, theirs.negative_outlier_factor_, 1e-6, strict=True
    )
    assert ours.offset_ == pytest.approx(theirs.offset_)
    ours.novelty = theirs.novelty = True
    for method in ("predict", "score_samples", "decision_function"):
        found, expected = (getattr(model, method)(queries * 2) for model in (ours, theirs))
        assert_allclose(found, expected, atol=2e-6, strict=True)
    assert ours.score_samples(queries.astype(np.int8)).dtype == np.float64


@pytest.mark.parametrize("unit", [1e-200, 1e-12, 1, 1e200])
def test_lof_ignores_units(unit):
    X, _, _ = sample(0)
    scores = LocalOutlierFactor().fit(X * unit).negative_outlier_factor_
    assert_allclose(-scores, twin.outlier_factors(twin.euclidean(X, X), 20), rtol=1e-6)


@pytest.mark.parametrize("novelty", [False, True])
def test_lof_warns_of_duplicates(novelty):
    X = np.r_[np.zeros(8), np.arange(1, 21) / 10, 50][:, None]
    with pytest.warns(UserWarning, match="Duplicate values"):
        model = LocalOutlierFactor(5, novelty=novelty).fit(X)
    assert np.isfinite(model.negative_outlier_factor_).all()


def test_lof_refuses_a_row_without_comparable_neighbors():
    X = [[np.nan, 1], [1, np.nan], [2, np.nan], [3, np.nan]]
    with pytest.raises(ValueError, match="density is undefined"):
        LocalOutlierFactor(2, metric="nan_euclidean").fit(X)


def test_lof_on_few_equal_rows():
    with pytest.warns(UserWarning, match="greater than the total number of samples"):
        model = LocalOutlierFactor().fit(np.ones((6, 2)))
    assert model.n_neighbors_ == 5
    assert_allclose(model.negative_outlier_factor_, -1)


@pytest.mark.parametrize("novelty", [False, True])
def test_lof_offers_the_methods_of_its_mode(novelty):
    model = LocalOutlierFactor(novelty=novelty)
    assert hasattr(model, "fit_predict") != novelty
    assert all(
        hasattr(model, m) == novelty for m in ("predict", "score_samples", "decision_function")
    )
