"""The silhouette functions, and for them what the shared tests check for every estimator."""

import doctest
import inspect
import signal
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.metrics
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import fastml
import fastml.metrics
from fastml.metrics import silhouette_samples, silhouette_score
from tests.estimators.test_contract import BAD_INPUT, FORMS, scrambled
from tests.estimators.test_own_algorithms import algorithm_calls
from tests.neighbors import UNCOVERED_METRIC, normal
from tests.processes import needs_signals, run
from tests.reference import silhouette as twin
from tests.samples import blobs

pytestmark = pytest.mark.filterwarnings("error")
X, y = blobs()
BOTH = pytest.mark.parametrize("function", [silhouette_score, silhouette_samples])
METRICS = "euclidean l1 chebyshev sqeuclidean cosine correlation seuclidean mahalanobis"


def routes(n):
    """Return data and a metric for each way to the sums, and labels."""
    wide, labels = blobs(n, 70)
    thin = sparse.csr_array(wide * (normal(n, 70, seed=1) > 1.2))
    given = cdist(wide[:, :3], wide[:, :3])
    return labels, [
        *((wide[:, :3], metric) for metric in ("euclidean", "l1", "chebyshev")),
        *((wide, metric) for metric in ("euclidean", "cosine")),
        *((thin, metric) for metric in ("euclidean", "l1", "cosine")),
        *((form(given), "precomputed") for form in (np.asarray, sparse.csr_array)),
    ]


@BOTH
def test_mirrors_the_function_and_its_module(function):
    ours, theirs = (
        [(p.name, p.kind, p.default) for p in inspect.signature(f).parameters.values()]
        for f in (function, getattr(sklearn.metrics, function.__name__))
    )
    assert ours == theirs
    for name in set(sklearn.metrics.__all__) - set(fastml.metrics.__all__):
        assert getattr(fastml.metrics, name) is getattr(sklearn.metrics, name)
    example = doctest.DocTestParser().get_doctest(function.__doc__, {}, "example", None, 0)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted
    assert not outcome.failed


@pytest.mark.parametrize(
    ("metric", "keywords", "n_features"),
    [
        *((metric, {}, width) for metric in METRICS.split() for width in (5, 70)),
        *((metric, {}, 9) for metric in ("hamming", "jaccard", "nan_euclidean")),
        ("haversine", {}, 2),
        ("minkowski", {"p": 3, "w": [1, 0, 2]}, 3),
        ("seuclidean", {"V": np.arange(1.0, 4.0), "n_jobs": 1, "working_memory": 64}, 3),
    ],
    ids=str,
)
def test_agrees_with_sklearn(metric, keywords, n_features):
    X, y = blobs(270, n_features)
    X = X > 1 if metric in ("hamming", "jaccard") else X / 4
    expected = sklearn.metrics.silhouette_samples(X, y, metric=metric, **keywords)
    assert_allclose(silhouette_samples(X, y, metric=metric, **keywords), expected, atol=1e-9)


@pytest.mark.parametrize("sample_size", [None, 40, 1000])
def test_every_route_scores_sklearns_sample(sample_size):
    labels, cases = routes(90)
    for data, metric in cases:
        options = {"metric": metric, "sample_size": sample_size, "random_state": 3}
        expected = sklearn.metrics.silhouette_score(data, labels, **options)
        assert silhouette_score(data, labels, **options) == pytest.approx(expected, abs=1e-12)


def test_float32_keeps_sklearns_dtype():
    for data, metric in routes(90)[1]:
        found = silhouette_samples(data.astype(np.float32), y, metric=metric)
        expected = sklearn.metrics.silhouette_samples(data.astype(np.float32), y, metric=metric)
        assert found.dtype == expected.dtype
        assert_allclose(found, expected, atol=1e-5)


@BOTH
def test_never_runs_sklearns_algorithm(function):
    for data, metric in routes(90)[1]:
        function(data, y, metric=metric)  # compile first, as watching that is slow
        with algorithm_calls() as suspects:
            function(data, y, metric=metric)
        assert suspects == set()
    with algorithm_calls() as suspects:
        getattr(sklearn.metrics, function.__name__)(X, y)
    assert suspects


@BOTH
@pytest.mark.parametrize(
    "options",
    [{"metric": lambda a, b: abs(a - b).max()}, {"metric": UNCOVERED_METRIC}, {"squared": True}],
)
def test_a_fallback_warns_once(function, options, monkeypatch):
    with pytest.raises(fastml.FallbackWarning, match="metric"):
        function(X, y, **options)
    monkeypatch.delenv("FASTML_STRICT")
    with pytest.warns(fastml.FallbackWarning, match=f"^{function.__name__} falls back") as caught:
        found = function(X, y, **options)
    assert [warning.filename for warning in caught] == [__file__]
    assert_array_equal(found, getattr(sklearn.metrics, function.__name__)(X, y, **options))


@pytest.mark.process
def test_plain_python_gives_the_compiled_answers():
    code = """
    from fastml.metrics import silhouette_score
    from tests.estimators.test_silhouette import routes

    labels, cases = routes(20)
    print(*(silhouette_score(data, labels, metric=metric) for data, metric in cases))
    """
    labels, cases = routes(20)
    compiled = [silhouette_score(data, labels, metric=metric) for data, metric in cases]
    assert_allclose(np.array(run(code, NUMBA_DISABLE_JIT=1).split(), float), compiled, atol=1e-12)


def test_threads_change_no_bit():
    labels, cases = routes(1100)

    def with_threads(n_jobs):
        return [silhouette_samples(X, labels, metric=name, n_jobs=n_jobs) for X, name in cases]

    with ThreadPoolExecutor(2) as callers:
        assert_array_equal(*callers.map(with_threads, [1, 3]))


@needs_signals
@pytest.mark.process
@pytest.mark.parametrize(("n_features", "metric"), [(8, "l2"), (200, "l2"), (8, "minkowski")])
def test_a_long_job_listens_for_signals(n_features, metric):
    X, y = blobs(100_000, n_features)
    silhouette_score(X[:9], y[:9], metric=metric)
    heard = [time.thread_time()]

    def listen(number, frame):
        heard.append(time.thread_time())
        if heard[-1] > heard[0] + 1.2:
            signal.setitimer(signal.ITIMER_PROF, 0)
            raise KeyboardInterrupt

    earlier = signal.signal(signal.SIGPROF, listen)
    try:
        signal.setitimer(signal.ITIMER_PROF, 0.02, 0.02)
        with pytest.raises(KeyboardInterrupt):
            silhouette_score(X, y, metric=metric, n_jobs=1)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, earlier)
    assert np.diff(heard).max() < 1


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev"])
def test_memory_is_linear_even_with_many_clusters(metric):
    X, labels = normal(6000, 2), np.arange(6000) // 2
    silhouette_score(X[:9], labels[:9], metric=metric)
    tracemalloc.start()
    silhouette_score(X, labels, metric=metric, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6  # a sum for each sample and cluster would take 144 MB


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_the_data(form):
    held = FORMS[form](X)
    assert_array_equal(silhouette_samples(held, y), silhouette_samples(X, y))
    assert_array_equal(np.array(held, dtype=float), X)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.bool_])
def test_integers_give_what_floats_give(dtype):
    for data, metric in routes(90)[1]:
        counts = (abs(data) * 15).astype(dtype)
        expected = silhouette_samples(counts.astype(float), y, metric=metric)
        assert_array_equal(silhouette_samples(counts, y, metric=metric), expected)


@pytest.mark.parametrize("form", [list, pl.Series, pd.Series, pd.Categorical])
@pytest.mark.parametrize("names", [["b", "a", "c"], [7.5, -1.0, 0.0]])
def test_any_form_of_the_labels(form, names):
    assert_array_equal(silhouette_samples(X, form([names[k] for k in y])), silhouette_samples(X, y))


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, scrambled])
def test_sparse_gives_what_dense_gives(form):
    for data, metric in routes(90)[1]:
        dense = data.toarray() if sparse.issparse(data) else data.copy()
        dense[4] = 0
        if metric != "chebyshev":
            held = form(dense)
            stored = held.data.copy()
            expected = silhouette_samples(dense, y, metric=metric)
            assert_allclose(silhouette_samples(held, y, metric=metric), expected, atol=1e-12)
            assert_array_equal(held.data, stored)


def test_hashed_features():
    narrow = sparse.csr_array(X * (X > 0.5))
    hashed = sparse.csr_array((narrow.data, narrow.indices * 2**28, narrow.indptr), (90, 2**31))
    assert_allclose(silhouette_samples(hashed, y), silhouette_samples(narrow, y), atol=1e-12)


@pytest.mark.parametrize("scale", [1e-200, 1e-9, 1e200])
def test_units_change_nothing(scale):
    for data, metric in routes(90)[1]:
        expected = silhouette_samples(data, y, metric=metric)
        assert_allclose(silhouette_samples(data * scale, y, metric=metric), expected, atol=1e-12)


@pytest.mark.parametrize("n_features", [4, 70])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_offset_changes_nothing(n_features, form):
    X = blobs(90, n_features)[0] * (normal(90, n_features, seed=1) > 1)
    moved = form(X + 1.7e9 * (np.arange(n_features) == 0))
    assert_allclose(silhouette_samples(moved, y), twin.silhouettes(cdist(X, X), y), atol=1e-12)


@pytest.mark.parametrize("n_features", [2, 70])
def test_duplicates_and_lone_samples(n_features):
    X = np.repeat([0.1, 0.1, 0.1, 0.1, 0.7, 0.7, 0.9], n_features).reshape(7, -1)
    assert_array_equal(silhouette_samples(X, [0, 0, 1, 1, 2, 2, 3]), [0, 0, 0, 0, 1, 1, 0])


def test_missing_values():
    holed = np.where(np.eye(90, 4), np.nan, X)
    distances = sklearn.metrics.pairwise_distances(holed, metric="nan_euclidean")
    found = silhouette_samples(holed, y, metric="nan_euclidean")
    assert_allclose(found, twin.silhouettes(distances, y), atol=1e-12)
    holed[1] = 1, np.nan, np.nan, np.nan
    with pytest.raises(ValueError, match="no known feature in common"):
        silhouette_score(holed, y, metric="nan_euclidean")


@BOTH
@pytest.mark.parametrize(
    ("cause", "data", "labels", "metric"),
    [
        *((cause, bad, y[: bad.shape[0]], "l2") for cause, bad in BAD_INPUT.items()),
        ("inconsistent numbers", X, y[1:], "l2"),
        ("y contains NaN", X, y * np.nan, "l2"),
        ("Number of labels is 1", X, y * 0, "l2"),
        ("Number of labels is 90", X, np.arange(90), "l2"),
        ("'metric' parameter", X, y, "nearness"),
        ("not valid for sparse", sparse.csr_array(X), y, "chebyshev"),
        ("square", X, y, "precomputed"),
        ("diagonal", np.ones((90, 90)), y, "precomputed"),
        ("Negative", np.eye(90) - 1, y, "precomputed"),
        ("Negative", sparse.csr_array(np.eye(90) - 1), y, "precomputed"),
        ("overflow", (1 - np.eye(90)) * 1e308, y, "precomputed"),
        ("overflow", X.clip(-1, 1) * 1e308, y, "l1"),
        ("overflow", X + 1e200 * np.eye(90, 4), y, "l2"),
        ("overflow", normal(90, 70) + 1e200 * np.eye(90, 70) * (np.arange(70) == 3), y, "l2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.filterwarnings("ignore:.*encountered in reduce")  # in scikit-learn's test for NaN
def test_bad_input_names_its_cause(function, cause, data, labels, metric):
    with pytest.raises(ValueError, match=cause):
        function(data, labels, metric=metric)
