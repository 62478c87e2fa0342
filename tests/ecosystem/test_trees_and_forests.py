"""Other packages' tools take our trees and forests, and say what they say of scikit-learn's."""

import numpy as np
import pytest
import shap
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.tree import export_text, plot_tree

from tests.forests import CLASSIFIERS, FORESTS, soft_answer
from tests.samples import blobs, make

X, y = blobs()
MODELS = ["DecisionTreeClassifier", "DecisionTreeRegressor", *FORESTS]


def ours_and_theirs(name):
    return [make(name, package, max_depth=4).fit(X, y) for package in ("fastml", "sklearn")]


@pytest.mark.parametrize("name", MODELS)
def test_shap_values_sum_to_the_prediction(name):
    ours, theirs = ours_and_theirs(name)
    explainer = shap.TreeExplainer(ours)
    values = explainer.shap_values(X)
    assert_allclose(values.sum(axis=1) + explainer.expected_value, soft_answer(ours, X), atol=1e-9)
    assert_allclose(values, shap.TreeExplainer(theirs).shap_values(X), atol=1e-9)


@pytest.mark.parametrize("name", FORESTS)
def test_a_member_can_be_plotted_and_printed(name):
    members = [forest.estimators_[1] for forest in ours_and_theirs(name)]
    axes = FigureCanvasAgg(Figure()).figure.subplots()
    boxes = [plot_tree(tree, max_depth=2, ax=axes) for tree in members]
    assert [box.get_text() for box in boxes[0]] == [box.get_text() for box in boxes[1]]
    assert export_text(members[0]) == export_text(members[1])


@pytest.mark.parametrize("name", MODELS)
def test_inspection(name):
    models = ours_and_theirs(name)
    for method in ["auto"] if is_classifier(models[0]) else ["auto", "brute"]:
        curves = [
            partial_dependence(m, X, [0, 2], method=method, grid_resolution=4) for m in models
        ]
        assert_allclose(curves[0]["average"], curves[1]["average"], atol=1e-12)
    drops = [permutation_importance(m, X, y, n_repeats=2, random_state=0) for m in models]
    assert drops[0].importances.any()
    assert_allclose(drops[0].importances, drops[1].importances, atol=1e-12)


WRAPPERS = {
    "calibration": lambda model: CalibratedClassifierCV(model, cv=2),
    "stacking": lambda model: StackingClassifier([("first", model)], model, cv=2),
    "bagging": lambda model: BaggingClassifier(model, 4, max_features=0.8, random_state=0),
}


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", *CLASSIFIERS])
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_sklearns_meta_estimators(name, wrapper):
    labels = np.array(["ash", "birch", "cedar"])[y]
    ours, theirs = (WRAPPERS[wrapper](model).fit(X, labels) for model in ours_and_theirs(name))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
    assert_array_equal(ours.predict(X), theirs.predict(X))
