"""Exact gradient boosting against scikit-learn's, and on data that trips that up.

Leaves are kept large where models are compared: in a small node, many features part the rows
alike, and rounding chooses among them.
"""

import pickle

import numpy as np
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor

import fastml
import fastml.ensemble
from tests.reference import boosting as twin
from tests.samples import answers, assert_same_answers

LOSSES = ["binomial", "multinomial", "exponential", "squared_error", "absolute_error", "huber"]
every_loss = pytest.mark.parametrize("loss", LOSSES)
both_kinds = pytest.mark.parametrize("loss", ["multinomial", "huber"])


def data(loss, n_rows=400, seed=3):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5)) * (rng.random((n_rows, 5)) < [1, 1, 0.5, 1, 1])
    y = X[:, 0] + X[:, 1] * X[:, 2] + 0.5 * rng.normal(size=n_rows)
    if loss in ("binomial", "exponential"):
        return X, np.where(y > 0.3, -4, 7)
    return X, np.digitize(y, [-0.5, 0.8]) * 3 if loss == "multinomial" else y


def make(loss, module=fastml.ensemble, **parameters):
    parameters = {"n_estimators": 6, "min_samples_leaf": 30, "random_state": 0, **parameters}
    if loss in ("binomial", "multinomial"):
        return module.GradientBoostingClassifier(**parameters)
    if loss == "exponential":
        return module.GradientBoostingClassifier(loss=loss, **parameters)
    return module.GradientBoostingRegressor(loss=loss, **parameters)


def both(loss, **parameters):
    return [
        clone(make(loss, module, **parameters)) for module in (fastml.ensemble, sklearn.ensemble)
    ]


def assert_same_model(ours, theirs, X):
    assert_allclose(ours.apply(X), theirs.apply(X))
    for method in "predict", "predict_proba", "decision_function":
        if hasattr(theirs, method) and (method != "predict" or not hasattr(theirs, "classes_")):
            assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-10)
            stages = (list(getattr(model, f"staged_{method}")(X)) for model in (ours, theirs))
            assert_allclose(*stages, atol=1e-10)
    if hasattr(theirs, "classes_"):
        assert_array_equal(ours.predict(X), theirs.predict(X))
        assert_array_equal(list(ours.staged_predict(X)), list(theirs.staged_predict(X)))
    records = "train_score_ oob_scores_ oob_score_ oob_improvement_ feature_importances_"
    for name in f"{records} n_estimators_ max_features_ n_trees_per_iteration_".split():
        assert hasattr(ours, name) == hasattr(theirs, name), name
        if hasattr(theirs, name):
            assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-10, err_msg=name)
    assert len(ours) == len(theirs)
    assert ours.estimators_.shape == theirs.estimators_.shape
    for mine, original in zip(ours.estimators_.flat, theirs.estimators_.flat, strict=True):
        assert mine.max_depth == original.max_depth
        for name in "feature", "threshold", "value", "impurity", "n_node_samples":
            assert_allclose(getattr(mine.tree_, name), getattr(original.tree_, name), atol=1e-10)


SETTINGS = [
    {},
    {"subsample": 0.6, "max_features": "sqrt", "random_state": 2},
    {"max_leaf_nodes": 5, "max_depth": None, "learning_rate": 0.5},
    {"ccp_alpha": 0.005, "min_weight_fraction_leaf": 0.08, "init": "zero"},
    {"min_impurity_decrease": 0.004, "min_samples_split": 0.2},
    {"n_iter_no_change": 2, "tol": 0.03, "n_estimators": 40, "validation_fraction": 0.25},
]


@every_loss
@pytest.mark.parametrize("parameters", SETTINGS, ids=",".join)
def test_same_model(loss, parameters):
    X, y = data(loss)
    is_weighted = (LOSSES.index(loss) + SETTINGS.index(parameters)) % 2
    weights = np.random.default_rng(1).random(len(y)) * (np.arange(len(y)) % 9 > 0)
    ours, theirs = (m.fit(X, y, weights if is_weighted else None) for m in both(loss, **parameters))
    assert_same_model(ours, theirs, data(loss, 50, seed=1)[0])


@pytest.mark.parametrize("alpha", [0.1, 0.25, 0.5, 0.875])
def test_same_quantiles(alpha):
    X, y = data("quantile")
    weights = np.random.default_rng(1).random(len(y)) if alpha == 0.1 else None
    assert_same_model(*(m.fit(X, y, weights) for m in both("quantile", alpha=alpha)), X)


@both_kinds
@pytest.mark.parametrize("form", [sparse.csc_array, np.asfortranarray])
@pytest.mark.parametrize("n_iter_no_change", [None, 3])
def test_bags_of_rows_that_lie_by_columns(loss, form, n_iter_no_change):
    X, y = data(loss)
    weights = np.random.default_rng(1).random(len(y))
    models = both(loss, subsample=0.7, n_iter_no_change=n_iter_no_change)
    assert_same_model(*(model.fit(form(X), y, weights) for model in models), form(X))


def test_nodes_with_vanishing_gradients_count_as_pure():
    X, y = load_iris(return_X_y=True)
    models = both("multinomial", min_samples_leaf=1, n_estimators=40, learning_rate=0.8)
    assert_allclose(*(model.fit(X, y).decision_function(X) for model in models), atol=1e-3)


def test_small_leaves_take_the_steps_of_the_twin():
    X, y = data("binomial")
    model = make("binomial", min_samples_leaf=1, max_depth=6).fit(X, y)
    expected = twin.logistic_descent(y > 0, model.apply(X)[:, :, 0], model.learning_rate)
    assert_allclose(model.decision_function(X), expected)


@both_kinds
def test_small_leaves_score_as_well(loss):
    models = both(loss, min_samples_leaf=1, n_estimators=15)
    ours, theirs = (m.fit(*data(loss)).score(*data(loss, 2000, seed=1)) for m in models)
    assert ours == pytest.approx(theirs, abs=0.01)


@pytest.mark.parametrize(
    ("loss", "init"),
    [("binomial", LogisticRegression()), ("multinomial", LogisticRegression()),
     ("exponential", LogisticRegression()), ("squared_error", LinearRegression())],
)  # fmt: skip
def test_any_estimator_can_give_the_start(loss, init):
    X, y = data(loss)
    assert_same_model(*(model.fit(X, y) for model in both(loss, init=init)), X)


def test_a_start_that_takes_no_weights_is_refused():
    X, y = data("huber")
    with pytest.raises(ValueError, match="KNeighborsRegressor does not support sample weights"):
        make("huber", init=KNeighborsRegressor()).fit(X, y, np.ones(len(y)))


@every_loss
def test_the_default_start_is_scikit_learns(loss):
    X, y = data(loss)
    ours, theirs = (model.fit(X, y).init_ for model in both(loss))
    assert ours.get_params() == theirs.get_params()
    method = "predict_proba" if hasattr(theirs, "classes_") else "predict"
    assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X))


@both_kinds
def test_a_warm_start_goes_on_where_the_fit_ended(loss):
    X, y = data(loss)
    whole = make(loss, subsample=0.8, min_samples_leaf=1).fit(X, y)
    resumed = clone(whole).set_params(n_estimators=2, warm_start=True).fit(X, y)
    resumed = pickle.loads(pickle.dumps(resumed)).set_params(n_estimators=6).fit(X, y)
    assert_same_answers(answers(resumed, X), answers(whole, X))
    assert_array_equal(resumed.oob_improvement_, whole.oob_improvement_)

    models = [model.fit(X, y) for model in both(loss, warm_start=True)]
    first = models[0].estimators_[0, 0]
    for model in models:
        model.set_params(n_estimators=9, max_depth=2, subsample=0.5).fit(X, y)
    assert models[0].estimators_[0, 0] is first
    assert_same_model(*models, X)


def test_a_warm_start_judges_early_stopping_by_the_latest_stage():
    X, y = data("squared_error")
    model = make("squared_error", n_iter_no_change=2, tol=0.01, n_estimators=500, warm_start=True)
    n_stages = model.fit(X, y).n_estimators_
    assert 10 < n_stages < model.fit(X, y).n_estimators_ <= n_stages + 4


def test_a_warm_start_refuses_other_data_and_survives_that():
    X, y = data("multinomial")
    model = make("multinomial", warm_start=True).fit(X, y).set_params(n_estimators=8)
    expected = clone(model).fit(X, y)
    with pytest.raises(ValueError, match="needs the classes"):
        model.fit(X, y > 0)
    with pytest.raises(ValueError, match="4 features"):
        model.fit(X[:, :4], y)
    with pytest.raises(ZeroDivisionError):
        model.fit(X, y, monitor=lambda *_: 1 / 0)
    assert len(model) == len(model.train_score_) == 6
    assert_same_answers(answers(model.fit(X, y), X), answers(expected, X))


def test_a_monitor_sees_the_model_so_far_and_can_stop_it():
    X, y = data("binomial")

    def monitor(stage, model, state):
        assert model.estimators_.shape == (stage + 1, 1)
        assert model.train_score_[stage] > 0
        assert_array_equal(model.decision_function(state["X"]), state["raw_predictions"][:, 0])
        return stage == 3

    model = make("binomial").fit(X, y, monitor=monitor)
    assert model.n_estimators_ == len(model.train_score_) == 4


@pytest.mark.parametrize("parameters", [{"verbose": 1}, {"verbose": 2, "subsample": 0.5}])
def test_verbose_prints_the_same_table(parameters, capsys):
    tables = []
    for model in both("squared_error", n_estimators=32, **parameters):
        model.fit(*data("squared_error"))
        lines = capsys.readouterr().out.splitlines()
        tables.append([lines[0], *(line[:-16] for line in lines[1:])])
    assert tables[0] == tables[1]


@both_kinds
def test_predictions_follow_edits(loss):
    X, y = data(loss)
    ours, theirs = (model.fit(X, y) for model in both(loss))
    before = answers(ours, X)
    assert "estimators_" not in vars(ours)
    foreign = theirs.estimators_[-1, -1]
    for model in ours, theirs:
        model.estimators_ = model.estimators_[1:4]
        model.estimators_[0, 0] = foreign
        model.set_params(learning_rate=0.3)
    ours = pickle.loads(pickle.dumps(ours))
    assert_same_answers(answers(ours, X), answers(theirs, X), 1e-10)
    assert answers(ours, X)["apply 0"].shape != before["apply 0"].shape
    for model in ours, theirs:
        model.set_params(warm_start=True).fit(X, y)
    assert_same_model(ours, theirs, X)


@both_kinds
def test_a_pickle_is_smaller(loss):
    for n_estimators in 1, 20:
        models = [model.fit(*data(loss)) for model in both(loss, n_estimators=n_estimators)]
        assert len(pickle.dumps(models[0])) < len(pickle.dumps(models[1]))


def test_threads_over_classes_change_no_bit():
    X, y = data("multinomial", 11_000)
    found = []
    for n_threads in 1, 3:
        with fastml.config_context(n_threads=n_threads):
            found.append(answers(make("multinomial", subsample=0.5).fit(X, y), X[:500]))
    assert_same_answers(*found)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber"])
@pytest.mark.parametrize(("scale", "offset"), [(2.0**-40, 0), (2.0**300, 0), (1, 2.0**30)])
def test_units_and_offsets_change_nothing(loss, scale, offset):
    X, y = data(loss)
    moved = make(loss).fit(X * 2.0**-30, y * scale + offset).predict(X * 2.0**-30)
    assert_allclose((moved - offset) / scale, make(loss).fit(X, y).predict(X), atol=1e-5)


@both_kinds
@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**1020])
def test_the_unit_of_weights_changes_nothing(loss, scale):
    X, y = data(loss)
    weights = np.random.default_rng(1).uniform(0.5, 1, len(y))
    assert_same_answers(*(answers(make(loss).fit(X, y, w), X) for w in (weights, weights * scale)))


@every_loss
def test_weights_drop_and_repeat_rows(loss):
    X, y = data(loss)
    counts = np.arange(len(y)) % 4 * 7 + np.arange(len(y)) % 5
    model = make(loss, min_samples_leaf=1, min_weight_fraction_leaf=0.1)
    weighted = answers(clone(model).fit(X, y, counts), X)
    repeated = model.fit(X.repeat(counts, axis=0), y.repeat(counts), np.ones(counts.sum()))
    assert_same_answers(weighted, answers(repeated, X), 1e-9)


@every_loss
def test_constant_or_separable_data_gives_finite_answers(loss):
    y = np.arange(12) % (3 if loss == "multinomial" else 2)
    for X in np.ones((12, 2)), y[:, None]:
        model = make(loss, min_samples_leaf=1, n_estimators=60, learning_rate=1.0).fit(X, y)
        assert np.isfinite([*model.predict(X), *model.train_score_]).all()
        assert model.feature_importances_.sum() == (X.shape[1] == 1)
    assert_allclose(model.predict(X), y)


def test_bad_fits_name_their_cause():
    X, y = data("squared_error", 40)
    with pytest.raises(ValueError, match="learning_rate"), np.errstate(all="ignore"):
        make("squared_error", learning_rate=1e200).fit(X, y)
    with pytest.raises(ValueError, match="only rows of weight zero"):
        make("squared_error", subsample=0.1).fit(X, y, np.arange(40) == 0)
    with pytest.raises(ValueError, match="y contains NaN"):
        make("squared_error").fit(X, np.array([None, *y[1:]]))
