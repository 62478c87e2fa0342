import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastml.neighbors import KNeighborsClassifier, LocalOutlierFactor, NearestNeighbors
from tests.gpu.helpers import Foreign, blobs, on_cpu, size


def assert_same_bits(model, queries, given=None):
    with on_cpu():
        expected = model.kneighbors(queries)
    found = model.kneighbors(queries if given is None else given)
    for ours, theirs in zip(found, expected, strict=True):
        assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_neighbors_and_distances_are_the_cpus_to_the_bit(card, metric, dtype):
    X, queries = blobs(size(70, 30_000), 5, dtype), blobs(size(6, 3000), 5, dtype, seed=1)
    X[3] = queries[0] = 0
    model = NearestNeighbors(n_neighbors=7, metric=metric).fit(X)
    assert_same_bits(model, queries, Foreign(queries))
    assert "find_nearest" in card
    assert "flatten" not in card


def test_more_features_than_a_tile_holds(card):
    assert_same_bits(NearestNeighbors(n_neighbors=2).fit(blobs(34, 67, "f4")), blobs(2, 67, seed=1))


def test_several_blocks_of_several_warps(card):
    assert_same_bits(NearestNeighbors(n_neighbors=1).fit(blobs(33, 2)), blobs(130, 2, seed=1))


@pytest.mark.parametrize("k", [3, 39])
def test_ties_go_to_the_lower_row_and_no_row_finds_itself_in_any_batch(card, small_batches, k):
    X = np.random.default_rng(0).integers(3, size=(40, 2))
    assert_same_bits(NearestNeighbors(n_neighbors=k).fit(X), None)
    assert card.count("find_nearest") > 1


def test_distances_that_float32_cannot_tell_apart(card):
    """All are 1 to within its rounding, which often reverses their order."""
    X = np.random.default_rng(0).normal(size=(size(150, 50_000), 8))
    X = (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32)
    queries = np.float32(1e-8) * X[:4]
    assert_same_bits(NearestNeighbors(n_neighbors=20).fit(X), queries)


@pytest.mark.parametrize("scale", [1e-23, 1e25])
def test_squares_beyond_the_range_of_float32(card, scale):
    X = blobs(70, 3, np.float32) * np.float32(scale)
    assert_same_bits(NearestNeighbors(n_neighbors=9).fit(X), X[:5] * np.float32(1.5))
    assert "find_nearest" in card


def test_squares_beyond_float64_are_refused(card):
    with pytest.raises(ValueError, match="too large for float64"):
        NearestNeighbors(n_neighbors=2).fit(blobs(9, 2)).kneighbors([[1e200, 0]])
    assert "find_nearest" in card


@pytest.mark.parametrize(
    ("metric", "on_card"),
    [("mahalanobis", True), ("correlation", True), ("manhattan", False), ("haversine", False)],
)
def test_other_metrics_copy_the_queries(card, metric, on_card):
    X = blobs(20, 2 if metric == "haversine" else 3)
    params = {"VI": np.diag([1.0, 2, 3])} if metric == "mahalanobis" else None
    model = NearestNeighbors(metric=metric, metric_params=params).fit(X)
    assert_same_bits(model, X[:3], Foreign(X[:3]))
    assert ("find_nearest" in card) == on_card


def test_sparse_rows_and_radii_stay_on_the_cpu(card):
    X = blobs(20, 2)
    assert_same_bits(NearestNeighbors().fit(sparse.csr_array(X)), X[:3], Foreign(X[:3]))
    model = NearestNeighbors(radius=2).fit(X)
    found, expected = (model.radius_neighbors_graph(rows) for rows in (Foreign(X), X))
    assert_array_equal(found.toarray(), expected.toarray())
    assert "find_nearest" not in card


def test_the_estimators_that_search(card):
    X = blobs(25, 2)
    y = (X[:, 0] > 3).astype(int)
    with on_cpu():
        shares = KNeighborsClassifier(weights="distance").fit(X, y).predict_proba(X[:5] + 1)
        factors = LocalOutlierFactor(5).fit(X).negative_outlier_factor_
    model = KNeighborsClassifier(weights="distance").fit(Foreign(X), Foreign(y))
    assert_array_equal(model.predict_proba(Foreign(X[:5] + 1)), shares)
    assert_allclose(LocalOutlierFactor(5).fit(X).negative_outlier_factor_, factors, 1e-15)
    assert card.count("find_nearest") == 2
