"""The ensembles, whose models from chunks are as good as those from memory."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.callback import FitCallback
from sklearn.metrics import mean_pinball_loss, roc_auc_score

import fastml.dask
from fastml.dask import _chunks, _groups, _quantiles
from fastml.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
)
from fastml.ensemble import HistGradientBoostingClassifier as BoostedClassifier
from fastml.ensemble import HistGradientBoostingRegressor as BoostedRegressor
from tests.dask.clusters import FEWER, chunked, fit_both_ways, groups, some_weights

pytestmark = pytest.mark.usefixtures("in_this_process")
ROWS, LABELS = groups(n_rows=1800)
(X, X_TEST), (Y, Y_TEST) = (ROWS[::2], ROWS[1::2]), (LABELS[::2], LABELS[1::2])
NOISE = np.random.default_rng(0).gamma(4, 0.25, len(ROWS))
AMOUNTS, AMOUNTS_TEST = ((ROWS[:, 0] ** 2 + np.abs(ROWS[:, 1]) + 1) * NOISE).reshape(-1, 2).T
FORESTS = [RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor]
WEIGHTS = pytest.mark.parametrize("weights", [None, some_weights()], ids=["even", "weighted"])


def targets_for(model):
    return (Y, Y_TEST) if is_classifier(model) else (AMOUNTS, AMOUNTS_TEST)


@WEIGHTS
@pytest.mark.parametrize("forest", FORESTS)
def test_a_forest_whose_sample_holds_all_rows_is_the_one_from_memory(forest, weights):
    model = forest(7, random_state=0)
    ours, expected = fit_both_ways(model, X, targets_for(model)[0], weights)
    assert_allclose(ours.predict(X_TEST), expected.predict(X_TEST))
    assert_allclose(ours.feature_importances_, expected.feature_importances_)
    assert len(ours.estimators_) == 7


@WEIGHTS
@pytest.mark.parametrize("forest", FORESTS)
def test_a_forest_on_samples_of_sorted_chunks_is_as_good(forest, weights, monkeypatch):
    monkeypatch.setattr(_groups, "SAMPLED_ROWS", 500)
    model = forest(30, min_samples_leaf=3, random_state=0)
    y, y_test = targets_for(model)
    ours, expected = fit_both_ways(model, X, y, weights)
    assert ours.estimators_[0].tree_.n_node_samples[0] <= 500
    assert ours.score(X_TEST, y_test) > expected.score(X_TEST, y_test) - 0.04


@pytest.mark.parametrize("kind", [RandomForestClassifier, IsolationForest])
def test_a_sample_of_sparse_rows_counts_only_their_stored_values(kind, monkeypatch):
    monkeypatch.setattr(_groups, "SAMPLED_VALUES", 5 * 600)
    wide = sparse.hstack([X, sparse.csr_array((len(X), 995))], "csr")
    model = fastml.dask.fit(kind(n_estimators=5, random_state=0), chunked(wide), Y)
    assert max(rows.max() for rows in model.estimators_samples_) > 400


@pytest.mark.parametrize("kind", [RandomForestClassifier, IsolationForest])
def test_a_sample_that_no_worker_can_hold_is_refused(kind, monkeypatch):
    monkeypatch.setattr(_groups, "SAMPLED_ROWS", 100)
    monkeypatch.setattr(_chunks, "memory_limit", lambda: X.nbytes)
    fastml.dask.fit(kind(n_estimators=1, max_samples=0.4), chunked(X), Y)
    with pytest.raises(MemoryError, match=r"sample of 540 rows needs .* Lower max_samples"):
        fastml.dask.fit(kind(n_estimators=1, max_samples=0.6), chunked(X), Y)


class StopsAtOnce(FitCallback):
    def __init__(self):
        self.tasks = []

    def setup(self, estimator, context):
        pass

    teardown = on_fit_task_begin = setup

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        self.tasks.append(context.task_name)
        self.last_model = fitted_estimator
        return True

    def __reduce__(self):
        raise AssertionError("A callback should stay with the client.")


@pytest.mark.parametrize(
    "model", [RandomForestClassifier(), IsolationForest(contamination=0.1)], ids=str
)
def test_a_callback_sees_a_forest_s_waves_and_then_the_whole(model, monkeypatch):
    monkeypatch.setattr(_groups, "SAMPLED_ROWS", 5 * 256)
    with fastml.config_context(n_threads=2):
        fastml.dask.fit(model.set_callbacks(callback := StopsAtOnce()), chunked(X), Y)
    assert (callback.tasks, len(model.estimators_)) == (["trees", "fit"], 10)
    assert_array_equal(callback.last_model.predict(X), model.predict(X))


def test_all_trees_know_a_class_that_their_sample_lacks(monkeypatch):
    monkeypatch.setattr(_groups, "SAMPLED_ROWS", 50)
    y = np.array(["fox", "hen", "owl"], object)[Y]
    y[5] = "gnu"
    model = fastml.dask.fit(RandomForestClassifier(20, random_state=0), chunked(X), y)
    assert model.classes_.tolist() == ["fox", "gnu", "hen", "owl"]
    assert model.score(X, y) > 0.8


def test_a_forest_takes_sparse_chunks_and_several_outputs():
    model, y = RandomForestClassifier(6, random_state=0), np.column_stack([Y, X[:, 0] > 0])
    ours, expected = fit_both_ways(model, sparse.csr_array(X), y)
    assert_array_equal(ours.predict(X_TEST), expected.predict(X_TEST))


@pytest.mark.parametrize("sampled_rows", [10**6, 600])
def test_an_isolation_forest_is_as_good(sampled_rows, monkeypatch):
    monkeypatch.setattr(_groups, "SAMPLED_ROWS", sampled_rows)
    strays = np.random.default_rng(0).uniform(-7, 7, (100, 5))
    queries, is_usual = np.vstack([X_TEST, strays]), np.arange(1000) < 900
    models = fit_both_ways(IsolationForest(random_state=0), X)
    ours, expected = (roc_auc_score(is_usual, m.score_samples(queries)) for m in models)
    assert ours > expected - 0.02
    assert (models[0].max_samples_, len(models[0].estimators_)) == (256, 100)


def test_the_threshold_of_an_isolation_forest_is_a_quantile_of_all_rows():
    model = fastml.dask.fit(IsolationForest(contamination=0.07, random_state=0), chunked(X))
    assert model.offset_ == pytest.approx(np.quantile(model.score_samples(X), 0.07), rel=1e-12)


@WEIGHTS
@pytest.mark.parametrize(
    "model",
    [
        BoostedClassifier(),
        BoostedClassifier(class_weight="balanced", max_depth=3, l2_regularization=1.0),
        BoostedClassifier(class_weight={0: 5}, max_leaf_nodes=6, max_features=0.5, random_state=0),
        BoostedRegressor(max_leaf_nodes=None, max_bins=16),
        BoostedRegressor("poisson", interaction_cst=[[0, 1], [2, 3, 4]]),
        BoostedRegressor("gamma", monotonic_cst=[0, 1, 0, 0, -1]),
        BoostedRegressor(early_stopping=True, validation_fraction=None),
    ],
    ids=str,
)
def test_summed_histograms_give_the_trees_from_memory(model, weights):
    holes = np.where(np.random.default_rng(0).random(X.shape) < [0.2, 0, 0, 0, 0], np.nan, X)
    model = clone(model).set_params(max_iter=4)
    ours, expected = fit_both_ways(model, holes, targets_for(model)[0], weights, FEWER)
    assert_allclose(ours._scores(holes), expected._scores(holes), atol=1e-6)
    assert_allclose(ours.train_score_, expected.train_score_, rtol=1e-6)


def test_boosting_takes_many_features():
    wide, y = groups(n_features=70, n_classes=2)
    ours, expected = fit_both_ways(BoostedClassifier(max_iter=2), wide, y)
    assert_allclose(ours.predict_proba(wide), expected.predict_proba(wide), atol=1e-9)


def test_boosting_takes_targets_in_extreme_units():
    ours, expected = fit_both_ways(BoostedRegressor(max_iter=3), X, AMOUNTS * 1e60)
    assert_allclose(ours.predict(X), expected.predict(X), rtol=1e-6)


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_sketched_quantiles_are_as_good(level, monkeypatch):
    monkeypatch.setattr(_quantiles, "MOST_POINTS", 64)
    model = BoostedRegressor("quantile", quantile=level, max_iter=15, max_leaf_nodes=5)
    ours, expected = (
        mean_pinball_loss(AMOUNTS_TEST, fitted.predict(X_TEST), alpha=level)
        for fitted in fit_both_ways(model, X, AMOUNTS, lengths=FEWER)
    )
    assert ours < 1.03 * expected


def test_boosting_stops_early_on_rows_that_it_holds_out():
    model = BoostedClassifier(learning_rate=0.5, max_leaf_nodes=6, early_stopping=True)
    ours, expected = fit_both_ways(
        model.set_params(n_iter_no_change=3, random_state=0), X, Y, None, FEWER
    )
    assert len(ours.validation_score_) == len(ours.train_score_) == ours.n_iter_ + 1 < 30
    assert ours.validation_score_[-1] < ours.train_score_[-1]
    assert ours.score(X_TEST, Y_TEST) > expected.score(X_TEST, Y_TEST) - 0.03


def test_boosting_finds_the_categories_of_all_partitions():
    kinds = pd.Series([*"abcdefghi"])[3 * Y + np.arange(len(Y)) % 3].to_numpy(object)
    kinds[::11] = None
    frame = pd.DataFrame({"size": X[:, 0], "kind": kinds})
    lazy = dd.from_pandas(frame, npartitions=5).astype({"kind": "category"})
    model, frame = BoostedClassifier(max_iter=3), frame.astype({"kind": "category"})
    ours = fastml.dask.fit(clone(model), lazy, Y)
    assert ours.is_categorical_.tolist() == [False, True]
    assert_allclose(ours.predict_proba(frame), model.fit(frame, Y).predict_proba(frame), atol=1e-9)
