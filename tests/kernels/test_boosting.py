"""The kernels of AdaBoost and exact gradient boosting against their NumPy twins."""

import operator

import numpy as np
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastml._kernels.boosting import leaves as kernels
from fastml._kernels.boosting.medians import row_medians
from fastml._kernels.boosting.sampling import choose_subset
from fastml._kernels.boosting.weights import LEAST_WEIGHT, flag_misses, reweigh, weigh
from fastml._support.sklearn_compat.forest import read_tree
from fastml.ensemble._ada.learners import resample
from fastml.ensemble._boosted_trees import BoostedTrees, Sweeper
from fastml.ensemble._losses import KINDS
from fastml.ensemble._weak_trees import leaves_of
from fastml.tree._nodes import Nodes
from tests.reference import boosting as twin
from tests.reference.forest import add_values, find_leaves
from tests.reference.losses import derivatives


@pytest.mark.parametrize("size", [1, 77, 200])
def test_a_subset_has_its_size(size):
    draws, chosen = np.random.default_rng(0).random(200), np.empty(200, bool)
    choose_subset(draws, size, chosen)
    assert_array_equal(chosen, twin.subset(draws, size))
    assert chosen.sum() == size


@pytest.mark.parametrize("n_rows", [1, 2, 64, 5000])
@pytest.mark.parametrize("skew", [0, 1, 40])
def test_resampling_draws_what_numpy_draws(n_rows, skew):
    weights = np.random.default_rng(0).random(n_rows) ** skew
    weights[1::3] = 0
    weights /= weights.sum()
    expected = np.random.RandomState(1).choice(n_rows, n_rows, p=weights)
    assert_array_equal(resample(weights, np.random.RandomState(1)), expected)


def test_misses():
    rng, flags = np.random.default_rng(0), np.empty(99, np.uint8)
    winners, leaves = rng.integers(3, size=7), rng.integers(7, size=99)
    labels = rng.integers(3, size=99, dtype=np.uint32)
    flag_misses(winners, leaves, labels, flags)
    assert_array_equal(flags, winners[leaves] != labels)


@pytest.mark.parametrize("n_rows", [1, 8, 203])
def test_reweighting(n_rows):
    rng = np.random.default_rng(0)
    weights = rng.random(n_rows) ** 30 * (np.arange(n_rows) % 5 < 4)
    is_missed, is_present = rng.random(n_rows) < 0.4, weights > 0
    assert_allclose(weigh(weights, is_missed.view("u1")), [weights @ is_missed, weights.sum()])
    raised = weights * 3.0**is_missed
    reweigh(weights, is_missed.view("u1"), 3.0, raised.sum(), is_present.view("u1"))
    assert_allclose(weights, (raised / raised.sum()).clip(min=LEAST_WEIGHT) * is_present)


@pytest.mark.parametrize("n_columns", [1, 2, 3, 8, 51])
@pytest.mark.parametrize("n_values", [2, 1000])
def test_medians_of_rows(n_columns, n_values):
    rng = np.random.default_rng(0)
    values = rng.integers(n_values, size=(300, n_columns)).astype(float)
    weights, found = rng.integers(1, 4, n_columns).astype(float), np.empty(300)
    row_medians(np.c_[values, values], weights, weights.sum() / 2, found)
    assert_array_equal(found, twin.weighted_medians(values, weights))


def test_medians_of_extreme_values():
    choices = [-np.inf, -1.7e308, -5e-324, 0, 5e-324, 1, 1 + 2**-52, 1.7e308, np.inf, np.nan]
    values, found = np.random.default_rng(0).choice(choices, (500, 3)), np.empty(500)
    row_medians(values, np.ones(3), 1.5, found)
    assert_array_equal(found, np.sort(values)[:, 1])


@pytest.mark.parametrize(
    ("name", "n_outputs"), [("binomial", 1), ("exponential", 1), ("multinomial", 3)]
)
def test_sums_of_derivatives(name, n_outputs):
    rng, output = np.random.default_rng(0), n_outputs - 1
    y, raw = rng.integers(max(n_outputs, 2), size=99) * 1.0, rng.normal(size=(n_outputs, 99))
    weights, leaves, sums = rng.random(99), rng.integers(1, 6, 99), np.zeros((7, 2))
    gradients, hessians = (part[output] for part in derivatives(name, 0, y, raw))
    kernels.sum_derivatives(KINDS[name], output, y, -gradients, weights, leaves, sums)
    assert_allclose(sums[:, 0], twin.sums_by_leaf(-gradients, weights, leaves, 7))
    assert_allclose(sums[:, 1], twin.sums_by_leaf(hessians, weights, leaves, 7))


def test_rows_are_grouped_by_leaf():
    leaves = np.random.default_rng(0).choice([1, 2, 5], 50)
    spans, rows = np.empty((7, 2), np.int64), np.empty(50, np.uint32)
    kernels.group_rows(leaves, spans, rows)
    for node, span in enumerate(spans):
        assert_array_equal(rows[slice(*span)], np.flatnonzero(leaves == node))


def neighbouring_floats(n_rows, seed):
    """Halfway between two of these, a threshold is no float32."""
    steps = np.random.default_rng(seed).integers(12, size=(n_rows, 6))
    return ((16 + steps * 2.0**-19) * [1, -1, 1, -1, 1, 1]).astype(np.float32)


def random_trees(*limits):
    X, y = neighbouring_floats(400, 0), np.random.default_rng(0).random(400)
    models = [sklearn.tree.DecisionTreeRegressor(random_state=0, **some) for some in limits]
    return [Nodes(**read_tree(model.fit(X, y).tree_)) for model in models]


SHALLOW = random_trees(
    {"max_depth": 1}, {"min_samples_split": 999}, {"max_depth": 3}, {"max_leaf_nodes": 12}
)
(DEEP,) = random_trees({})


@pytest.mark.parametrize("n_rows", [1, 64, 131])
@pytest.mark.parametrize("order", "CF")
def test_a_sweep_ends_where_a_walk_does(n_rows, order):
    cut_back = DEEP._replace(children=DEEP.children.copy())
    cut_back.children[1] = -1  # as users prune by hand, which leaves nodes that no row reaches
    X, trees = np.asarray(neighbouring_floats(n_rows, 1), order=order), [*SHALLOW, DEEP, cut_back]
    expected = find_leaves(trees, X)
    assert_array_equal(Sweeper(trees, 6).find_leaves(X, 0, 6), expected)
    assert_array_equal(Sweeper(trees, 6).find_leaves(X, 2, 4), expected[:, 2:4])


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("tree", [SHALLOW[1], SHALLOW[2], DEEP], ids=["root", "shallow", "deep"])
def test_leaves_of_any_layout(form, tree):
    X = neighbouring_floats(70, 1)
    assert_array_equal(leaves_of(tree, form(X)), find_leaves([tree], X)[:, 0])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("trees", [SHALLOW, [*SHALLOW[1:], DEEP]], ids=["shallow", "deep"])
@pytest.mark.parametrize("are_votes", [False, True])
def test_sums_are_the_same_to_the_bit_by_any_route(form, trees, are_votes, monkeypatch):
    monkeypatch.setattr("fastml.ensemble._boosted_trees.NODES_PER_TASK", 1)
    monkeypatch.setattr("fastml.ensemble._boosted_trees.LEAVES_AT_ONCE", 3 * 150)
    X, weights, outputs = neighbouring_floats(150, 1), np.array([0.3, 1, -2, 0.7]), [0, 1, 1, 0]
    values = [tree.value[:, 0] - 0.5 for tree in trees]
    if are_votes:
        values = [np.eye(2)[(table[:, 0] > 0) * 1] for table in values]
    reached = list(map(operator.getitem, values, find_leaves(trees, X).T))
    sums, boosted = np.ones((150, 3)), BoostedTrees(trees, values, 6, outputs)
    boosted.add_values(form(X), sums, weights)
    assert_array_equal(sums, add_values(trees, values, outputs, weights, X, np.ones((150, 3))))
    assert_array_equal(list(boosted.staged_values(form(X))), reached)
