"""Categorical splits against their twins: growing them, and walking one tree or many."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastml._kernels.tree.routes import HASH, NUMERIC, SUBSET
from fastml.ensemble._packed import PackedTrees
from fastml.tree._columns import read_columns
from fastml.tree._growing import Grower
from fastml.tree._nodes import find_leaves
from fastml.tree._targets import class_targets, value_targets
from tests.reference import forest as forest_twin
from tests.reference import tree as twin
from tests.trees import make_tree


def numbered(rng, n_rows, counts, missing=0.0):
    """Return X with so many categories in each column, and numbers where the count is -1."""
    columns = [rng.integers(k, size=n_rows) if k > 0 else rng.normal(size=n_rows) for k in counts]
    X = np.column_stack(columns).astype(np.float32)
    X[rng.random(X.shape) < missing] = np.nan
    return X


def grow(criterion, X, y, weights, counts, seed=0, **parameters):
    """Return a tree, and the leaf in which the grower left each row."""
    if criterion in ("gini", "entropy"):
        targets = class_targets(criterion, [y], 2, weights)
    else:
        targets = value_targets(criterion, y[None].astype(float), weights)
    template, leaves = make_tree(criterion, **parameters), np.empty(len(X), np.intp)
    grower = Grower(template, read_columns(X), n_categories=np.array(counts, np.intp))
    return grower.grow(targets, seed, leaves), leaves


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_the_best_split_is_the_best_of_all_subsets(criterion, missing):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, weights = numbered(rng, 90, [6], missing), rng.integers(1, 4, 90) / 1
        y = rng.integers(2 if criterion in ("gini", "entropy") else 9, size=90)
        tree, _ = grow(criterion, X, y, weights, [6], max_depth=1)
        least = twin.least_loss_after_a_subset(criterion, X[:, 0], y[:, None], weights)
        assert tree.routes[0, 0] == SUBSET
        assert_allclose(tree.weight[1:] @ tree.impurity[1:], least)


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("n_rows", [1, 300])
def test_walks_follow_the_routes_that_divided_the_training_rows(missing, n_rows):
    rng, counts = np.random.default_rng(0), [3, -1, 256, 40]
    X, y = numbered(rng, 300, counts, missing), rng.integers(2, size=300)
    settings = [{}, {"splitter": "random"}, {"max_leaf_nodes": 9}, {"ccp_alpha": 0.01}]
    grown = [grow("gini", X, y, np.ones(300), counts, 1, **some) for some in settings]
    grown.append(grow("gini", X, y, np.ones(300), [-1] * 4))
    trees = [tree for tree, _ in grown]
    assert {*np.concatenate([tree.routes[:, 0] for tree in trees])} == {NUMERIC, SUBSET, HASH}
    assert_array_equal(forest_twin.find_leaves(trees, X).T, [leaves for _, leaves in grown])

    trees[-1], queries = trees[-1]._replace(routes=None), numbered(rng, n_rows, counts, missing)
    expected, values = forest_twin.find_leaves(trees, queries), [t.value[:, 0] for t in trees]
    assert_array_equal([find_leaves(tree, queries) for tree in trees], expected.T)
    packed, zeros = PackedTrees(trees, values, 4), np.zeros((n_rows, 2))
    assert_array_equal(packed.find_leaves(queries), expected)
    sums = forest_twin.add_values(trees, values, [0] * 5, np.ones(5), queries, zeros)
    assert_array_equal(packed.mean_values(queries), sums / 5)


def test_a_hash_tells_the_greatest_categories_apart():
    X, y = np.arange(2**24 - 50, 2**24, dtype=np.float32)[:, None], np.arange(50) % 2
    tree, leaves = grow("gini", X, y, np.ones(50), [2**24], splitter="random")
    assert_array_equal(tree.value[leaves, 0, 1], y)
    assert_array_equal(PackedTrees([tree], [tree.value[:, 0]], 1).find_leaves(X)[:, 0], leaves)
