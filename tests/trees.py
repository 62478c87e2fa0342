"""What the tests of decision trees share."""

import numpy as np
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal

import fastml.tree

CRITERIA = ["gini", "entropy", "squared_error", "poisson", "absolute_error"]


def make_tree(criterion, module=fastml.tree, **parameters):
    classifies = criterion in ("gini", "entropy", "log_loss")
    kind = module.DecisionTreeClassifier if classifies else module.DecisionTreeRegressor
    return kind(criterion=criterion, **{"random_state": 0, **parameters})


def both(criterion, X, y, weights=None, **parameters):
    """Return our fitted tree and scikit-learn's."""
    trees = (make_tree(criterion, module, **parameters) for module in (fastml.tree, sklearn.tree))
    return [tree.fit(X, y, weights) for tree in trees]


def mixed_data(rng, n_rows, n_features, n_classes=3, n_outputs=1):
    """Return columns with ties, zeros, signs and tiny gaps, and noisy whole targets."""
    kinds = [
        lambda: rng.normal(size=n_rows),
        lambda: rng.integers(-2, 3, n_rows),
        lambda: rng.normal(size=n_rows) * (rng.random(n_rows) < 0.2),
        lambda: rng.integers(0, 2, n_rows),
        lambda: np.ones(n_rows),
        lambda: rng.integers(0, 20, n_rows) * 3e-8 + (np.arange(n_rows) == 0),
    ]
    X = np.column_stack([kinds[j % len(kinds)]() for j in range(n_features)])
    noise = rng.integers(0, n_classes, (n_rows, n_outputs))
    y = np.where(rng.random(noise.shape) < 0.4, X[:, :1] > 0, noise)
    y[0] = 1
    return X, y[:, 0] if n_outputs == 1 else y


def assert_same_splits(first, second):
    for name in "children_left", "children_right", "feature", "threshold":
        assert_array_equal(getattr(first.tree_, name), getattr(second.tree_, name), name)


def assert_same_tree(first, second):
    assert_same_splits(first, second)
    a, b = first.tree_, second.tree_
    is_split = a.children_left >= 0
    assert_array_equal(a.missing_go_to_left[is_split], b.missing_go_to_left[is_split])
    for name in "n_node_samples", "weighted_n_node_samples", "impurity", "value":
        assert_allclose(getattr(a, name), getattr(b, name), atol=1e-12, err_msg=name)
