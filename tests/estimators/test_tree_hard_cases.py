"""Decision trees on awkward data, and on bad input."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris

from tests.trees import CRITERIA, assert_same_splits, assert_same_tree, both, make_tree, mixed_data

REGRESSION = CRITERIA[2:]


@pytest.fixture
def data():
    return mixed_data(np.random.default_rng(0), 200, 5)


@pytest.mark.parametrize("unit", [1e-30, 1e-9, 1e30])
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_features_in_any_unit(unit, splitter):
    X, y = load_iris(return_X_y=True)
    assert make_tree("gini", splitter=splitter).fit(X * unit, y).score(X * unit, y) == 1


@pytest.mark.parametrize("value", [16, -3e38, 3e38, 0])
def test_neighbouring_floats_are_told_apart(value):
    first = np.nextafter(np.float32(value), np.float32(np.inf))
    X = np.array([[first], [np.nextafter(first, np.float32(np.inf))]])
    assert_array_equal(make_tree("gini").fit(X, [0, 1]).predict(X), [0, 1])


@pytest.mark.parametrize("criterion", REGRESSION)
def test_a_stump_finds_a_step_on_an_offset(criterion):
    x = np.arange(20.0)
    stump = make_tree(criterion, max_depth=1).fit(x[:, None], 1e9 + (x >= 7))
    assert stump.tree_.threshold[0] == 6.5
    assert_array_equal(stump.predict([[0], [19]]), [1e9, 1e9 + 1])


@pytest.mark.parametrize("criterion", REGRESSION)
def test_each_branch_may_have_its_own_offset(criterion):
    x = np.arange(40.0)
    y = 1 + 1e10 * (x >= 20) + (x % 20 >= 7)
    tree = make_tree(criterion).fit(x[:, None], y)
    assert_array_equal(tree.predict(x[:, None]), y)
    assert tree.get_n_leaves() == 4


@pytest.mark.parametrize("criterion", REGRESSION)
@pytest.mark.parametrize("unit", [2.0**-900, 2.0**-40, 2.0**400])
def test_targets_in_any_unit(criterion, unit, data):
    X, y = data[0], np.random.default_rng(0).random(200)
    plain, scaled = (make_tree(criterion, max_depth=3).fit(X, y * u) for u in (1, unit))
    assert_allclose(scaled.predict(X), plain.predict(X) * unit)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("unit", [2.0**-900, 0.25, 2.0**900])
def test_weights_in_any_unit(criterion, unit, data):
    plain = make_tree(criterion, max_depth=4).fit(*data)
    scaled = make_tree(criterion, max_depth=4).fit(*data, np.full(200, unit))
    assert_same_splits(plain, scaled)
    assert scaled.tree_.weighted_n_node_samples[0] == 200 * unit


@pytest.mark.parametrize("criterion", CRITERIA)
def test_weights_are_repeated_or_dropped_rows(criterion, data):
    X, y = data
    copies = np.random.default_rng(0).integers(0, 3, len(y))
    weighted = make_tree(criterion).fit(X, y, copies)
    repeated = make_tree(criterion).fit(X.repeat(copies, axis=0), y.repeat(copies))
    assert_same_splits(weighted, repeated)
    assert_allclose(weighted.predict(X), repeated.predict(X))


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("parameters", [{}, {"max_features": 1}, {"splitter": "random"}])
def test_sparse_is_dense_even_where_sums_round(criterion, parameters):
    rng = np.random.default_rng(0)
    (X, y), weights = mixed_data(rng, 200, 14), rng.random(200)
    stored = sparse.csc_array(np.where(X == 1, 7, X))
    stored.data[stored.data == 7] = 0  # zeros that are stored
    stored.indices, stored.indptr = stored.indices.astype(np.int64), stored.indptr.astype(np.int64)
    dense = make_tree(criterion, **parameters).fit(stored.toarray(), y, weights)
    assert_same_tree(make_tree(criterion, **parameters).fit(stored, y, weights), dense)


def test_a_wide_sparse_matrix_stays_sparse():
    X = sparse.eye_array(300_000, format="csr")  # 360 GB, if dense
    y = np.isin(np.arange(300_000), [5, 77])
    assert_array_equal(make_tree("gini").fit(X, y).predict(X), y)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("X", [np.ones((4, 2)), np.zeros((4, 2)), np.full((4, 2), np.nan)])
def test_constant_features_give_one_leaf(criterion, X):
    tree = make_tree(criterion, ccp_alpha=0.1).fit(X, [1, 1, 1, 1 + (criterion in CRITERIA[:2])])
    assert (tree.get_n_leaves(), tree.get_depth()) == (1, 0)
    assert_array_equal(tree.predict(X), [1] * 4)
    assert_array_equal(tree.feature_importances_, [0, 0])


@pytest.mark.parametrize("criterion", REGRESSION)
def test_a_constant_target_is_one_leaf_with_that_value(criterion, data):
    tree = make_tree(criterion).fit(data[0], np.full(200, 1234.1))
    assert_array_equal(tree.tree_.value, [[[1234.1]]])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_tree_thousands_of_levels_deep(sign):
    x = np.arange(2500)
    X = np.column_stack([sign * x, x // 2])
    ours, theirs = both("gini", X, x % 2, ccp_alpha=1e-9)
    assert ours.get_depth() == 2499
    assert_same_tree(ours, theirs)
    assert_array_equal(ours.predict(X), x % 2)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("direction", [1, -1])
def test_constraints_make_predictions_monotonic(criterion, direction):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = (direction * X[:, 0] + rng.normal(size=300) > 0) + 1
    tree = make_tree(criterion, monotonic_cst=[direction, 0]).fit(X, y, rng.random(300))
    predict = getattr(tree, "predict_proba", tree.predict)
    change = predict(X + np.array([direction / 2, 0])) - predict(X)
    assert change.T.reshape(-1, 300)[-1].min() == 0 < change.max()


@pytest.mark.parametrize(
    ("criterion", "parameters", "changes", "message"),
    [
        ("poisson", {}, {"y": [1, -1, 1]}, "negative"),
        ("poisson", {}, {"y": [0, 0, 0]}, "y is not positive"),
        ("squared_error", {}, {"y": np.array([1, None, 2])}, "y contains NaN"),
        ("gini", {}, {"y": [0.5, 1, 2]}, "continuous"),
        ("gini", {}, {"X": np.eye(3), "y": np.array([0, np.nan, 1])}, "y contains NaN"),
        ("gini", {}, {"y": [0, 1]}, "Number of labels=2"),
        ("gini", {}, {"X": [[1], [-np.inf], [np.nan]]}, "infinity"),
        ("gini", {}, {"X": sparse.csr_array([[1], [np.nan], [0]])}, "NaN"),
        ("gini", {}, {"sample_weight": [0, 0, 0]}, "zero"),
        ("squared_error", {}, {"sample_weight": [1, 1, -2]}, "weights cancel"),
        ("gini", {"class_weight": {0: 0, 1: 0, 2: 0}}, {}, "weight zero"),
        ("gini", {"class_weight": {0: np.nan}}, {}, "class_weight contains NaN"),
        ("gini", {"monotonic_cst": [1]}, {}, "multiclass"),
        ("gini", {"monotonic_cst": [1]}, {"y": np.eye(3)}, "multiple outputs"),
        ("poisson", {"monotonic_cst": [1, 0]}, {}, "has shape 2"),
        ("poisson", {"monotonic_cst": [2]}, {}, "-1, 0 or 1"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_bad_input_is_named(criterion, parameters, changes, message):
    arguments = {"X": [[1], [2], [3]], "y": [0, 1, 2], **changes}
    with pytest.raises(ValueError, match=message):
        make_tree(criterion, **parameters).fit(**arguments)


def test_a_tree_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr("fastml._support.memory.memory_limit", lambda: 50_000)
    with pytest.raises(MemoryError, match="max_depth"):
        make_tree("squared_error").fit(np.arange(2000)[:, None], np.arange(2000))
