"""The tree kernels against their twins."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastml._kernels._jit import kernel
from fastml._kernels.tree.entries import reverse, rounded_down
from fastml._kernels.tree.sorting import LEAST_SPARE, sort
from fastml.tree._columns import compacted, read_columns
from fastml.tree._nodes import Nodes, find_leaves, paths_to
from fastml.tree._pruning import pruned, pruning_path
from fastml.tree._tables import binned, sorted_lists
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
    columns = read_columns(layout(X))
    profiles = columns.profiles
    assert_array_equal(profiles["n_nonzero"], (X != 0).sum(axis=0))
    assert_array_equal(profiles["has_missing"], np.isnan(X).any(axis=0))
    assert_array_equal(profiles["gap"] > 0, np.fmax.reduce(X) > np.fmin.reduce(X))
    for source in [columns, compacted(columns)] if columns.step else [columns]:
        lists = sorted_lists(source)
        for column, span in zip(X.T, lists.spans, strict=True):
            entries = lists.entries[span.start :][: span.length]
            values, rows = twin.sorted_column(column, np.arange(n_rows))
            assert_array_equal(entries, twin.entries(values, rows))


@pytest.mark.parametrize(("n_levels", "is_coded"), [(1, True), (256, True), (257, False)])
def test_few_levels_are_coded(n_levels, is_coded):
    X = np.float32(np.arange(1200).reshape(-1, 1) % n_levels / 7)
    X[X == 0] = np.nan
    columns = compacted(read_columns(np.hstack([X, -X])))
    assert_array_equal(columns.profiles["is_coded"], is_coded)
    decoded = columns.levels[1][columns.codes[1200:]] if is_coded else columns.values[1200:]
    assert_array_equal(decoded, -X[:, 0])


@pytest.mark.parametrize("prepare", [lambda columns: columns, compacted], ids=["plain", "coded"])
@pytest.mark.parametrize(("n_rows", "entries_per_bin"), [(30, 256), (3000, 256), (3000, 1)])
def test_bins_are_ordered_and_hold_their_rows(n_rows, entries_per_bin, prepare, monkeypatch):
    monkeypatch.setattr("fastml.tree._tables.ENTRIES_PER_BIN", entries_per_bin)
    rng = np.random.default_rng(0)
    X = mixed_columns(rng, n_rows)
    X[:, 4] = np.round(X[:, 0] * 90) * (X[:, 1] != 0)  # frequent values among rare ones
    columns = prepare(read_columns(X))
    bins = binned(sorted_lists(columns), columns)
    for feature, (count, codes, bin_of, (lowest, highest)) in enumerate(zip(*bins, strict=True)):
        if columns.profiles["is_coded"][feature]:
            codes = columns.codes.reshape(-1, n_rows)[feature]
        column, places = X[:, feature], bin_of[codes]
        most = np.clip(np.count_nonzero(column) // entries_per_bin, 32, 256)
        assert min(len(np.unique(column)), most * 3 // 4) <= count <= most
        assert (lowest[: count - 1] > highest[1:count]).all()
        assert_array_equal(lowest[:count], [column[places == k].min() for k in range(count)])
        assert_array_equal(highest[:count], [column[places == k].max() for k in range(count)])


@kernel
def sort_and_reverse(entries, spare):
    sort(entries, spare)
    reverse(entries)


@pytest.mark.parametrize("n_levels", [1, 3, 50, 10**6])
def test_sorting_with_the_least_room(n_levels):
    rng = np.random.default_rng(n_levels)
    for size in [*range(70), 127, 128, 129, 1001, 5000]:
        values = np.float32(rng.integers(n_levels, size=size) - n_levels // 2)
        entries = twin.entries(values, np.arange(size))
        sort_and_reverse(entries, np.empty(size // 2 + LEAST_SPARE, np.int64))
        rows = np.argsort(values, kind="stable")[::-1]
        assert_array_equal(entries, twin.entries(values[rows], rows))


@pytest.mark.parametrize("threshold", [0.0, 1e-60, -1e-60, 0.1, -0.1, 0.7, -0.7, 1.5, 2.0**24 + 1])
def test_thresholds_round_down(threshold):
    limit = rounded_down(np.float64(threshold))
    assert float(limit) <= threshold < float(np.nextafter(limit, np.float32(np.inf)))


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


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_a_tree_predicts_what_the_lessons_does(criterion):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 200, (2000, 5)) / 1
    y = X[:, :3].sum(axis=1) + 50 * rng.normal(size=2000)
    if criterion == "gini":
        y = np.digitize(y, [250, 350])
    tree, Y = make_tree(criterion, max_depth=4).fit(X, y), y[:, None]
    if criterion == "gini":
        assert_allclose(tree.predict_proba(X), twin.fitted_values(X, np.eye(3)[y], 4))
    else:
        assert_allclose(tree.predict(X), twin.fitted_values(X, Y, 4)[:, 0])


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
