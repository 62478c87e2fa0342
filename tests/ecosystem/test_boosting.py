"""Tools that read the inside of a boosted model take fastml's."""

import numpy as np
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.tree import export_text

import fastml.ensemble

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 4))
VALUES = X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=300)
GRADIENT = ["GradientBoostingClassifier", "GradientBoostingRegressor"]
ALL = [*GRADIENT, "AdaBoostClassifier", "AdaBoostRegressor"]


def fitted(name, module=fastml.ensemble, **parameters):
    parameters |= {"min_samples_leaf": 20} if name in GRADIENT else {}
    model = getattr(module, name)(n_estimators=6, random_state=0, **parameters)
    return model.fit(X, targets(name))


def targets(name):
    return VALUES > 0.2 if name.endswith("Classifier") else VALUES


@pytest.mark.parametrize(
    ("name", "loss"),
    [(GRADIENT[0], "log_loss"), (GRADIENT[1], "squared_error"), (GRADIENT[1], "huber")],
)
def test_shap_values_sum_to_the_prediction(name, loss):
    shap = pytest.importorskip("shap")
    model = fitted(name, loss=loss)
    explained = shap.TreeExplainer(model)(X[:40])
    scores = getattr(model, "decision_function", model.predict)(X[:40])
    assert_allclose(explained.values.sum(axis=1) + explained.base_values, scores, atol=1e-9)
    original = shap.TreeExplainer(fitted(name, sklearn.ensemble, loss=loss))(X[:40])
    assert_allclose(explained.values, original.values, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "method"), [*((name, "brute") for name in ALL), *((n, "recursion") for n in GRADIENT)]
)
def test_partial_dependence(name, method):
    ours, theirs = (
        partial_dependence(fitted(name, module), X, [0], method=method, grid_resolution=7).average
        for module in (fastml.ensemble, sklearn.ensemble)
    )
    assert np.ptp(ours) > 0.05
    assert_allclose(ours, theirs, atol=1e-9)


@pytest.mark.parametrize("name", ALL)
def test_permutation_importance_and_a_members_rules(name):
    model = fitted(name)
    found = permutation_importance(model, X, targets(name), n_repeats=2, random_state=0)
    assert found.importances_mean.argmax() == 0
    assert export_text(np.ravel(model.estimators_)[0]).startswith("|--- feature_0")


@pytest.mark.parametrize("name", ALL[::2])
def test_calibration(name):
    ours, theirs = (
        CalibratedClassifierCV(FrozenEstimator(fitted(name, module))).fit(X, targets(name))
        for module in (fastml.ensemble, sklearn.ensemble)
    )
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


def test_stacking():
    members = [(name, fitted(name)) for name in ALL[::2]]
    stack = fastml.ensemble.StackingClassifier(members, cv=2).fit(X, targets(ALL[0]))
    assert_allclose(stack.transform(X).T, [model.predict_proba(X)[:, 1] for _, model in members])


@pytest.mark.parametrize("name", GRADIENT)
def test_treelite_predicts_the_same(name):
    treelite = pytest.importorskip("treelite")
    model = fitted(name)
    scores = treelite.gtil.predict(treelite.sklearn.import_model(model), X, pred_margin=True)
    assert_allclose(scores.ravel(), getattr(model, "decision_function", model.predict)(X))
