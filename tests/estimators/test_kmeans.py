import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.callback import FitCallback
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import fastml
from fastml.cluster import KMeans
from tests.reference import cluster as reference

both_containers = pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])


@pytest.fixture(scope="module", autouse=True)
def serial_scikit_learn():
    with threadpool_limits(1):  # on data this small, its threads only spin
        yield


def blobs(n_rows=400, n_features=6, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_features))
    X += 2 * random.normal(size=(5, n_features))[np.arange(n_rows) % 5]
    X[:, 2:] *= random.random((n_rows, n_features - 2)) < 0.6
    return X


def fit_both(X, weights=None, **params):
    return [
        estimator(**{"n_clusters": 7, "random_state": 0, **params}).fit(X, sample_weight=weights)
        for estimator in (KMeans, sklearn.cluster.KMeans)
    ]


def assert_same_model(ours, theirs, tolerance=1e-10):
    assert_array_equal(ours.labels_, theirs.labels_, strict=True)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=tolerance, strict=True)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=tolerance)
    assert ours.n_iter_ == theirs.n_iter_


def some_rows(X, n_clusters, random_state):
    return X[random_state.permutation(X.shape[0])[:n_clusters]]


@both_containers
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"n_clusters": 1},
        {"n_clusters": 40},
        {"n_init": 4},
        {"init": "random"},
        {"init": blobs(7, seed=9)},
        {"algorithm": "elkan"},
        {"tol": 0},
        {"tol": 0.05},
        {"max_iter": 2},
    ],
    ids=lambda params: " ".join(params),
)
def test_agrees_with_scikit_learn(params, dtype, container):
    tolerance = 1e-4 if dtype == np.float32 else 1e-10
    for seed in range(2):
        X, Q = (container(blobs(n, seed=seed).astype(dtype)) for n in (400, 50))
        weights = 0.1 + 5 * np.random.default_rng(seed).random(400) if seed else None
        ours, theirs = fit_both(X, weights, random_state=seed, **params)
        assert_same_model(ours, theirs, tolerance)
        assert_array_equal(ours.predict(Q), theirs.predict(Q), strict=True)
        assert_allclose(ours.transform(Q), theirs.transform(Q), rtol=tolerance, strict=True)
        score = theirs.score(Q, sample_weight=np.arange(50))
        assert ours.score(Q, sample_weight=np.arange(50)) == pytest.approx(score, rel=tolerance)


@pytest.mark.parametrize("init", [some_rows, lambda X, k, random_state: blobs(k, seed=9)])
def test_a_callable_init_sees_centred_rows(init):
    assert_same_model(*fit_both(blobs() + 3, init=init))


def test_agrees_on_many_clusters_in_few_dimensions():
    assert_same_model(*fit_both(blobs(10_000, 2), n_clusters=80, max_iter=15))


def test_agrees_on_many_features():
    assert_same_model(*fit_both(blobs(1000, 130), n_clusters=40, init="random", n_init=2))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("init", ["k-means++", "with empty clusters"])
def test_agrees_on_sparse_rows_lighter_than_their_centres(init, dtype):
    X = sparse.random_array((150, 60), density=0.08, format="csr", dtype=dtype, rng=0)
    weights, params = 0.5 + np.random.default_rng(0).random(150), {"n_init": 3}
    if init != "k-means++":
        params = {"init": X[:11].toarray() + 10 * (np.arange(11) % 5 == 1)[:, None]}
    ours, theirs = fit_both(X, weights, n_clusters=11, **params)
    assert_same_model(ours, theirs, 1e-5 if dtype == np.float32 else 1e-10)
    assert_array_equal(ours.predict(X), ours.labels_)


@pytest.mark.parametrize("is_wide", [False, True])
def test_float32_peak_memory_is_within_scikit_learns_and_twice_the_data(is_wide):
    if is_wide:
        X = sparse.random_array((300, 20_000), density=0.002, format="csr", dtype="f4", rng=0)
        size, params = X.data.nbytes + X.indices.nbytes, {"n_clusters": 30}
    else:
        X = blobs(200_000, 2)[:, :1].astype(np.float32)
        size, params = X.nbytes, {"n_clusters": 5, "init": X[:5]}
    peaks = []
    for estimator in (KMeans, sklearn.cluster.KMeans):
        model = estimator(max_iter=2, random_state=0, **params).fit(X)  # loads the kernels
        tracemalloc.start()
        model.fit(X)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[0] <= peaks[1] + 2 * size


def test_a_refit_on_an_array_forgets_the_names_of_a_frame():
    model = KMeans(2, random_state=0).fit(pd.DataFrame(blobs(), columns=list("abcdef")))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(blobs())
    assert not hasattr(model.fit(blobs()[:, :3]), "feature_names_in_")
    assert model.n_features_in_ == 3


def test_agrees_on_more_rows_than_are_listed_at_once():
    assert_same_model(*fit_both(blobs(20_000, 2), n_clusters=3, max_iter=3))


def test_agrees_on_digits_and_draws_as_many_numbers():
    X, states = load_digits().data, [np.random.RandomState(3) for _ in range(2)]
    ours = KMeans(10, n_init=2, random_state=states[0]).fit(X)
    assert_same_model(ours, sklearn.cluster.KMeans(10, n_init=2, random_state=states[1]).fit(X))
    assert states[0].random_sample() == states[1].random_sample()


@both_containers
@pytest.mark.parametrize("max_iter", [1, 300])
def test_empty_clusters_take_the_farthest_rows(container, max_iter):
    init = blobs(7, seed=9)
    init[[1, 4, 5]] += 1000
    assert_same_model(*fit_both(container(blobs()), init=init, max_iter=max_iter))


@both_containers
@pytest.mark.parametrize("n_distinct", [1, 3])
def test_fewer_distinct_rows_than_clusters(container, n_distinct):
    X = np.repeat(blobs(n_distinct), 9, axis=0)
    with pytest.warns(ConvergenceWarning, match=rf"distinct clusters \({n_distinct}\)") as caught:
        model = KMeans(5, random_state=0).fit(container(X))
    assert caught[0].filename == __file__
    assert_allclose(model.cluster_centers_[model.labels_], X)
    assert reference.squared_distances(model.cluster_centers_, X).min(axis=1).max() < 1e-20
    assert model.n_iter_ < 10


@both_containers
def test_float32_with_an_offset(container):
    X = container(np.float32([0, 1, 2, 10, 11, 12])[:, None] + np.float32(1e5))
    model = KMeans(2, random_state=0).fit(X)
    assert_array_equal(model.predict(X), model.labels_)
    assert sorted(model.cluster_centers_[:, 0]) == [100_001, 100_011]
    assert model.transform(X).min(axis=1).tolist() == [1, 0, 1, 1, 0, 1]
    assert model.inertia_ == -model.score(X) == 4


def test_labels_fit_the_centres_as_float32_stores_them():
    X = (blobs(2000) + 3e5).astype(np.float32)
    model = KMeans(20, random_state=0).fit(X)
    assert_array_equal(model.labels_, reference.nearest(X, model.cluster_centers_))


@both_containers
@pytest.mark.parametrize(
    ("factor", "offset"), [(1, 1.7e9), (1e-9, 0), (1e30, 0), (1e-200, 0), (1e200, 0), (1e307, 0)]
)
def test_units_and_offsets_change_nothing(container, factor, offset):
    plain, X = KMeans(7, random_state=0).fit(blobs()), container(blobs() * factor + offset)
    model = KMeans(7, random_state=0).fit(X)
    assert model.n_iter_ == plain.n_iter_
    assert_array_equal(model.labels_, plain.labels_)
    assert_array_equal(model.predict(X), plain.labels_)
    assert_allclose((model.cluster_centers_ - offset) / factor, plain.cluster_centers_, atol=1e-6)
    assert_allclose(model.transform(X) / factor, plain.transform(blobs()), atol=1e-5)
    assert model.inertia_ == pytest.approx(plain.inertia_ * factor * factor, rel=1e-6, abs=0)


@pytest.mark.parametrize("constant", [0, 1.7e18, 1e300])
def test_a_constant_column_changes_nothing(constant):
    X = np.column_stack([blobs(), np.full(400, constant)])
    model, plain = (KMeans(7, tol=0, random_state=0).fit(data) for data in (X, blobs()))
    assert_array_equal(model.labels_, plain.labels_)
    assert_array_equal(model.predict(X), plain.labels_)


@both_containers
@pytest.mark.parametrize("unit", [1, 1e-300, 1e300])
def test_weight_zero_drops_a_row_and_weight_two_repeats_it(container, unit):
    X, weights, init = blobs(), np.arange(400) % 3, blobs(7, seed=9)
    X[0], init[2] = 500, -500  # the empty cluster must not take the row that weighs nothing
    weights[reference.squared_distances(X[1:], init).min(axis=1).argmax() + 1] = 1
    weighted = KMeans(7, init=init, tol=0).fit(container(X), sample_weight=weights * unit)
    repeated = KMeans(7, init=init, tol=0).fit(np.repeat(X, weights, axis=0))
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-12)
    assert weighted.inertia_ / unit == pytest.approx(repeated.inertia_)


def test_a_wide_sparse_matrix_stays_sparse():
    rows = np.arange(40_000)
    X = sparse.csr_array((1.0 + 9 * (rows % 2), (rows, rows % 2)), shape=(len(rows), 500_000))
    model = KMeans(2, random_state=0).fit(X)  # dense, X would take 160 GB
    assert_array_equal(model.predict(X) == model.labels_[1], rows % 2)


@both_containers
@pytest.mark.parametrize("shape", [(40_000, 3, 70), (3000, 200, 12)])
def test_threads_and_batches_change_no_bit(container, shape):
    X, answers = container(blobs(*shape[:2])), []
    for n_threads in (1, 3):
        with fastml.config_context(n_threads=n_threads):
            model = KMeans(shape[2], max_iter=8, random_state=0).fit(X)
            answers.append((model.cluster_centers_, model.labels_, model.inertia_, model.score(X)))
    for one, three in zip(*answers, strict=True):
        assert_array_equal(one, three)
    assert_array_equal(model.predict(X), model.labels_)
    assert_array_equal(model.transform(X[5:8]), model.transform(X[:4000])[5:8])


def test_queries_follow_replaced_centres_and_may_have_another_dtype():
    model = KMeans(7, random_state=0).fit(blobs().astype(np.float32))
    model.predict(blobs())
    model.cluster_centers_ = model.cluster_centers_[::-1]
    assert_array_equal(model.predict(blobs()), 6 - model.labels_)
    assert model.transform(blobs()).dtype == np.float64
    model.cluster_centers_[3, 0] = np.nan
    with pytest.raises(ValueError, match="cluster_centers_ contains NaN"):
        model.predict(blobs())
    model.cluster_centers_ = model.cluster_centers_[:, :2]
    with pytest.raises(ValueError, match="cluster_centers_ has the shape"):
        model.predict(blobs())


def test_fit_transform_names_its_columns():
    frame = KMeans(2, random_state=0).set_output(transform="pandas").fit_transform(blobs())
    assert list(frame.columns) == ["kmeans0", "kmeans1"]
    assert_array_equal(
        frame.to_numpy().argmin(axis=1), KMeans(2, random_state=0).fit_predict(blobs())
    )


@pytest.mark.parametrize("params", [{"tol": 0}, {"tol": 0.05}, {"algorithm": "elkan", "n_init": 2}])
def test_verbose_prints_what_scikit_learn_does(params, capsys):
    printed = []
    for estimator in (KMeans, sklearn.cluster.KMeans):
        estimator(7, verbose=1, random_state=0, **params).fit(blobs())
        printed.append(re.split(r"(\d+\.\d+(?:e-\d+)?)", capsys.readouterr().out))
    ours, theirs = printed
    assert ours[::2] == theirs[::2]
    assert_allclose(np.float64(ours[1::2]), np.float64(theirs[1::2]))


class Recorder(FitCallback):
    """A callback that scores the model after each iteration."""

    def __init__(self, stop=False):
        self.scores, self.stop = [], stop

    def setup(self, estimator, context): ...

    def teardown(self, estimator, context): ...

    def on_fit_task_begin(self, estimator, context): ...

    def on_fit_task_end(self, estimator, context, *, X=None, fitted_estimator=None):
        if context.task_name == "iteration":
            self.scores.append(fitted_estimator.score(X))
            return self.stop


def test_a_callback_sees_every_iteration():
    recorder = Recorder()
    model = KMeans(7, random_state=0).set_callbacks(recorder).fit(blobs())
    assert len(recorder.scores) == model.n_iter_
    assert recorder.scores == sorted(recorder.scores)
    assert recorder.scores[0] < recorder.scores[-1] == pytest.approx(-model.inertia_)


def test_a_callback_can_stop_the_fit():
    model = KMeans(7, n_init=5, random_state=0).set_callbacks(Recorder(stop=True)).fit(blobs())
    assert_same_model(model, KMeans(7, max_iter=1, random_state=0).fit(blobs()))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_clusters": 1, "algorithm": "elkan"}, "single cluster"),
        ({"n_clusters": 7, "init": blobs(7), "n_init": 3}, "only one init"),
    ],
)
def test_pointless_parameters_are_warned_of(params, message):
    with pytest.warns(RuntimeWarning, match=message) as caught:
        KMeans(**params).fit(blobs())
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("params", "weights", "message"),
    [
        ({"n_clusters": 401}, None, "n_samples=400 should be >= n_clusters=401"),
        ({"init": blobs(3)}, None, "does not match the number of clusters 8"),
        ({"init": lambda X, k, random_state: X[:k, :2]}, None, "number of features of the data 6"),
        ({"init": blobs(8) * np.nan}, None, "init contains NaN"),
        ({}, np.arange(400) - 1, "Negative values"),
        ({}, np.zeros(400), "zero"),
    ],
)
def test_bad_input(params, weights, message):
    with pytest.raises(ValueError, match=message):
        KMeans(**params).fit(blobs(), sample_weight=weights)


def test_centres_too_large_for_memory_are_refused():
    with pytest.raises(MemoryError, match=r"dense centres .* needs [\d,.]+ GB"):
        KMeans(10_000).fit(sparse.csr_array((10_000, 10**9)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_groups", [2, 7, 20])
def test_queries_among_groups_far_apart_find_their_nearest_centres(n_groups, dtype):
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 30)) + 1e5 * (np.arange(2000) % n_groups)[:, None]
    X[-200:] = random.uniform(-1e5, 1e6, (200, 1))  # these belong to no group
    X = X.astype(dtype)
    model = KMeans(200, init=X[:200], max_iter=1).fit(X[:1000])
    for rows in (X, X[::n_groups]):
        assert_array_equal(model.predict(rows), reference.nearest(rows, model.cluster_centers_))


@pytest.mark.parametrize(
    ("part", "values", "message"),
    [
        ("indices", [0, 4, 1], "corrupt"),
        ("indices", [-1, 2, 1], "corrupt"),
        ("indptr", [0, 4, 3], "corrupt"),
        ("indptr", [0, 2, 4], "corrupt"),
        ("data", [1, np.nan, 1], "NaN"),
    ],
)
def test_a_short_sparse_query_is_checked_too(part, values, message):
    rows = sparse.csr_array([[1.0, 0, 1, 0], [0, 1, 0, 0]])
    model = KMeans(2, random_state=0).fit(rows)
    getattr(rows, part)[:] = values
    with pytest.raises(ValueError, match=message):
        model.predict(rows)


def test_a_short_sparse_query_may_repeat_an_entry():
    model = KMeans(2, init=[[0, 0], [3, 0]]).fit([[0, 0], [3, 0]])
    assert_allclose(model.transform(sparse.csr_array(([1.0, 2], [0, 0], [0, 2]), (1, 2))), [[3, 0]])


def test_the_steps_are_the_twins():
    X = np.random.default_rng(0).normal(size=(500, 5))
    model = KMeans(7, init=X[:7], max_iter=4, tol=0).fit(X)
    labels, centres = reference.lloyd(X, X[:7], 4)
    assert_array_equal(model.labels_, labels)
    assert_allclose(model.cluster_centers_, centres)
