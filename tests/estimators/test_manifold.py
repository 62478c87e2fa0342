import re

import numpy as np
import pandas as pd
import pytest
import sklearn.manifold
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.callback import FitCallback
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import kneighbors_graph
from threadpoolctl import threadpool_limits

import fastml
from fastml.manifold import TSNE, trustworthiness
from fastml.manifold._start import pca_start
from tests.neighbors import UNCOVERED_METRIC
from tests.reference import manifold as twin

DIGITS = load_digits().data
METHODS = pytest.mark.parametrize("method", ["barnes_hut", "exact"])


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def quick(**parameters):
    return TSNE(**{"perplexity": 5, "max_iter": 260, "random_state": 0, **parameters})


def theirs(model):
    return sklearn.manifold.TSNE(**model.get_params())


@pytest.fixture(autouse=True, scope="module")
def _one_openmp_thread():
    """On maps this small, scikit-learn's threads only wait for each other."""
    with threadpool_limits(1):
        yield


@pytest.mark.parametrize(
    ("method", "n_components", "init", "dtype"),
    [
        ("barnes_hut", 1, "pca", "f8"),
        ("barnes_hut", 2, "pca", "f4"),
        ("barnes_hut", 2, "random", "f8"),
        ("barnes_hut", 3, "pca", "f8"),
        ("exact", 2, "random", "f4"),
        ("exact", 5, "pca", "f8"),
    ],
)
def test_quality_equals_sklearns_over_seeds(method, n_components, init, dtype):
    scores = []
    for seed in range(2):
        X = DIGITS[seed::18].astype(dtype)
        ours = TSNE(n_components, method=method, init=init, perplexity=15, random_state=seed)
        ours.set_params(max_iter=600, learning_rate=10.0)
        pair = ours.fit(X), theirs(ours).fit(X)
        scores.append([(m.kl_divergence_, trustworthiness(X, m.embedding_)) for m in pair])
        assert ours.embedding_.dtype == np.float32
        assert ours.n_iter_ == pair[1].n_iter_
    (divergence, trust), (their_divergence, their_trust) = np.mean(scores, axis=0)
    assert divergence < 1.15 * their_divergence
    assert trust > their_trust - 0.005


@METHODS
@pytest.mark.parametrize("n_components", [1, 2, 3])
def test_gentle_descent_follows_sklearns_path(method, n_components):
    """Steps this short amplify no rounding, so every rule of the schedule shows in the result."""
    X, start = normal(40, 4), normal(40, n_components, seed=1).astype(np.float32)
    ours = quick(n_components=n_components, method=method, angle=0, init=start, learning_rate=1e-4)
    reference = theirs(ours).fit(X)
    assert_allclose(ours.fit_transform(X) - start, reference.embedding_ - start, atol=2e-3)
    assert ours.kl_divergence_ == pytest.approx(reference.kl_divergence_, rel=1e-3)
    assert (ours.n_iter_, ours.learning_rate_) == (reference.n_iter_, reference.learning_rate_)


@pytest.mark.parametrize(("n", "exaggeration", "rate"), [(100, 12, 50), (480, 2, 60)])
def test_automatic_learning_rate(n, exaggeration, rate):
    assert quick(early_exaggeration=exaggeration).fit(normal(n, 2)).learning_rate_ == rate


@METHODS
def test_small_gradient_ends_each_phase_at_its_first_check(method):
    ours = quick(method=method, min_grad_norm=1e3)
    assert ours.fit(normal(30, 3)).n_iter_ == theirs(ours).fit(normal(30, 3)).n_iter_ == 99


@METHODS
@pytest.mark.parametrize(("patience", "last"), [(0, 349), (120, 449)])
def test_no_progress_ends_the_fit(method, patience, last):
    frozen = quick(method=method, learning_rate=1e-20, init=normal(30, 2), max_iter=1000)
    assert frozen.set_params(n_iter_without_progress=patience).fit(normal(30, 3)).n_iter_ == last


def test_divergence_is_true_when_exaggeration_takes_every_iteration():
    X = normal(50, 3)
    model = quick(method="exact", max_iter=250).fit(X)
    expected = twin.divergence(twin.affinities(cdist(X, X), 5, 49), model.embedding_)
    assert model.kl_divergence_ == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("method", "n", "n_components"),
    [("barnes_hut", 4500, 2), ("barnes_hut", 1100, 3), ("exact", 900, 2)],
)
def test_threads_change_no_bit(method, n, n_components):
    X = normal(n, 5)
    one, three = (quick(n_components=n_components, method=method, n_jobs=k).fit(X) for k in (1, 3))
    assert_array_equal(one.embedding_, three.embedding_)
    assert one.kl_divergence_ == three.kl_divergence_


@METHODS
@pytest.mark.parametrize(
    ("metric", "params"),
    [
        ("euclidean", None),
        ("manhattan", None),
        ("chebyshev", None),
        pytest.param("minkowski", {"p": 3}, marks=pytest.mark.filterwarnings("ignore:Parameter p")),
        ("cosine", None),
        ("correlation", None),
        ("seuclidean", {"V": np.arange(1.0, 7)}),
        ("mahalanobis", {"VI": np.eye(6) + 0.5}),
        ("hamming", None),
        ("jaccard", None),
        ("nan_euclidean", None),
        ("haversine", None),
    ],
)
def test_metric_gives_the_map_of_its_distances(method, metric, params):
    X = normal(60, 2) / 2 if metric == "haversine" else normal(60, 6)
    if metric in ("hamming", "jaccard"):
        X = normal(60, 40) > 0
    distances = pairwise_distances(X, metric=metric, **params or {})
    direct = quick(method=method, init="random", metric=metric, metric_params=params)
    precomputed = quick(method=method, init="random", metric="precomputed")
    assert_array_equal(direct.fit_transform(X), precomputed.fit_transform(distances))


@METHODS
def test_nan_euclidean_takes_nan(method):
    X = normal(60, 6) + 5 * (np.arange(60) % 3)[:, None]
    holed = np.c_[np.where(np.arange(60)[:, None] % 7 == np.arange(6), np.nan, X), [np.nan] * 60]
    distances = pairwise_distances(holed, metric="nan_euclidean")
    start = pca_start(holed, 2, np.random.RandomState(0))
    assert abs(np.corrcoef(start[:, 0], X.sum(axis=1))[0, 1]) > 0.97
    assert_array_equal(
        quick(method=method, metric="nan_euclidean").fit_transform(holed),
        quick(method=method, metric="precomputed", init=start).fit_transform(distances),
    )
    holed[7] = np.nan
    with pytest.raises(ValueError, match="undefined for some samples"):
        quick(method=method, metric="nan_euclidean").fit(holed)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_neighbors", [17, 60])
def test_sparse_graph_gives_the_map_of_dense_distances(n_neighbors):
    X = normal(60, 4)
    graph = kneighbors_graph(X, n_neighbors, mode="distance", include_self=True)
    model = quick(metric="precomputed", init="random")
    assert_array_equal(model.fit_transform(graph), model.fit_transform(cdist(X, X)))


@METHODS
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("n_features", [20, 600])
def test_sparse_gives_what_dense_gives(method, metric, n_features):
    X = np.maximum(normal(50, n_features), 0)
    model = quick(method=method, metric=metric)
    assert_array_equal(model.fit_transform(sparse.csc_array(X)), model.fit_transform(X))


@METHODS
@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda X: X + 1.7e9, id="offset"),
        pytest.param(lambda X: X * 1e-9, id="small"),
        pytest.param(lambda X: X * 1e-200, id="tiny"),
        pytest.param(lambda X: X * 1e200, id="huge"),
        pytest.param(lambda X: X.astype(np.int32), id="integers"),
        pytest.param(lambda X: X.astype(np.float32), id="float32"),
        pytest.param(lambda X: np.c_[X, np.full(len(X), 0.1)], id="constant column"),
        pytest.param(np.asfortranarray, id="fortran"),
        pytest.param(np.ndarray.tolist, id="list"),
    ],
)
def test_the_same_data_in_another_form_gives_the_same_map(method, change):
    X = np.round(1e4 * normal(50, 4))
    model = quick(method=method)
    assert_array_equal(model.fit_transform(change(X)), model.fit_transform(X))


@METHODS
@pytest.mark.parametrize("X", [np.full((12, 3), 0.1), sparse.csr_array((12, 600))])
def test_equal_rows_give_a_finite_map(method, X):
    with pytest.warns(RuntimeWarning, match="constant"):
        model = TSNE(perplexity=4, method=method, random_state=0).fit(X)
    assert np.isfinite(model.embedding_).all()
    assert np.isfinite(model.kl_divergence_)


@METHODS
def test_duplicates_stay_together(method):
    labels = np.arange(200) % 5
    Y = quick(method=method, max_iter=500).fit_transform(normal(5, 3)[labels])
    nearest = (cdist(Y, Y) + np.diag(np.full(200, np.inf))).argmin(axis=1)
    assert_array_equal(labels[nearest], labels)


@METHODS
def test_data_on_a_line_is_mapped_in_order(method):
    X = np.c_[np.arange(100.0), np.zeros(100)]
    assert (
        trustworthiness(X, quick(method=method, perplexity=20, max_iter=600).fit_transform(X))
        > 0.99
    )


@METHODS
def test_a_map_crushed_by_exaggeration_spreads_out_again(method):
    X = np.random.default_rng(0).random((200, 30))
    model = TSNE(method=method, learning_rate=1.0, max_iter=600)
    gentle = model.set_params(early_exaggeration=1).fit(X).kl_divergence_
    assert model.set_params(early_exaggeration=50).fit(X).kl_divergence_ < 1.1 * gentle


@pytest.mark.parametrize("shape", [(200, 10), (8, 30), (80, 700)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_pca_start_equals_sklearns(shape, container):
    X = 3 + normal(*shape) * 0.7 ** np.arange(shape[1])
    expected = PCA(3, svd_solver="full").fit_transform(X)
    start = pca_start(container(X), 3, np.random.RandomState(0))
    assert_allclose(start, expected / expected[:, 0].std() * 1e-4, atol=1e-10)


def test_a_narrow_integer_is_a_perplexity():
    narrow, wide = (quick(perplexity=p).fit_transform(normal(60, 3)) for p in (np.int8(50), 50.0))
    assert_array_equal(narrow, wide)


def test_random_start_equals_sklearns():
    frozen = quick(init="random", learning_rate=1e-30)
    assert_array_equal(
        frozen.fit_transform(normal(20, 3)), theirs(frozen).fit_transform(normal(20, 3))
    )


@METHODS
def test_inputs_stay_as_they_were(method):
    distances, start = cdist(normal(30, 3), normal(30, 3)), normal(30, 2).astype(np.float32)
    given = distances.copy(), start.copy()
    quick(method=method, metric="precomputed", init=given[1]).fit(given[0])
    assert_array_equal(given[0], distances)
    assert_array_equal(given[1], start)


@pytest.mark.parametrize(
    ("parameters", "X", "message"),
    [
        ({"perplexity": 20}, normal(20, 3), r"perplexity \(20\) must be less than n_samples"),
        ({"n_components": 4}, normal(20, 5), "at most 3"),
        ({"n_components": 3}, normal(20, 2), r"n_features\)=2"),
        ({"init": np.zeros((19, 2))}, normal(20, 3), r"init should have the shape \(20, 2\)"),
        ({"init": np.full((20, 2), np.nan)}, normal(20, 3), "init contains NaN"),
        ({"metric": "mahalanobis"}, normal(50, 3), "either V or VI"),
        ({"learning_rate": 1e300}, normal(20, 3), "outgrown float32"),
        ({"metric": "precomputed"}, np.ones((20, 20)), 'init="pca" cannot'),
        ({"metric": "precomputed", "init": "random"}, np.ones((20, 3)), "square"),
        ({"metric": "precomputed", "init": "random"}, -np.ones((20, 20)), "Negative"),
        ({"metric": "precomputed", "init": "random"}, sparse.eye_array(20).tocsr(), "17 neighbors"),
        ({"metric": "manhattan", "method": "exact"}, 1e308 * np.tri(20, 5), "distances are"),
    ],
)
def test_bad_input_is_named(parameters, X, message):
    model = quick(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(X)
    assert not hasattr(model, "learning_rate_")


@pytest.mark.parametrize("parameters", [{"method": "exact"}, {"perplexity": 1e6}])
def test_what_cannot_fit_is_refused(parameters):
    with pytest.raises(MemoryError, match="GB of memory"):
        TSNE(**parameters).fit(np.zeros((2_000_000, 2), np.float32))


@pytest.mark.parametrize("metric", [UNCOVERED_METRIC, lambda a, b: abs(a - b).sum()])
def test_other_metrics_fall_back(metric, monkeypatch):
    monkeypatch.delenv("FASTML_STRICT")
    model, X = quick(metric=metric), normal(15, 3)
    with pytest.warns(fastml.FallbackWarning, match="metric") as caught:
        model.fit(X)
    assert len(caught) == 1
    assert_array_equal(model.embedding_, theirs(model).fit_transform(X))


@METHODS
@pytest.mark.parametrize("verbose", [0, 1, 2])
def test_verbose_prints_sklearns_lines(method, verbose, capsys):
    ours, outputs = quick(method=method, verbose=verbose, max_iter=300), []
    for model in ours, theirs(ours):
        model.fit(normal(30, 3))
        lines = capsys.readouterr().out.splitlines()
        outputs.append([s[:-2] if "sigma" in s else re.sub(r"\d+\.\d+", "#", s) for s in lines])
    assert outputs[0] == outputs[1]


class StopAt(FitCallback):
    """A callback that asks to stop after some iterations, and keeps the map that it saw then."""

    def __init__(self, count):
        self.count, self.seen = count, []

    def setup(self, estimator, context):
        pass

    def teardown(self, estimator, context):
        pass

    def on_fit_task_begin(self, estimator, context):
        pass

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        if context.task_name == "iteration":
            self.seen.append(fitted_estimator.embedding_)
        return len(self.seen) == self.count


@pytest.mark.parametrize("count", [7, 255])
def test_callback_sees_each_iteration_and_can_stop(count):
    callback = StopAt(count)
    model = quick().set_callbacks(callback).fit(normal(30, 3))
    assert len(callback.seen) == count == model.n_iter_ + 1
    assert_array_equal(callback.seen[-1], model.embedding_)
    assert 0 < model.kl_divergence_ < 10


def test_set_output_names_the_axes():
    X = pd.DataFrame(normal(20, 3), index=np.arange(20) + 5, columns=["a", "b", "c"])
    model = quick().set_output(transform="pandas")
    frame = model.fit_transform(X)
    assert list(frame.columns) == ["tsne0", "tsne1"]
    assert frame.index.equals(X.index)
    assert isinstance(model.embedding_, np.ndarray)
