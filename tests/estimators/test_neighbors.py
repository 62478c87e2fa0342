"""NearestNeighbors, and through it the search of all neighbour estimators."""

import numpy as np
import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import fastml
from fastml.neighbors import NearestNeighbors
from tests.neighbors import assert_same_neighbors, normal
from tests.reference import neighbors as twin

ALGORITHMS = ["auto", "brute", "kd_tree", "ball_tree"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("n", [200, 2000])
class TestHardCases:
    def test_offset(self, n, algorithm):
        X = normal(n, 20)
        X[:, 3] += 1.7e9
        found = NearestNeighbors(algorithm=algorithm).fit(X).kneighbors(X[:200])
        assert_same_neighbors(found, twin.k_nearest(cdist(X[:200], X), 5))
        assert (found[0][:, 0] == 0).all()

    def test_ties(self, n, algorithm):
        X = np.random.default_rng(0).integers(0, 3, (n, 2))
        model, distances = NearestNeighbors(algorithm=algorithm).fit(X), cdist(X[:200], X)
        for queries in (X, None):
            expected = twin.k_nearest(distances, 150, leave_self_out=queries is None)
            for k in (1, 30, 150):
                found = model.kneighbors(queries, k)
                assert_same_neighbors([a[:200] for a in found], [a[:, :k] for a in expected])


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32])
def test_integers_lose_no_digit(dtype):
    X = np.iinfo(dtype).max - np.random.default_rng(0).integers(0, 200, (300, 9))
    found = NearestNeighbors().fit(X.astype(dtype)).kneighbors(X.astype(dtype))
    assert_same_neighbors(found, twin.k_nearest(cdist(X, X), 5))


@pytest.mark.parametrize("unit", [2.0**-700, 2.0**-60, 2.0**700])
@pytest.mark.parametrize(("p", "d", "form"), [
    (2, 3, np.asarray), (2, 40, np.asarray), (1, 3, np.asarray), (7, 3, np.asarray),
    (2, 3, sparse.csr_array),
])  # fmt: skip
def test_units_change_nothing(unit, p, d, form):
    X = normal(1000, d)
    distances, rows = NearestNeighbors(p=p).fit(X).kneighbors()
    model = NearestNeighbors(p=p).fit(form(X * unit))
    assert_same_neighbors(model.kneighbors(), (distances * unit, rows), rtol=1e-13)
    radius = distances.mean()
    counts = np.diff(model.radius_neighbors_graph(radius=radius * unit).indptr)
    assert_array_equal(counts, (cdist(X, X, "minkowski", p=p) <= radius).sum(axis=1) - 1)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_one_extreme_row_spoils_no_other_distance(form):
    X = normal(600, 3)
    X[0] = 1e300
    distances, rows = twin.k_nearest(cdist(X[1:], X[1:]), 5)
    found = NearestNeighbors().fit(form(X)).kneighbors(X[1:])
    assert_same_neighbors(found, (distances, rows + 1), rtol=1e-15)


@pytest.mark.parametrize("k", [5, 70])
def test_distances_beyond_float64_are_refused(k):
    X = normal(1000, 3)
    with pytest.raises(ValueError, match="too large for float64"):
        NearestNeighbors(n_neighbors=k).fit(X).kneighbors(X * 1e300)


@pytest.mark.parametrize("d", [2, 25])
def test_radius_lists_of_very_different_lengths(d):
    X = normal(900, d)
    radii = np.where(np.arange(900) % 100 == 7, np.inf, 0.17 * d)
    distances = cdist(X, X)
    is_inside = (distances <= radii[:, None]) & ~np.eye(900, dtype=bool)
    model = NearestNeighbors().fit(X)
    for sort_results in (False, True):
        found = model.radius_neighbors(radius=radii, sort_results=sort_results)
        graph = model.radius_neighbors_graph(None, radii, "distance", sort_results)
        for q, rows in enumerate(found[1]):
            expected = np.flatnonzero(is_inside[q])
            if sort_results:
                expected = expected[distances[q, expected].argsort(kind="stable")]
            assert rows.tolist() == expected.tolist()
        assert_allclose(np.concatenate(found[0]), graph.data, rtol=0)
        assert_array_equal(np.concatenate(found[1]), graph.indices)
        assert_allclose(graph.toarray(), distances * is_inside, rtol=1e-15)
    assert_array_equal(model.radius_neighbors_graph(radius=radii).toarray(), is_inside)


@pytest.mark.parametrize("options", [{}, {"p": 3}, {"p": 2.2}, {"metric": "haversine"}])
def test_a_reported_distance_is_within_itself_as_a_radius(options):
    X = normal(900, 2) / 3
    model = NearestNeighbors(**options).fit(X)
    distances, rows = model.kneighbors(X)
    assert_array_equal(np.stack(model.radius_neighbors(X, distances[:, -1], True, True)[1]), rows)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_sparse_and_dense_mix(metric):
    X = normal(700, 30) * (normal(700, 30, seed=1) > 1.5)
    expected = NearestNeighbors(metric=metric).fit(X).kneighbors(X[:90], 9)
    for fit_form in (np.asarray, sparse.csr_matrix):
        model = NearestNeighbors(metric=metric).fit(fit_form(X))
        for form in (np.asarray, sparse.csc_array):
            assert_same_neighbors(model.kneighbors(form(X[:90]), 9), expected)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("n_stored", [0, 300])
def test_billions_of_empty_columns(metric, n_stored):
    X = normal(400, 30) * (normal(400, 30, seed=1) > 1)
    X[:300, 4] = X[n_stored:300] = 0  # only the queries have column 4
    narrow = sparse.csr_array(X)
    parts = narrow.data, narrow.indices * np.int64(2**27), narrow.indptr
    wide = sparse.csr_array(parts, (400, 2**32))
    found = NearestNeighbors(metric=metric).fit(wide[:300]).kneighbors(wide[300:])
    assert_same_neighbors(found, NearestNeighbors(metric=metric).fit(X[:300]).kneighbors(X[300:]))


@pytest.mark.parametrize(
    ("n", "d", "metric"), [(20_000, 3, "l2"), (5000, 40, "l2"), (2000, 40, "l1")]
)
def test_threads_and_batches_change_no_bit(n, d, metric):
    X = normal(n, d).round(1)
    with fastml.config_context(n_threads=1):
        distances, rows = NearestNeighbors(metric=metric).fit(X).kneighbors(X, 12)
    model = NearestNeighbors(metric=metric, n_jobs=3).fit(X)
    for part in (slice(None), slice(7, 8), slice(100, 133)):
        assert_same_neighbors(model.kneighbors(X[part], 12), (distances[part], rows[part]))


def test_fits_on_trees_and_estimators_and_serves_sklearns():
    X = normal(60, 3)
    model = NearestNeighbors().fit(X)
    for source in (model, sklearn.neighbors.KDTree(X), sklearn.neighbors.BallTree(X)):
        assert_same_neighbors(NearestNeighbors().fit(source).kneighbors(), model.kneighbors())
    theirs = sklearn.neighbors.NearestNeighbors().fit(model)
    assert_same_neighbors(theirs.kneighbors(), model.kneighbors(), rtol=1e-9)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n_neighbors": 11}, "n_neighbors <= n_samples_fit"),
        ({"metric": "haversine"}, "2 dimensions"),
        ({"metric": "precomputed"}, "square"),
        ({"metric": "cosine", "algorithm": "kd_tree"}, "not valid"),
        ({"p": 0.5, "algorithm": "ball_tree"}, "0 < p < 1"),
        ({"metric_params": {"w": [1, 2]}}, "each of the 3 features"),
        ({"metric_params": {"w": [1, 2, -1]}}, "negative"),
        ({"metric": "seuclidean", "metric_params": {"V": [1, 0, 1]}}, r"V\[1\] is zero"),
        ({"metric": "mahalanobis", "metric_params": {"V": np.ones((3, 3))}}, "cannot invert"),
        ({"metric": "mahalanobis", "metric_params": {"VI": np.eye(2)}}, "size 3"),
        ({"metric": "mahalanobis", "metric_params": {"VI": np.diag([1, -1, 1])}}, "negative"),
    ],
)
def test_bad_parameters_name_their_cause(options, cause):
    X = abs(normal(10, 3))
    with pytest.raises(ValueError, match=cause):
        NearestNeighbors(**options).fit(X).kneighbors(X)


def test_an_edited_width_cannot_reach_the_kernels():
    model = NearestNeighbors().fit(normal(10, 3))
    model.n_features_in_ = 50
    with pytest.raises(ValueError, match="the training rows have 3"):
        model.kneighbors(normal(10, 50))


@pytest.mark.parametrize("radius", [-1, np.nan, [1, 2]])
def test_bad_radius(radius):
    with pytest.raises(ValueError, match="radius"):
        NearestNeighbors().fit(normal(10, 3)).radius_neighbors(radius=radius)


def test_results_that_cannot_fit_are_refused(monkeypatch):
    monkeypatch.setattr("fastml._support.memory.memory_limit", lambda: 1e9)
    model = NearestNeighbors().fit(normal(20_000, 1))
    with pytest.raises(MemoryError, match=r"needs 6\.4 GB"):
        model.kneighbors(n_neighbors=19_999)
    with pytest.raises(MemoryError, match="about 20,000 neighbors"):
        model.radius_neighbors(radius=100)
