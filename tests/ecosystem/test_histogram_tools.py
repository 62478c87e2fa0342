"""Other libraries' tools, on histogram boosting."""

import numpy as np
import pytest
import shap
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.inspection import partial_dependence, permutation_importance
from threadpoolctl import threadpool_limits

from fastml.ensemble import HistGradientBoostingClassifier as Classifier
from fastml.ensemble import HistGradientBoostingRegressor as Regressor
from fastml.ensemble import StackingClassifier
from tests.histograms import mixed_rows

X, y = mixed_rows(701)


@pytest.mark.parametrize(
    ("kind", "targets"), [(Regressor, y), (Classifier, y > 0), (Classifier, np.digitize(y, [0, 1]))]
)
def test_shap_values_sum_to_the_prediction(kind, targets):
    model = kind(max_iter=5).fit(X, targets)
    explainer = shap.TreeExplainer(model)
    totals = explainer.shap_values(X[:50]).sum(axis=1) + explainer.expected_value
    assert_allclose(totals, getattr(model, "decision_function", model.predict)(X[:50]), atol=1e-9)


def test_scikit_learn_reads_the_exported_trees_and_categories():
    model = Classifier(max_iter=5, categorical_features=[3]).fit(X, np.digitize(y, [0, 1]))
    with threadpool_limits(1):
        assert_array_equal(model._raw_predict(X), model.decision_function(X))


def test_partial_dependence_is_scikit_learns():
    parameters = {"max_iter": 5, "max_depth": 3, "max_bins": 64}
    with threadpool_limits(1):
        theirs = sklearn.ensemble.HistGradientBoostingRegressor(**parameters).fit(X, y)
    ours, expected = (
        partial_dependence(model, X, [1, 2], grid_resolution=9, method="recursion")["average"]
        for model in (Regressor(**parameters).fit(X, y), theirs)
    )
    assert_allclose(ours, expected, atol=1e-6)


@pytest.mark.parametrize("feature", [1, 3], ids=["numeric", "categorical"])
def test_partial_dependence_minds_categories(feature):
    if feature == 3 and not sklearn.__version__.startswith("1.9."):
        pytest.skip("from 1.10, scikit-learn refuses the recursion for a categorical feature")
    rows = X[~np.isnan(X[:, 3])] * 10
    model = Regressor(max_iter=20, max_depth=1, categorical_features=[3])
    model.fit(rows, y[~np.isnan(X[:, 3])])
    quick, brute = (
        partial_dependence(model, rows, [feature], grid_resolution=15, method=method)["average"]
        for method in ("recursion", "brute")
    )
    assert np.ptp(brute) > 0.1
    assert_allclose(quick - quick.mean(), brute - brute.mean(), atol=1e-9)


def test_serves_inside_other_estimators():
    model = Classifier(max_iter=15)
    for wrapper in CalibratedClassifierCV(model, cv=2), StackingClassifier([("h", model)], cv=2):
        assert wrapper.fit(X, y > 0).score(X, y > 0) > 0.8
    importances = permutation_importance(model.fit(X, y > 0), X, y > 0, n_repeats=1, random_state=0)
    assert importances["importances_mean"][1] > 0.1 > importances["importances_mean"][7]
