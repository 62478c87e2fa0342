"""What `fit` and `apply` take, and what they refuse."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fastml.dask
from fastml._support.catalog import CATALOG
from fastml.cluster import KMeans
from fastml.dask import _chunks, _tasks
from fastml.dask._fit import SUPPORTED
from fastml.decomposition import PCA
from fastml.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from fastml.linear_model import LogisticRegression
from fastml.naive_bayes import GaussianNB, MultinomialNB
from fastml.neighbors import KNeighborsClassifier
from fastml.svm import SVC
from tests.dask.clusters import chunked, groups

pytestmark = pytest.mark.usefixtures("in_this_process")
X, Y = groups()
LAZY = chunked(X)
EVERY_ESTIMATOR = pytest.mark.parametrize("name", SUPPORTED)


def quick(name):
    model = CATALOG[name].load()()
    few = {"n_estimators": 3, "max_iter": 2, "random_state": 0}
    return model.set_params(**{key: few[key] for key in few if key in model.get_params()})


@EVERY_ESTIMATOR
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_frame_of_mixed_types_gives_the_model_of_its_array(name):
    values = np.abs(X).round()
    frame = pd.DataFrame(values, columns=[*"abcde"]).astype({"a": "Int64", "b": "float32"})
    lazy = dd.from_pandas(frame, npartitions=3)
    ours, expected = (fastml.dask.fit(quick(name), x, Y) for x in (lazy, chunked(values, 300)))
    method = next(m for m in ("transform", "mahalanobis", "predict") if hasattr(ours, m))
    assert_allclose(getattr(ours, method)(frame), getattr(expected, method)(values))
    assert ours.feature_names_in_.tolist() == [*"abcde"]
    assert not hasattr(fastml.dask.fit(ours, chunked(values, 300), Y), "feature_names_in_")
    assert type(fastml.to_sklearn(ours)).__module__.startswith("sklearn")


@pytest.mark.parametrize(
    "name",
    [
        "GaussianNB",
        "QuadraticDiscriminantAnalysis",
        "LogisticRegression",
        "HistGradientBoostingClassifier",
        "RandomForestClassifier",
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_narrow_columns_and_text_labels_give_the_dtypes_from_memory(name):
    frame = pd.DataFrame({"a": X[:, 0].astype(np.float32), "b": X[:, 1] * X[:, 2] > 0})
    y = pd.Series(np.array(["fox", "hen", "owl"])[Y], dtype="string[pyarrow]")
    ours = fastml.dask.fit(quick(name), dd.from_pandas(frame, 2), dd.from_pandas(y, 3))
    expected = quick(name).fit(frame, y)
    assert ours.predict(frame).dtype == expected.predict(frame).dtype
    assert ours.predict_proba(frame).dtype == expected.predict_proba(frame).dtype


def shuffled_anew(block):
    return getattr(block, "iloc", block)[np.random.default_rng().permutation(len(block))]


@pytest.mark.parametrize(
    "reorder",
    [lambda frame: frame.shuffle("key"), lambda frame: frame.map_partitions(shuffled_anew)],
    ids=["shuffle", "map_partitions"],
)
def test_columns_of_a_frame_in_no_fixed_order_stay_together(reorder):
    table = pd.DataFrame(
        {"a": X[:, 0], "y": Y, "weight": 1 + X[:, 1] ** 2, "key": np.arange(900) % 7}
    )
    lazy = reorder(dd.from_pandas(table, npartitions=4))
    ours = fastml.dask.fit(GaussianNB(), lazy[["a"]], lazy.y, lazy.weight)
    assert_allclose(ours.theta_, GaussianNB().fit(table[["a"]], Y, table.weight).theta_)


def test_columns_of_an_array_in_no_fixed_order_stay_together():
    lazy = chunked(np.column_stack([X, Y]), 450).map_blocks(shuffled_anew)
    ours = fastml.dask.fit(GaussianNB(), lazy[:, :-1], lazy[:, -1])
    assert_allclose(ours.theta_, GaussianNB().fit(X, Y).theta_)


def test_one_number_weighs_all_rows():
    ours = fastml.dask.fit(GaussianNB(), LAZY, Y, 2.5)
    assert_array_equal(ours.class_count_, 2.5 * np.bincount(Y))


@pytest.mark.parametrize(
    "model", [LogisticRegression(), KMeans(30, max_iter=1, random_state=0)], ids=str
)
def test_large_summaries_after_small_ones_are_merged_by_the_workers(model, monkeypatch):
    (wide, y), compute, fetched = groups(n_features=40, n_classes=2), _tasks.compute, []

    def weighed(*tasks):
        summaries = compute(*tasks)
        fetched.append(len(pickle.dumps(summaries)))
        return summaries

    monkeypatch.setattr(_tasks, "compute", weighed)
    monkeypatch.setattr(_tasks, "FEW_BYTES", 40_000)
    fastml.dask.fit(model, chunked(wide, 100), y)
    assert max(fetched) < 40_000


@pytest.mark.parametrize("name", [n for n in SUPPORTED if "Hist" not in n and "Isol" not in n])
def test_infinity_is_refused(name):
    spoilt = np.abs(X).round()
    spoilt[777, 2] = np.inf
    with pytest.raises(ValueError, match="infinity"):
        fastml.dask.fit(quick(name), chunked(spoilt), Y)


@pytest.mark.parametrize("name", [n for n in SUPPORTED if n.endswith(("Classifier", "Regressor"))])
def test_a_missing_target_is_refused(name):
    y = np.where(np.arange(len(Y)) == 777, np.nan, Y + 0.5 * is_regressor(quick(name)))
    with pytest.raises(ValueError, match="NaN"):
        fastml.dask.fit(quick(name), LAZY, y)


@pytest.mark.parametrize("model", [SVC(), sklearn.cluster.KMeans(), make_pipeline(PCA())], ids=str)
def test_another_estimator_learns_what_is_supported(model):
    with pytest.raises(TypeError, match=r"supports fastml's KMeans, GaussianMixture, PCA"):
        fastml.dask.fit(model, LAZY, Y)


@pytest.mark.parametrize(
    ("model", "data", "error", "cause"),
    [
        (PCA(), [X], TypeError, "Dask array or data frame"),
        (PCA(), [LAZY[:, 0]], ValueError, "two axes"),
        (PCA(), [LAZY[:0]], ValueError, "0 samples"),
        (RandomForestClassifier(), [LAZY[:, :0], Y], ValueError, "0 features"),
        (PCA(), [LAZY, None, Y], TypeError, "no sample_weight"),
        (PCA(9), [LAZY], ValueError, "n_components=9"),
        (PCA(), [LAZY * 1e200], ValueError, "overflow"),
        (PCA(), [LAZY * 1e-200], ValueError, "underflow"),
        (PCA(), [da.zeros((10, 10**7))], MemoryError, "10,000,000 features"),
        (KMeans(), [LAZY * 1e-200], ValueError, "underflow"),
        (KMeans(-1), [LAZY], ValueError, "n_clusters"),
        (KMeans(1000), [LAZY], ValueError, "n_samples=900"),
        (KMeans(init=print), [LAZY], ValueError, "callable init"),
        (KMeans(), [LAZY, None, -1.0 * Y], ValueError, "Negative values"),
        (KMeans(), [LAZY, None, 0 * Y], ValueError, "positive sum"),
        (GaussianNB(), [LAZY], ValueError, "requires y"),
        (GaussianNB(), [LAZY, Y[1:]], ValueError, "inconsistent numbers"),
        (GaussianNB(), [LAZY, X[:, 0]], ValueError, "label type"),
        (GaussianNB(), [chunked(sparse.csr_array(X)), Y], TypeError, "[Ss]parse"),
        (LogisticRegression(), [LAZY, 0 * Y], ValueError, "at least 2 classes"),
        (RandomForestClassifier(), [LAZY, np.array(["a", "b", None])[Y]], ValueError, "missing"),
        (RandomForestRegressor(save_training_data=True), [LAZY, Y], ValueError, "save_training"),
        (RandomForestClassifier(oob_score=True), [LAZY, Y], ValueError, "oob_score"),
        (RandomForestClassifier(2, warm_start=True).fit(X, Y), [LAZY, Y], ValueError, "warm_start"),
        (
            HistGradientBoostingClassifier(early_stopping=True, scoring="accuracy"),
            [LAZY, Y],
            ValueError,
            "scorer",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause(model, data, error, cause):
    with pytest.raises(error, match=cause):
        fastml.dask.fit(model, *data)


def test_data_too_large_to_keep_is_read_in_each_pass_to_the_same_end(monkeypatch):
    reads = []
    counted = LAZY.map_blocks(lambda block: reads.append(len(block)) or block, meta=X[:0])
    kept = fastml.dask.fit(KMeans(4, random_state=0), counted)
    assert sum(reads) < 2 * len(X)
    monkeypatch.setattr(_chunks, "KEPT_SHARE", 0)
    streamed = fastml.dask.fit(KMeans(4, random_state=0), counted)
    assert sum(reads) > (kept.n_iter_ + 2) * len(X)
    assert_array_equal(streamed.cluster_centers_, kept.cluster_centers_)


def test_apply_is_lazy_and_keeps_the_model_as_it_was():
    model, reads = PCA(2).fit(X), []
    counted = LAZY.map_blocks(lambda block: reads.append(1) or block, meta=X[:0])
    answers, expected = fastml.dask.apply(model, counted, "transform"), model.transform(X)
    assert (answers.shape, reads) == ((900, 2), [])
    model.fit(X[:10])
    assert_allclose(answers.compute(), expected)


def test_apply_gives_tuples_and_sparse_answers():
    model = KNeighborsClassifier(3).fit(X, Y)
    distances, neighbours = da.compute(*fastml.dask.apply(model, LAZY, "kneighbors"))
    assert_array_equal((distances, neighbours), model.kneighbors(X))
    graph = fastml.dask.apply(model, LAZY, "kneighbors_graph").compute()
    assert_array_equal(graph.toarray(), model.kneighbors_graph(X).toarray())


def test_apply_takes_a_series_of_texts():
    texts = pd.Series(np.array(["red fox", "red hen", "an owl"])[Y])
    model = make_pipeline(CountVectorizer(), MultinomialNB()).fit(texts, Y)
    assert_array_equal(fastml.dask.apply(model, dd.from_pandas(texts, 4)).compute(), Y)


class AnswersWithItsJobs(KNeighborsClassifier):
    def predict(self, X):
        return np.full(len(X), self.n_jobs)


def test_apply_gives_one_thread_to_the_fitted_parts_of_a_model_too():
    search = GridSearchCV(AnswersWithItsJobs(n_jobs=4), {}, cv=2).fit(X, Y)
    assert fastml.dask.apply(search, LAZY).compute().max() == 1
    assert search.best_estimator_.n_jobs == 4


def test_apply_takes_a_pipeline_that_knows_only_its_own_categories():
    frame = pd.DataFrame({"size": X[:, 0], "kind": np.array([*"xyz"])[Y]})
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    model = make_pipeline(encoder, GaussianNB()).fit(frame, frame.kind)
    answers = fastml.dask.apply(model, dd.from_pandas(frame, npartitions=4))
    assert_array_equal(answers.compute(), model.predict(frame))


@pytest.mark.parametrize(
    ("model", "data", "method", "error", "cause"),
    [
        (PCA(), LAZY, "transform", NotFittedError, "not fitted"),
        (PCA().fit(X), LAZY, "predict", AttributeError, "predict"),
        (PCA().fit(X), LAZY, "fit_transform", ValueError, "each chunk apart"),
        (PCA().fit(X), LAZY, "score", ValueError, "for each row"),
        (PCA().fit(X), LAZY[:, :3], "transform", ValueError, "3 features"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_apply_refuses_at_once(model, data, method, error, cause):
    with pytest.raises(error, match=cause):
        fastml.dask.apply(model, data, method)
