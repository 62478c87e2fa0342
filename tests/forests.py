"""What the tests of forests share."""

import numpy as np
import sklearn.ensemble
from numpy.testing import assert_allclose

import fastml.ensemble
from tests.trees import assert_same_tree

CLASSIFIERS = ["RandomForestClassifier", "ExtraTreesClassifier"]
FORESTS = [*CLASSIFIERS, "RandomForestRegressor", "ExtraTreesRegressor"]


def make_forest(name, module=fastml.ensemble, **parameters):
    return getattr(module, name)(**{"n_estimators": 5, "random_state": 0, **parameters})


def both(name, X, y, weights=None, **parameters):
    """Return our fitted forest and scikit-learn's."""
    modules = fastml.ensemble, sklearn.ensemble
    return [make_forest(name, module, **parameters).fit(X, y, weights) for module in modules]


def soft_answer(forest, X):
    answer = getattr(forest, "predict_proba", forest.predict)(X)
    return np.hstack(answer) if isinstance(answer, list) else answer


def assert_same_forest(ours, theirs, X):
    assert_allclose(soft_answer(ours, X), soft_answer(theirs, X), atol=1e-12, strict=True)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)
    for mine, original in zip(ours.estimators_, theirs.estimators_, strict=True):
        assert_same_tree(mine, original)
