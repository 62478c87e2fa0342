"""IsolationForest's `max_depth` and `path_length`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import fastml
from fastml.ensemble import IsolationForest
from fastml.ensemble._isolation.trees import roots_of
from tests.reference import isolation as twin
from tests.samples import blobs

X = blobs(300)[0]
X[:9] = X[0]
QUERIES = np.vstack([X[:20], 3 * blobs(20, seed=1)[0]])


def forest(**parameters):
    return IsolationForest(**{"n_estimators": 9, "random_state": 0} | parameters)


@pytest.mark.parametrize("max_depth", [1, 3, 12, None, 10**30])
def test_trees_are_those_of_sklearns_grower(max_depth):
    model = forest(max_depth=max_depth).fit(X)
    targets = np.random.RandomState(0).random_sample(len(X))
    limit = None if max_depth == 10**30 else max_depth
    assert model.estimator_.max_depth == limit
    parts = model.estimators_, model.estimators_samples_, model.estimators_features_
    for tree, rows, features in zip(*parts, strict=True):
        assert tree.max_depth == limit
        expected = clone(tree).fit(X[rows][:, features], targets[rows]).tree_
        for field in ("children_right", "feature", "threshold", "value", "max_depth"):
            assert_allclose(getattr(tree.tree_, field), getattr(expected, field), err_msg=field)


@pytest.mark.parametrize("max_depth", ["auto", 2, None])
@pytest.mark.parametrize("options", [{}, {"bootstrap": True, "max_samples": 40}])
def test_path_length_equals_its_twin_and_gives_the_score(max_depth, options):
    model = forest(max_depth=max_depth, **options).fit(X)
    trees = np.split(model._nodes, roots_of(model._trees)[1:])
    expected = twin.mean_path_lengths(trees, np.float32(QUERIES))
    assert_allclose(model.path_length(QUERIES), expected)
    typical = twin.unsuccessful_search(model.max_samples_)
    assert_allclose(model.score_samples(QUERIES), -(2 ** (-expected / typical)))


def test_trees_deeper_than_a_byte_can_count():
    rows = np.eye(400)  # each split takes off one row
    model = forest(n_estimators=2, max_depth=None, max_samples=1.0).fit(rows)
    assert [tree.get_depth() for tree in model.estimators_] == [399, 399]
    assert model.path_length(rows).sum() == pytest.approx(399 * 400 / 2 + 399)


def test_a_warm_start_may_change_the_depth():
    model = forest(n_estimators=2, max_depth=2, warm_start=True).fit(X)
    model.set_params(n_estimators=3, max_depth=10).fit(X)
    assert [tree.get_depth() for tree in model.estimators_] == [2, 2, 10]


@pytest.mark.parametrize("max_depth", [4, None])
def test_forms_threads_batches_and_pickles_change_no_bit(max_depth):
    many = np.tile(QUERIES, (500, 1))
    with fastml.config_context(n_threads=1):
        expected = forest(max_depth=max_depth).fit(X).path_length(QUERIES)
    model = pickle.loads(pickle.dumps(forest(max_depth=max_depth, n_jobs=3).fit(X)))
    assert_array_equal(model.path_length(many), np.tile(expected, 500))
    for form in (np.float32, pd.DataFrame, sparse.csr_array):
        assert_array_equal(clone(model).fit(form(X)).path_length(form(QUERIES)), expected)


def test_one_row_needs_no_split():
    assert forest(max_depth=None).fit(X[:1]).path_length(X[:2]).tolist() == [0, 0]


@pytest.mark.parametrize("max_depth", [0, 2.5, "deep"])
def test_bad_depths(max_depth):
    with pytest.raises(ValueError, match="'max_depth' parameter"):
        forest(max_depth=max_depth).fit(X)


def test_bad_queries():
    with pytest.raises(NotFittedError):
        forest().path_length(X)
    with pytest.raises(ValueError, match="3 features"):
        forest().fit(X).path_length(X[:, :3])


def test_neither_can_fall_back(monkeypatch):
    monkeypatch.delenv("FASTML_STRICT")
    known = IsolationForest._known_parameters.replace("bootstrap", "")
    monkeypatch.setattr(IsolationForest, "_known_parameters", known)
    with pytest.raises(ValueError, match=r"max_depth=None cannot be combined with .* bootstrap"):
        forest(max_depth=None, bootstrap=True).fit(X)
    with pytest.warns(fastml.FallbackWarning):
        model = forest(bootstrap=True).fit(X)
    with pytest.raises(ValueError, match="path_length needs a model that fastml fitted"):
        model.path_length(X)
