"""The tree kernels against their twins."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastml.tree._columns import read_columns, sorted_table
from fastml.tree._nodes import Nodes, find_leaves, paths_to
from fastml.tree._pruning import pruned, pruning_path
from tests.reference import tree as twin
from tests.trees import CRITERIA, make_tree

LAYOUTS = [np.ascontiguousarray, np.asfortranarray, sparse.csc_array]


def mixed_columns(rng, n_rows, missing=False):
    normal = rng.normal(size=(3, n_rows))
    columns = [normal[0], rng.integers(-2, 3, n_rows), normal[1] * (normal[2] > 0.5)]
    columns += [rng.integers(0, 2, n_rows), np.zeros(n_rows), -np.abs(normal[2]).round()]
    X = np.column_stack(columns).astype(np.float32)
    if missing:
        X[:, :2][rng.random((n_rows, 2)) < 0.2] = np.nan
    return X


def grown(criterion, X, y, weights=None, **parameters):
    return Nodes(**make_tree(criterion, **parameters).fit(X, y, weights)._nodes)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("n_rows", [1, 20, 700])
def test_profiles_and_presorted_columns(layout, n_rows):
    rng = np.random.default_rng(n_rows)
    X = mixed_columns(rng, n_rows, missing=layout is not sparse.csc_array)
    weights = np.append(1, rng.integers(0, 3, n_rows - 1))
    table = sorted_table(read_columns(layout(X)), weights != 0, room=2**20)
    profiles = table.columns.profiles
    assert_array_equal(profiles["n_nonzero"], (X != 0).sum(axis=0))
    assert_array_equal(profiles["has_missing"], np.isnan(X).any(axis=0))
    assert_array_equal(profiles["gap"] > 0, np.fmax.reduce(X) > np.fmin.reduce(X))
    for column, span in zip(X.T, table.spans, strict=False):
        entries = table.entries[span.start :][: span.length]
        values, rows = twin.sorted_column(column, np.flatnonzero(weights))
        assert_array_equal((entries >> 32).astype(np.int32).view(np.float32), values)
        assert_array_equal(entries.astype(np.uint32), rows)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("weighting", ["whole", "fractions", "wild"])
def test_every_split_is_the_best(criterion, n_outputs, weighting):
    rng = np.random.default_rng(n_outputs)
    X = mixed_columns(rng, 40, missing=True)
    y = rng.integers(0, 3, (40, n_outputs)).astype(float)
    if criterion not in CRITERIA[:2]:
        y *= rng.random(y.shape)
    weights = {
        "whole": rng.integers(1, 4, 40).astype(float),
        "fractions": rng.random(40),
        "wild": np.exp(rng.normal(scale=5, size=40)),
    }[weighting]
    nodes = grown(criterion, X, y, weights)
    visits = paths_to(nodes, find_leaves(nodes, X)).toarray().T.astype(bool)
    losses = np.array([twin.loss(criterion, y[rows], weights[rows]) for rows in visits])
    assert_array_equal(nodes.n_rows, visits.sum(axis=1))
    assert_allclose(nodes.weight, visits @ weights)
    assert_allclose(nodes.impurity, losses / nodes.weight, atol=1e-12)
    for rows, children, before in zip(visits, nodes.children, losses, strict=True):
        least = twin.least_loss_after_a_split(criterion, X[rows], y[rows], weights[rows])
        after = losses[children].sum() if children[0] >= 0 else before
        assert after <= least + 1e-12 * weights[rows].sum()


@pytest.mark.parametrize("criterion", CRITERIA)
def test_skipping_rows_loses_no_split(criterion):
    """Strong features set a high bar, and each has a narrow peak that comes near it."""
    rng = np.random.default_rng(0)
    y = (rng.random(300) < 0.1) + 1.0
    X = np.float32(y[:, None] + rng.normal(scale=0.2, size=(300, 4)))
    nodes, ones = grown(criterion, X, y, max_depth=1), np.ones(300)
    least = twin.least_loss_after_a_split(criterion, X, y[:, None], ones)
    assert_allclose(nodes.impurity[1:] @ nodes.weight[1:], least, atol=1e-12)


@pytest.mark.parametrize("layout", [np.ascontiguousarray, sparse.csr_array])
def test_walks_and_paths(layout):
    rng = np.random.default_rng(0)
    nodes = grown("gini", mixed_columns(rng, 200, missing=True), rng.integers(0, 3, 200))
    queries = mixed_columns(rng, 150, missing=True)
    expected = [twin.path(nodes, row) for row in queries]
    leaves = find_leaves(nodes, layout(queries))
    assert_array_equal(leaves, [path[-1] for path in expected])
    assert_array_equal(paths_to(nodes, leaves).indices, np.concatenate(expected))


def test_pruning_finds_the_cheapest_subtree():
    rng = np.random.default_rng(0)
    nodes = grown("squared_error", mixed_columns(rng, 60), rng.normal(size=60))
    alphas, impurities = pruning_path(nodes)
    assert len(alphas) > 20
    between = np.append((alphas[:-1] + alphas[1:]) / 2, 2 * alphas[-1])
    for alpha, impurity in zip(between, impurities, strict=True):
        _, risk, n_leaves = twin.cheapest_subtree(nodes, alpha)
        smaller, _ = pruned(nodes, alpha)
        is_leaf = smaller.children[:, 0] < 0
        assert is_leaf.sum() == n_leaves
        assert_allclose([impurity, smaller.impurity[is_leaf] @ smaller.weight[is_leaf] / 60], risk)
