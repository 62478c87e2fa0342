"""IsolationForest grows scikit-learn's trees, and is right where scikit-learn is not."""

import pickle

import numpy as np
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.callback import FitCallback
from sklearn.tree import ExtraTreeRegressor, export_text

import fastml
from fastml.ensemble import IsolationForest

TREE_FIELDS = (
    "children_left children_right feature n_node_samples weighted_n_node_samples max_depth"
)


def rows(n_rows=600, n_features=8, seed=0, missing=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    X[:, 1], X[:, 2], X[:, 3] = 7, rng.random(n_rows) < 0.03, X[:, 3].round()
    return np.where(rng.random(X.shape) < missing, np.nan, X)


def both(X, sample_weight=None, **parameters):
    parameters = {"n_estimators": 5, "random_state": 0, **parameters}
    return [
        forest(**parameters).fit(X, sample_weight=sample_weight)
        for forest in (IsolationForest, sklearn.ensemble.IsolationForest)
    ]


def scores(X, **parameters):
    return IsolationForest(n_estimators=20, random_state=0, **parameters).fit(X).score_samples(X)


def assert_same_forest(ours, theirs, queries):
    assert_allclose(ours.score_samples(queries), theirs.score_samples(queries), 1e-13)
    assert_allclose(ours.offset_, theirs.offset_, 1e-13)
    assert (len(ours), ours.max_samples_) == (len(theirs), theirs.max_samples_)
    for name in ("estimators_features_", "estimators_samples_"):
        for mine, original in zip(getattr(ours, name), getattr(theirs, name), strict=True):
            assert_array_equal(mine, original)
    for mine, original in zip(ours, theirs, strict=True):
        assert type(mine) is ExtraTreeRegressor
        assert mine.get_params() == original.get_params()
        assert [name for name in vars(original) if not hasattr(mine, name)] == []
        for field in [*TREE_FIELDS.split(), "threshold", "value", "impurity"]:
            assert_allclose(getattr(mine.tree_, field), getattr(original.tree_, field), 0, 1e-10)


@pytest.mark.parametrize("missing", [0.0, 0.15])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"random_state": 1, "contamination": 0.1},
        {"bootstrap": True},
        {"max_samples": 1},
        {"max_samples": 2, "bootstrap": True, "n_estimators": 9},
        {"max_samples": 5, "max_features": 1},
        {"max_samples": 0.995, "max_features": 0.6},
        {"max_samples": 1.0, "n_estimators": 17},
    ],
    ids=str,
)
def test_same_forest(parameters, missing):
    X, queries = rows(missing=missing), rows(seed=1, missing=0.1)
    queries[0, 0], queries[1, 4] = np.inf, -np.inf
    ours, theirs = both(X, **parameters)
    assert_same_forest(ours, theirs, queries)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize("bootstrap", [False, True])
def test_weights_are_chances(bootstrap, dtype):
    X, weights = rows(), (np.random.default_rng(0).random(600) * 5).astype(dtype)
    weights[::3] = 0
    ours, theirs = both(X, weights, bootstrap=bootstrap)
    assert_same_forest(ours, theirs, X)
    assert weights[np.concatenate(ours.estimators_samples_)].all()


@pytest.mark.parametrize("parameters", [{}, {"bootstrap": True, "contamination": 0.2}], ids=str)
@pytest.mark.parametrize("density", [0.001, 0.3])
def test_same_forest_on_sparse_rows(density, parameters):
    X = sparse.csr_array(rows(400, 500) * (np.random.default_rng(1).random((400, 500)) < density))
    assert_same_forest(*both(X, max_features=0.8, **parameters), X)


def test_a_tree_too_large_for_one_kernel_call():
    X = rows(400_000, 4)
    assert_same_forest(*both(X, n_estimators=1, max_samples=1.0), X[:1000])


def test_a_generator_is_left_where_scikit_learn_leaves_it():
    X, generators = rows(), [np.random.RandomState(3), np.random.RandomState(3)]
    ours = IsolationForest(n_estimators=4, random_state=generators[0]).fit(X)
    theirs = sklearn.ensemble.IsolationForest(n_estimators=4, random_state=generators[1]).fit(X)
    assert_same_forest(ours, theirs, X)
    assert generators[0].random_sample() == generators[1].random_sample()


def test_warm_start():
    X, more = rows(), rows(300, seed=1)
    ours, theirs = both(X, warm_start=True)
    assert len(ours.estimators_) == 5
    ours = pickle.loads(pickle.dumps(ours))
    for model in (ours, theirs):
        model.set_params(n_estimators=12, max_samples=50).fit(more)
    assert_same_forest(ours, theirs, X)

    with pytest.warns(UserWarning, match="without increasing n_estimators"):
        ours.fit(more)
    with pytest.raises(ValueError, match="n_estimators=3 must be larger"):
        ours.set_params(n_estimators=3).fit(more)
    with pytest.raises(ValueError, match="4 features"):
        ours.set_params(n_estimators=20).fit(X[:, :4])
    assert_same_forest(ours, theirs, X)


def test_warm_start_keeps_the_trees_that_were_handed_out():
    model = IsolationForest(n_estimators=3, warm_start=True).fit(rows())
    first = model.estimators_
    assert model.set_params(n_estimators=5).fit(rows()).estimators_[:3] == first
    assert (len(first), len(model.estimators_)) == (3, 5)
    assert model.set_params(warm_start=False).fit(rows()).estimators_[0] is not first[0]


def test_exported_trees_work():
    X = rows(missing=0.1)
    ours, theirs = both(X, max_features=5)
    seen = X[:, ours.estimators_features_[2]]
    assert_array_equal(ours[2].apply(seen), theirs[2].apply(seen))
    assert export_text(ours[2]) == export_text(theirs[2])
    assert ours.estimator_.get_params() == theirs.estimator_.get_params()


@pytest.mark.parametrize("parameters", [{}, {"bootstrap": True}, {"contamination": 0.1}], ids=str)
@pytest.mark.parametrize("n_rows", [1, 10, 50, 100, 256, 1000])
def test_equal_rows_are_all_inliers(n_rows, parameters):
    X = np.full((n_rows, 3), 2.5)
    model = IsolationForest(random_state=0, **parameters).fit(X)
    assert_array_equal(model.score_samples(X), -0.5)
    assert_array_equal(model.predict(X), 1)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("unit", [2.0**-100, 2.0**-30, 2.0**120, 2.0 ** np.arange(-70, 10, 10)])
def test_units_change_nothing(unit, form):
    assert_array_equal(scores(form(rows() * unit)), scores(rows()))


def test_a_shift_changes_nothing():
    X = (rows() * 8).round()
    assert_array_equal(scores(X + 1e6), scores(X))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_tiny_gaps_in_a_wide_column_count_as_none(form):
    X = rows() * 1e-9
    X[0] = 1
    assert_same_forest(*both(form(X)), X)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_infinities_are_isolated_first(form):
    X = rows(200, missing=0.1)[:, :1]
    X[:2, 0] = np.inf, -np.inf
    model = IsolationForest(n_estimators=20, random_state=0).fit(form(X))
    found = model.score_samples(form(X))
    assert found[:2].max() < found[2:].min()
    assert_array_equal(model.score_samples(np.tile(X, (6, 1))), np.tile(found, 6))  # by a sweep


def test_trees_that_meet_no_infinity_are_scikit_learns():
    X = rows()
    X[:, 1], X[0, 0] = np.inf, -np.inf  # a constant column, and a row that is never drawn
    assert_same_forest(*both(X, np.arange(600.0)), X)


def test_nan_in_a_sparse_matrix_is_missing():
    X = rows(missing=0.1) * (rows(seed=1) > 0)
    assert_array_equal(scores(sparse.csr_array(X)), scores(X))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("size", [256, 8000])
def test_threads_and_batches_change_no_bit(size, form):
    X = form(rows(50_000))
    with fastml.config_context(n_threads=1):
        alone = scores(X, max_samples=size)
    model = IsolationForest(n_estimators=20, max_samples=size, random_state=0, n_jobs=3).fit(X)
    assert_array_equal(model.score_samples(X), alone)
    assert_array_equal(model.score_samples(X[777:778]), alone[777:778])


@pytest.mark.parametrize(
    ("parameters", "weights", "cause"),
    [
        ({"max_features": 9}, None, "max_features must be <= n_features"),
        ({"max_samples": 0.001}, None, "max_samples"),
        ({}, np.arange(600) < 100, "Fewer non-zero entries"),
        ({}, np.arange(600) - 1, "Negative values"),
        ({}, np.zeros(600), "non-zero"),
        ({}, np.ones(599), "shape"),
    ],
)
def test_bad_settings_are_refused(parameters, weights, cause):
    with pytest.raises(ValueError, match=cause):
        IsolationForest(**parameters).fit(rows(), sample_weight=weights)


def test_more_samples_than_rows_warns():
    with pytest.warns(UserWarning, match="max_samples will be set to n_samples"):
        assert IsolationForest(max_samples=700).fit(rows()).max_samples_ == 600


def test_a_forest_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError, match="GB"):
        IsolationForest(n_estimators=10**12).fit(rows())


def test_verbose(capsys):
    expected = scores(rows())
    assert capsys.readouterr() == ("", "")
    assert_array_equal(scores(rows(), verbose=2), expected)
    printed = capsys.readouterr()
    assert printed.out.count("Building estimator") == 20
    assert printed.err.count("Done  20 out of  20") == 2


class Recorder(FitCallback):
    def __init__(self, stop):
        self.stop, self.ended = stop, []

    def setup(self, estimator, context):
        pass

    teardown = on_fit_task_begin = setup

    def on_fit_task_end(self, estimator, context, *, X=None, fitted_estimator=None):
        self.ended.append((context.task_name, fitted_estimator.decision_function(X)))
        return self.stop


@pytest.mark.parametrize(("stop", "n_batches"), [(False, 3), (True, 1)])
def test_callbacks_follow_and_stop_a_fit(stop, n_batches):
    X, recorder = rows(), Recorder(stop)
    model = IsolationForest(n_estimators=12, random_state=0, n_jobs=1).set_callbacks(recorder)
    model.fit(X)
    assert [name for name, _ in recorder.ended] == ["trees"] * n_batches + ["fit"]
    assert_allclose(recorder.ended[0][1], both(X, n_estimators=4)[1].decision_function(X), 0, 1e-14)
    assert_same_forest(model, both(X, n_estimators=4 * n_batches)[1], X)
