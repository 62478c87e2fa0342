"""The packed forest and the bootstrap against their twins."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastml._kernels.forest.bootstrap import fill_urn
from fastml._kernels.forest.leaves import keep_undecided
from fastml.ensemble import RandomForestClassifier, _sampling
from fastml.ensemble._packed import PackedTrees
from fastml.tree._nodes import Nodes
from tests.reference import forest as twin

TINY, HUGE = np.finfo(np.float32).smallest_subnormal, np.finfo(np.float32).max
VALUES = np.array([-HUGE, -1, -0.1, -TINY, -0.0, 0.0, TINY, 0.1, 1, 16, 16.000002, HUGE], "f4")
# On the values, a hair to either side of them, and between neighbouring float32 numbers.
THRESHOLDS = np.r_[np.outer(VALUES.astype(float), [1, 1 - 1e-12, 1 + 1e-12]).ravel(), 16.000001]


def random_tree(rng, n_splits, features):
    """Split leaves in any order, as best-first growth does."""
    n_nodes = 2 * n_splits + 1
    children, leaves = np.full((n_nodes, 2), -1, np.int32), [0]
    for left in range(1, n_nodes, 2):
        children[leaves.pop(rng.integers(len(leaves)))] = left, left + 1
        leaves += [left, left + 1]
    return Nodes(
        children=children,
        feature=rng.choice(features, n_nodes).astype(np.int32),
        threshold=rng.choice([*THRESHOLDS, np.inf], n_nodes),
        missing_left=rng.random(n_nodes) < 0.5,
        impurity=np.zeros(n_nodes),
        n_rows=np.where(np.arange(n_nodes) == 0, n_splits + 1, 1).astype(np.int32),
        weight=np.ones(n_nodes),
        value=np.zeros((n_nodes, 1, 1)),
        depth=n_splits,
    )


def random_values(rng, tree, width):
    """Half of the nodes hold a plain vote."""
    values = rng.dirichlet(np.ones(width + 1), len(tree.feature))[:, :width]
    is_vote = rng.random(len(values)) < 0.5
    values[is_vote] = np.eye(width)[rng.integers(width, size=is_vote.sum())]
    return values


@pytest.mark.parametrize(("n_rows", "n_trees"), [(1, 300), (7, 50), (129, 5), (1100, 3)])
@pytest.mark.parametrize("width", [1, 2, 11])
@pytest.mark.parametrize("form", ["plain", "missing", "few features", "sparse"])
def test_sums_and_leaves_equal_the_twins_to_the_bit(n_rows, n_trees, width, form):
    rng = np.random.default_rng(n_rows + width)
    features = [3, 17, 18] if form in ("few features", "sparse") else range(21)
    trees = [random_tree(rng, rng.choice([0, 1, 5, 60]), features) for _ in range(n_trees)]
    values, outputs = [random_values(rng, t, width) for t in trees], np.arange(n_trees) % 3
    X = rng.choice([*VALUES, np.nan] if form == "missing" else VALUES, (n_rows, 21))
    held = sparse.csr_array(X) if form == "sparse" else X
    packed, leaves = PackedTrees(trees, values, 21, outputs), twin.find_leaves(trees, X)
    assert_array_equal(packed.find_leaves(held), leaves)
    assert_array_equal(packed.find_leaves(held, 1, n_trees - 1), leaves[:, 1:-1])

    zeros = np.zeros((n_rows, width + 2))
    expected = twin.add_values(trees, values, outputs, np.ones(n_trees), X, zeros) / n_trees
    assert_array_equal(packed.mean_values(held), expected)

    weights, sums = rng.normal(size=n_trees - 2), rng.normal(size=(n_rows, width + 2))
    expected = twin.add_values(trees[1:-1], values[1:-1], outputs[1:-1], weights, X, sums.copy())
    packed.add_values(held, sums, weights, first=1)
    assert_array_equal(sums, expected)


@pytest.mark.parametrize(("width", "scale"), [(1, 1), (2, 1), (5, 1), (2, 3), (2, -1)])
def test_calling_an_election_early_changes_no_winner(width, scale):
    """The later trees mostly disagree with the earlier ones, so leads are lost and ties occur."""
    rng = np.random.default_rng(width)
    trees = [random_tree(rng, 12, range(4)) for _ in range(40)]
    values = [random_values(rng, tree, width) for tree in trees]
    for t, table in enumerate(values):
        table[rng.random(len(table)) < 0.8] = np.eye(width)[0 if t < 21 else -1]
        table *= scale if t >= 34 else 1
    packed, X = PackedTrees(trees, values, 4), rng.choice(VALUES, (3000, 4))
    assert_array_equal(packed.elect(X), packed.mean_values(X).argmax(axis=1))


def test_a_row_is_undecided_while_a_tie_is_within_reach():
    sums = np.array([[7.0, 3, 0], [1, 6, 3], [0, 2, 8], [5, 5, 0]])
    rows = np.arange(4, dtype=np.uint32)
    assert rows[: keep_undecided(sums, 4, rows)].tolist() == [0, 1, 3]


def test_a_forests_shares_are_the_mean_of_its_trees():
    rng = np.random.default_rng(0)
    X, y = rng.random((400, 5), np.float32), rng.integers(0, 3, 200)
    forest = RandomForestClassifier(9, min_samples_leaf=3, random_state=0).fit(X[:200], y)
    trees = [Nodes(**tree._nodes) for tree in forest.estimators_]
    assert_array_equal(forest.predict_proba(X), twin.mean_shares(trees, X))


def test_a_copy_reads_its_own_values():
    tree, values = random_tree(np.random.default_rng(0), 3, range(2)), np.full((7, 1), 5.0)
    packed = copy.deepcopy(PackedTrees([tree], [values], 2))
    values[:] = 0
    assert packed.mean_values(np.zeros((1, 2))) == 5


def test_infinity_is_refused_beside_nan_and_in_an_unused_feature():
    tree, X = random_tree(np.random.default_rng(0), 3, [0]), np.full((9000, 9), np.nan)
    X[-1, 5] = -np.inf
    with pytest.raises(ValueError, match="infinity"):
        PackedTrees([tree], [np.ones((7, 1))], 9).find_leaves(X)


def test_arguments_that_would_lead_a_kernel_astray_are_refused():
    tree, X = random_tree(np.random.default_rng(0), 3, range(2)), np.zeros((5, 2))
    packed = PackedTrees([tree], [np.ones((7, 2))], 2)
    for cause, call in {
        "1 features": lambda: packed.find_leaves(X[:, :1]),
        "1 trees": lambda: packed.add_values(X, np.zeros((5, 2)), [1, 1]),
        "2 outputs": lambda: packed.add_values(X, np.zeros((5, 1))),
        "same classes": lambda: PackedTrees([tree] * 2, [np.ones((7, 2)), np.ones((7, 1))], 2),
    }.items():
        with pytest.raises(ValueError, match=cause):
            call()


@pytest.mark.parametrize("n_rows", [1, 2, 64, 65, 1000])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_bootstrap_draws_what_numpy_draws(n_rows, is_weighted, monkeypatch):
    monkeypatch.setattr(_sampling, "DRAWS_PER_CALL", 700)
    weights = np.random.default_rng(0).integers(0, 3, n_rows) ** 8.0
    weights[n_rows // 2] = 1
    chances = weights / weights.sum() if is_weighted else None
    sampling = _sampling.Sampling(n_rows, 2000, chances)
    for seed in 0, 2**31 - 2:
        counts, split_seed = _sampling.draw_for_tree(sampling, fill_urn(chances), seed)
        assert_array_equal(counts, twin.bootstrap_counts(seed, n_rows, 2000, chances))
        assert split_seed == np.random.RandomState(seed).randint(2**31 - 1)
