"""Every family on worker processes: data as it is stored, lost workers, threads and transfers."""

import gc
import os
import pickle
import threading
import uuid
from unittest import mock

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info

import fastml.dask
from fastml._support.config import thread_count
from fastml.cluster import KMeans
from fastml.covariance import EmpiricalCovariance
from fastml.decomposition import PCA
from fastml.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from fastml.ensemble import HistGradientBoostingClassifier, IsolationForest, RandomForestClassifier
from fastml.linear_model import LogisticRegression
from fastml.mixture import GaussianMixture
from fastml.naive_bayes import GaussianNB
from fastml.neighbors import KNeighborsClassifier
from tests.dask.clusters import UNEVEN, chunked, groups, running_cluster

pytestmark = pytest.mark.process
X, Y = groups()
FRAME = pd.DataFrame(X, columns=[*"abcde"])
# Each with the method that shows its model.
MODELS = [
    (KMeans(3, random_state=0), "transform"),
    (GaussianMixture(3, random_state=0), "score_samples"),
    (PCA(2), "transform"),
    (EmpiricalCovariance(), "mahalanobis"),
    (GaussianNB(), "predict_proba"),
    (LinearDiscriminantAnalysis(), "transform"),
    (QuadraticDiscriminantAnalysis(), "predict_proba"),
    (LogisticRegression(), "predict_proba"),
    (HistGradientBoostingClassifier(max_iter=2, max_leaf_nodes=4), "predict_proba"),
    (IsolationForest(n_estimators=10, contamination=0.1, random_state=0), "decision_function"),
    (RandomForestClassifier(7, random_state=0), "predict_proba"),
]
EVERY_FAMILY = pytest.mark.parametrize(
    ("model", "method"), MODELS, ids=[type(model).__name__ for model, _ in MODELS]
)


def fit_here(model, *data):
    with dask.config.set(scheduler="synchronous"):
        return fastml.dask.fit(clone(model), *data)


@EVERY_FAMILY
def test_workers_change_no_bit_of_a_fit_on_uneven_and_empty_chunks(client, model, method):
    fitted = fastml.dask.fit(clone(model), chunked(X), chunked(Y, 400))
    expected = getattr(fit_here(model, chunked(X), Y), method)(X)
    assert_array_equal(getattr(fitted, method)(X), expected)
    assert_allclose(fastml.dask.apply(fitted, chunked(X), method).compute(), expected, atol=1e-12)
    assert b"dask" not in pickle.dumps(fitted)


def test_chunks_of_unknown_size_and_of_a_few_columns(client):
    lazy, is_kept = da.from_array(X, (200, 2)), X[:, 0] > 0
    rows, labels = lazy[lazy[:, 0] > 0], chunked(Y, 200)[lazy[:, 0] > 0]
    assert np.isnan(rows.shape[0])
    model, expected = fastml.dask.fit(GaussianNB(), rows, labels), GaussianNB()
    assert_allclose(model.theta_, expected.fit(X[is_kept], Y[is_kept]).theta_)
    assert_array_equal(fastml.dask.apply(model, rows).compute(), expected.predict(X[is_kept]))


def test_parquet_files_with_names_and_a_filter(client, tmp_path):
    table = FRAME.assign(kind=np.array(["fox", "hen", "owl"])[Y], count=1 + Y)
    dd.from_pandas(table, npartitions=6).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    lazy, table = lazy[lazy.kind != "hen"], table[table.kind != "hen"]  # which empties a file
    names = [*"abcde"]
    model = fastml.dask.fit(GaussianNB(), lazy[names], lazy.kind, lazy["count"])
    expected = GaussianNB().fit(table[names], table.kind, table["count"])
    assert model.feature_names_in_.tolist() == names
    assert_allclose(model.var_, expected.var_)
    assert_array_equal(fastml.dask.apply(model, lazy[names]).compute(), model.predict(table[names]))


@pytest.mark.parametrize("as_frame", [False, True], ids=["array", "frame"])
def test_data_that_the_workers_hold_already(client, as_frame):
    rows = (dd.from_pandas(FRAME, 3) if as_frame else chunked(X, 300)).persist()
    first = rows.a if as_frame else rows[:, 0]
    model = fastml.dask.fit(GaussianNB(), rows, (first > 0).persist(), first**2)
    assert_allclose(model.theta_, GaussianNB().fit(X, X[:, 0] > 0, X[:, 0] ** 2).theta_)
    answers = fastml.dask.apply(model, rows)
    del rows, first
    gc.collect()  # the answers must keep the chunks alive
    assert_array_equal(answers.compute(), model.predict(FRAME if as_frame else X))


def test_a_frame_that_the_workers_shuffle(client):
    lazy = dd.from_pandas(FRAME.assign(kind=Y, key=np.arange(len(Y)) % 7), 3).shuffle("key")
    model = fastml.dask.fit(QuadraticDiscriminantAnalysis(), lazy[[*"abcde"]], lazy.kind)
    assert_allclose(model.means_, QuadraticDiscriminantAnalysis().fit(X, Y).means_)


def test_a_worker_s_error_reaches_the_user_and_leaves_the_model_as_it_was(client):
    model, spoilt = PCA(2).fit(X), np.where(np.arange(len(X))[:, None] == 777, np.nan, X)
    before = model.components_
    with pytest.raises(ValueError, match="X contains NaN"):
        fastml.dask.fit(model, chunked(spoilt))
    assert model.components_ is before


def test_nothing_stays_on_the_workers(client):
    fastml.dask.fit(KMeans(3, random_state=0), chunked(X))
    released = threading.Event()
    for _ in range(100):
        if not any(client.has_what().values()):
            break
        released.wait(0.1)
    assert not any(client.has_what().values())


class Counted(KNeighborsClassifier):
    """Notes in a folder each time that a process unpacks it."""

    def __setstate__(self, state):
        super().__setstate__(state)
        (self.folder / f"{os.getpid()} {uuid.uuid4()}").touch()


def test_a_model_travels_to_each_worker_once(client, tmp_path):
    model = Counted().fit(X, Y)
    model.folder = tmp_path
    answers = fastml.dask.apply(model, chunked(X, 20)).compute()
    assert_array_equal(answers, model.predict(X))
    arrivals = [int(path.name.split()[0]) for path in tmp_path.iterdir()]
    counts = [arrivals.count(worker) for worker in client.run(os.getpid).values()]
    assert max(counts) == 1


class Watched(KNeighborsClassifier):
    """Answers with the threads that it may use."""

    def predict(self, X):
        blas = max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        return np.full(len(X), max(blas, thread_count(self.n_jobs)))


def kernel_threads():
    return sum(thread.name == "fastml" for thread in threading.enumerate())


def test_each_task_keeps_to_one_of_its_worker_s_threads():
    generous = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "4")
    with (
        dask.config.set({"distributed.nanny.pre-spawn-environ": generous}),
        mock.patch.dict(os.environ, generous),
        running_cluster(n_workers=1, threads_per_worker=2) as client,
    ):
        rows = np.tile(X, (100, 1))
        fastml.dask.fit(KMeans(20, max_iter=2), chunked(rows, 45_000))
        fastml.dask.fit(RandomForestClassifier(10, n_jobs=4), chunked(X), Y)
        allowed = fastml.dask.apply(Watched(n_jobs=4).fit(X, Y), chunked(X)).compute()
        assert allowed.max() == 1
        assert list(client.run(kernel_threads).values()) == [0]


def test_a_grid_search_runs_on_joblib_s_dask_backend(client):
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 5, 25]}, cv=3, n_jobs=-1)
    expected = clone(search).set_params(n_jobs=None).fit(X, Y).cv_results_["mean_test_score"]
    with joblib.parallel_config(backend="dask"):
        before = client.run(lambda dask_worker: dask_worker.state.executed_count)
        search.fit(X, Y)
    assert client.run(lambda dask_worker: dask_worker.state.executed_count) != before
    assert_array_equal(search.cv_results_["mean_test_score"], expected)


def die_once(dask_worker, after):
    """Make this worker's process end in the middle of a task, when it has begun so many more."""
    submit, begun = dask_worker.executor.submit, iter(range(after, -1, -1))

    def submit_or_die(*arguments, **options):
        if not next(begun):
            os._exit(1)
        return submit(*arguments, **options)

    dask_worker.executor.submit = submit_or_die


@pytest.mark.parametrize("index", [0, 1, 7, 8, 10], ids=lambda i: type(MODELS[i][0]).__name__)
def test_a_killed_worker_changes_no_result(client, index):
    model, method = MODELS[index]
    rows, executed = chunked(X, UNEVEN), lambda dask_worker: dask_worker.state.executed_count
    client.wait_for_workers(2)
    before = client.run(executed)
    expected = getattr(fastml.dask.fit(clone(model), rows, Y), method)(X)
    busiest, n_tasks = max(
        ((worker, count - before[worker]) for worker, count in client.run(executed).items()),
        key=lambda pair: pair[1],
    )
    client.run(die_once, after=n_tasks // 3, workers=[busiest])
    for _ in range(5):  # the scheduler may favour the other worker
        assert_array_equal(getattr(fastml.dask.fit(clone(model), rows, Y), method)(X), expected)
        if busiest not in client.scheduler_info()["workers"]:
            break
    assert busiest not in client.scheduler_info()["workers"]


def test_workers_start_together_on_an_empty_compile_cache(tmp_path):
    with running_cluster(threads_per_worker=2, env={"NUMBA_CACHE_DIR": str(tmp_path)}):
        model = fastml.dask.fit(PCA(), chunked(X, 50))
    assert_allclose(model.components_, PCA().fit(X).components_)
    compiled = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*") if path.is_file()}
    assert {path.suffix for path in compiled} == {".kernel"}
    with running_cluster(n_workers=1, env={"NUMBA_CACHE_DIR": str(tmp_path)}):
        assert_array_equal(fastml.dask.fit(PCA(), chunked(X, 50)).components_, model.components_)
    assert compiled == {path: path.stat().st_mtime_ns for path in compiled}
