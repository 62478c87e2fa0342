"""Each metric of the neighbour search, and precomputed distances."""

import numpy as np
import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import EfficiencyWarning
from sklearn.metrics import pairwise_distances as their_pairwise_distances

import fastml
from fastml.neighbors import NearestNeighbors
from fastml.neighbors._metrics import SPACES
from fastml.neighbors._pairwise import pairwise_distances
from tests.neighbors import UNCOVERED_METRIC, assert_same_neighbors, normal
from tests.reference import neighbors as twin

WEIGHTS = np.array([0.5, 2, 0, 1, 3])
MATRIX = np.eye(5) + 0.4 * np.outer(WEIGHTS, WEIGHTS)
DISCRETE = ["hamming", "jaccard"]  # their distances tie, so they have a test of their own
METRICS = [
    *((name, {}) for name in SPACES if name not in [*DISCRETE, "seuclidean", "mahalanobis"]),
    ("minkowski", {"p": 3}),
    ("minkowski", {"p": 1.5}),
    ("minkowski", {"p": 40}),
    *(("minkowski", {"p": p, "w": WEIGHTS}) for p in (1, 2, 2.5)),
    ("seuclidean", {"V": WEIGHTS + 1}),
    ("mahalanobis", {"V": MATRIX}),
    ("mahalanobis", {"VI": MATRIX}),
    ("nan_euclidean", {"squared": True}),
]


@pytest.mark.parametrize(("metric", "params"), METRICS, ids=str)
def test_agrees_with_sklearn(metric, params):
    rows = (normal(1200, 2 if metric == "haversine" else 5) / 3).astype(np.float32)
    if metric == "nan_euclidean":
        rows[::7, 1] = rows[::11, 3] = np.nan
    X, queries = rows[:1100].astype(float), rows[1100:].astype(float)
    options = {"metric": metric, "metric_params": params, "p": None if "p" in params else 2}
    ours = NearestNeighbors(**options).fit(X)
    theirs = sklearn.neighbors.NearestNeighbors(**options).fit(X)
    assert ours.effective_metric_ == theirs.effective_metric_
    assert ours.effective_metric_params_.keys() == theirs.effective_metric_params_.keys()
    expected = theirs.kneighbors(queries)
    assert_same_neighbors(ours.kneighbors(queries), expected, rtol=1e-6)
    left_out = ours.kneighbors()
    with_self = theirs.kneighbors(X[:100], 6)
    assert_same_neighbors([a[:100] for a in left_out], [a[:, 1:] for a in with_self], rtol=1e-6)
    narrow = NearestNeighbors(**options).fit(rows[:1100])
    assert_same_neighbors(narrow.kneighbors(), left_out, rtol=1e-7)
    radius = np.mean(expected[0][:, -1])
    graphs = [model.radius_neighbors_graph(queries, radius, "distance") for model in (ours, theirs)]
    assert type(graphs[0]) is type(graphs[1])
    assert_allclose(graphs[0].toarray(), graphs[1].toarray(), rtol=1e-6)


@pytest.mark.parametrize(
    "metric", ["euclidean", "manhattan", "cosine", "correlation", "precomputed"]
)
def test_distances_have_sklearns_dtype(metric):
    X = abs(normal(20, 20)).astype(np.float32)
    models = NearestNeighbors(metric=metric), sklearn.neighbors.NearestNeighbors(metric=metric)
    ours, theirs = (model.fit(X).kneighbors(X) for model in models)
    assert [a.dtype for a in ours] == [a.dtype for a in theirs]


@pytest.mark.parametrize(
    ("metric", "params"), [*((name, {}) for name in DISCRETE), ("hamming", {"w": np.arange(12.0)})]
)
def test_discrete_metrics(metric, params):
    X = normal(900, 12) > 0.8
    model = NearestNeighbors(metric=metric, metric_params=params).fit(X)
    distances = cdist(X, X, metric, **params)
    assert_same_neighbors(model.kneighbors(), twin.k_nearest(distances, 5, True), rtol=1e-15)
    assert_array_equal(model.radius_neighbors_graph(X, 1 / 3).toarray(), distances <= 1 / 3)


@pytest.mark.parametrize("metric", ["euclidean", "l1", "cosine", "seuclidean", "mahalanobis"])
def test_pairwise_distances(metric):
    X = normal(300, 6) * (normal(300, 6, seed=1) > 0)
    distances = pairwise_distances(X, metric=metric)
    assert_allclose(distances, their_pairwise_distances(X, metric=metric), atol=1e-7)
    assert_array_equal(distances, distances.T)
    if metric in ("euclidean", "l1", "cosine"):
        assert_array_equal(pairwise_distances(sparse.csr_array(X), metric=metric), distances)


@pytest.mark.parametrize("metric", ["cosine", "correlation", "mahalanobis", "nan_euclidean"])
def test_a_training_row_is_at_zero(metric):
    X = normal(600, 30) + 100
    distances, rows = NearestNeighbors(metric=metric).fit(X).kneighbors(X[5:300], 1)
    assert (distances == 0).all()
    assert_array_equal(rows.ravel(), np.arange(5, 300))


def test_an_indefinite_matrix_serves_where_it_is_positive():
    X, VI = normal(300, 2) * [1, 0] + np.arange(300)[:, None] * [1, 1e-9], np.diag([1.0, -1])
    found = NearestNeighbors(metric="mahalanobis", metric_params={"VI": VI}).fit(X).kneighbors(X)
    assert_same_neighbors(found, twin.k_nearest(cdist(X, X, "mahalanobis", VI=VI), 5), rtol=1e-9)


def test_a_high_power_keeps_small_gaps():
    X = np.r_[0, 0.5, 0.7, np.arange(1, 40) * 100][:, None]
    assert_allclose(NearestNeighbors(p=100).fit(X).kneighbors([[0]], 4)[0], [[0, 0.5, 0.7, 100]])


def test_rows_without_a_direction_or_common_features():
    X = np.array([[1.0, 2, 3], [0, 0, 0], [3, 2, 1]])
    assert NearestNeighbors(metric="cosine").fit(X).kneighbors([[0, 0, 0]], 3)[0].min() == 1
    assert NearestNeighbors(metric="correlation").fit(X).kneighbors([[0.1] * 3], 3)[0].min() == 1
    model = NearestNeighbors(metric="nan_euclidean").fit([[np.nan, 1], [5, 1]])
    assert_same_neighbors(model.kneighbors([[1, np.nan]], 2), ([[32**0.5, np.nan]], [[1, 0]]))
    assert model.radius_neighbors([[1, np.nan]], np.inf)[1][0].tolist() == [1]


@pytest.mark.parametrize("is_graph", [False, True])
def test_precomputed(is_graph):
    X, queries = normal(300, 3), normal(40, 3, seed=1)
    direct = NearestNeighbors(radius=0.4).fit(X)

    def distances(rows):
        return (
            direct.radius_neighbors_graph(rows, 3, "distance", True) if is_graph else cdist(rows, X)
        )

    model = NearestNeighbors(metric="precomputed", radius=0.4).fit(distances(X))
    assert_same_neighbors(model.kneighbors(), direct.kneighbors(), 1e-15)
    assert_same_neighbors(model.kneighbors(distances(queries)), direct.kneighbors(queries), 1e-15)
    assert (model.radius_neighbors_graph() != direct.radius_neighbors_graph()).nnz == 0


def test_graph_that_is_unsorted_short_or_without_diagonal():
    graph = NearestNeighbors().fit(normal(50, 3)).kneighbors_graph(mode="distance")
    theirs = sklearn.neighbors.NearestNeighbors(metric="precomputed").fit(graph)
    with pytest.warns(EfficiencyWarning, match="not sorted"):
        ours = NearestNeighbors(metric="precomputed").fit(graph.tocoo())
    assert_same_neighbors(ours.kneighbors(n_neighbors=3), theirs.kneighbors(n_neighbors=3))
    with pytest.raises(ValueError, match="6 neighbors per samples are required"):
        ours.kneighbors()


@pytest.mark.parametrize(
    ("metric", "cause"),
    [(UNCOVERED_METRIC, UNCOVERED_METRIC), (lambda a, b: abs(a - b).sum(), "callable")],
)
def test_other_metrics_fall_back(metric, cause, monkeypatch):
    X = normal(30, 3)
    with pytest.raises(fastml.FallbackWarning, match=cause):
        NearestNeighbors(metric=metric).fit(X)
    monkeypatch.delenv("FASTML_STRICT")
    with pytest.warns(fastml.FallbackWarning, match=cause):
        found = NearestNeighbors(metric=metric).fit(X).kneighbors()
    assert_same_neighbors(
        found, sklearn.neighbors.NearestNeighbors(metric=metric).fit(X).kneighbors()
    )
