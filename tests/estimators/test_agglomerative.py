"""AgglomerativeClustering and FeatureAgglomeration against scikit-learn, and on hard data."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from sklearn.datasets import load_digits, load_iris
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.neighbors import kneighbors_graph

from fastml import FallbackWarning
from fastml.cluster import AgglomerativeClustering, FeatureAgglomeration
from fastml.cluster._linkage import estimators
from tests.neighbors import UNCOVERED_METRIC

LINKAGES = ["ward", "average", "complete", "single"]
# With and without a matrix or a kd-tree, and along edges.
METHODS = [
    *((linkage, n, None) for linkage in LINKAGES for n in (60, 2100)),
    *((linkage, 60, sparse.eye_array(60, k=1) + sparse.eye_array(60, k=7)) for linkage in LINKAGES),
]
each_method = pytest.mark.parametrize(("linkage", "n", "graph"), METHODS)
each_linkage = pytest.mark.parametrize("linkage", LINKAGES)


def normal(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


def grid(n, d, levels, seed=0):
    return np.random.default_rng(seed).integers(0, levels, (n, d))


def tree_of(X, linkage, graph=None, **parameters):
    model = AgglomerativeClustering(linkage=linkage, connectivity=graph, **parameters)
    return model.fit(X).linkage_matrix_


def assert_agrees(X, name="AgglomerativeClustering", n_clusters=6, **parameters):
    parameters = {"n_clusters": n_clusters, "compute_distances": True} | parameters
    ours = getattr(estimators, name)(**parameters).fit(X)
    theirs = getattr(sklearn.cluster, name)(**parameters).fit(X)
    for attribute in [
        "children_",
        "labels_",
        "n_clusters_",
        "n_leaves_",
        "n_connected_components_",
    ]:
        assert_array_equal(getattr(ours, attribute), getattr(theirs, attribute), attribute)
    assert ours.labels_.dtype == ours.children_.dtype == np.intp
    assert_allclose(ours.distances_, theirs.distances_, rtol=1e-9, atol=1e-14)
    return ours, theirs


@each_linkage
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("n", "d"), [(6, 1), (150, 4), (90, 130), (2100, 3)])
def test_agrees(linkage, dtype, n, d):
    assert_agrees(normal(n, d, seed=n).astype(dtype), linkage=linkage)


@pytest.mark.parametrize("linkage", ["ward", "single"])
def test_many_rows_with_many_features(linkage):
    X = np.round(normal(2100, 64) * 2)
    tree = assert_agrees(X, linkage=linkage)[0].linkage_matrix_
    assert_allclose(tree_of(X + 2.0**50, linkage), tree, rtol=1e-12)
    assert_array_equal(tree_of(X * 2.0**700, linkage), tree * [1, 1, 2.0**700, 1])
    X[5, 0] = 1e200
    with pytest.raises(ValueError, match="float64"):
        tree_of(X, linkage)


@each_linkage
@pytest.mark.parametrize(
    "X",
    [
        load_iris().data,
        load_digits().data[:400],
        grid(300, 9, 2) > 0,
        grid(2200, 3, 15),
        np.ones((70, 2)),
    ],
    ids=["iris", "digits", "booleans", "grid", "equal"],
)
def test_ties_go_as_in_scikit_learn(linkage, X):
    assert_agrees(X, linkage=linkage)


@pytest.mark.parametrize("linkage", LINKAGES[1:])
@pytest.mark.parametrize(
    "metric", ["l1", "l2", "chebyshev", "minkowski", "sqeuclidean", "cosine", "correlation"]
)
def test_metrics_agree(linkage, metric):
    assert_agrees(normal(80, 5), linkage=linkage, metric=metric)


@pytest.mark.parametrize("linkage", LINKAGES[1:])
@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
def test_metrics_of_bits_agree(linkage, metric):
    assert_agrees(grid(80, 20, 2) > 0, linkage=linkage, metric=metric)


@pytest.mark.parametrize("linkage", LINKAGES[1:])
@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis", "haversine", "nan_euclidean"])
def test_other_metrics_equal_their_matrices(linkage, metric):
    X = normal(80, 2) / 2
    if metric == "nan_euclidean":
        X = normal(80, 4)
        X[::3, 1] = np.nan
    expected = hierarchy.linkage(
        pairwise_distances(X, metric=metric)[np.triu_indices(80, 1)], linkage
    )
    assert_allclose(tree_of(X, linkage, metric=metric)[:, 2:], expected[:, 2:], rtol=1e-7)


@pytest.mark.parametrize("linkage", LINKAGES[1:])
@pytest.mark.parametrize("given", [abs(normal(150, 150)), grid(150, 150, 30)], ids=["real", "tied"])
def test_only_the_upper_triangle_of_given_distances_counts(linkage, given):
    assert_agrees(given, linkage=linkage, metric="precomputed")


@each_linkage
@pytest.mark.parametrize("full", ["auto", True, False])
@pytest.mark.parametrize("n_clusters", [5, 120])
def test_an_image_agrees_with_its_ties(linkage, full, n_clusters):
    parameters = {"connectivity": grid_to_graph(15, 20), "compute_full_tree": full}
    ours, _ = assert_agrees(grid(300, 3, 5), n_clusters=n_clusters, linkage=linkage, **parameters)
    assert len(ours.linkage_matrix_) == 299


@each_linkage
@pytest.mark.parametrize("X", [normal(120, 2), grid(120, 2, 20)], ids=["real", "tied"])
def test_components_are_joined_as_in_scikit_learn(linkage, X):
    with pytest.warns(UserWarning, match="number of connected components"):
        ours, _ = assert_agrees(
            X, linkage=linkage, connectivity=partial(kneighbors_graph, n_neighbors=1)
        )
    assert ours.n_connected_components_ > 10


@pytest.mark.parametrize("linkage", LINKAGES[1:])
@pytest.mark.parametrize("metric", ["manhattan", "cosine", "precomputed"])
def test_metrics_agree_along_edges(linkage, metric):
    X = normal(80, 3)
    graph = kneighbors_graph(X, 6)
    X = pairwise_distances(X) if metric == "precomputed" else X
    assert_agrees(X, linkage=linkage, metric=metric, connectivity=graph)


def test_any_form_of_connectivity_gives_one_tree():
    X = normal(50, 2)
    graph = kneighbors_graph(X, 6)
    dense = graph.toarray()
    forms = [dense, dense > 0, dense.tolist(), graph.T, graph.tolil(), graph.tocoo(), graph * 0.5]
    for form in [*forms, dense + np.eye(50)]:
        assert_array_equal(tree_of(X, "ward", form), tree_of(X, "ward", graph))


@each_linkage
@pytest.mark.parametrize("threshold", [0, 1, 2.5, 1e9])
def test_a_threshold_agrees(linkage, threshold):
    assert_agrees(grid(90, 2, 12), n_clusters=None, distance_threshold=threshold, linkage=linkage)


@each_method
def test_scipy_takes_the_linkage_matrix(linkage, n, graph):
    model = AgglomerativeClustering(4, linkage=linkage, connectivity=graph).fit(normal(n, 2))
    tree = model.linkage_matrix_
    assert hierarchy.is_valid_linkage(tree, throw=True)
    assert len(hierarchy.dendrogram(tree, 10, "lastp", no_plot=True)["leaves"]) == 10
    assert not hasattr(model, "distances_")
    if graph is None:
        assert adjusted_rand_score(hierarchy.fcluster(tree, 4, "maxclust"), model.labels_) == 1


@each_method
def test_offsets_units_and_constant_columns_change_nothing(linkage, n, graph):
    X = np.round(normal(n, 2) * 2**20)
    expected = tree_of(X, linkage, graph)
    for unit, changed in [
        (1, X + 2.0**50),
        (1, np.column_stack([X, np.full(n, 1e300)])),
        (2.0**700, X * 2.0**700),
        (2.0**-700, X * 2.0**-700),
    ]:
        assert_allclose(tree_of(changed, linkage, graph), expected * [1, 1, unit, 1], rtol=1e-9)


@each_method
@pytest.mark.parametrize("outliers", [[1e200], [1.7e308, -1.7e308]])
def test_overflow_is_named(linkage, n, graph, outliers):
    X = normal(n, 2)
    X[5 : 5 + len(outliers), 0] = outliers
    with pytest.raises(ValueError, match="overflow"):
        tree_of(X, linkage, graph)


@pytest.mark.parametrize("linkage", ["ward", "single"])
def test_memory_is_linear_even_with_many_duplicates(linkage):
    X = np.concatenate([normal(10_000, 2), grid(20_000, 2, 2)])
    tree_of(X[:2100], linkage)  # compiling takes memory too
    tracemalloc.start()
    tree = tree_of(X, linkage)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * len(X)
    assert np.count_nonzero(tree[:, 2] == 0) == 20_000 - 4


@pytest.mark.parametrize(
    ("linkage", "n", "metric"),
    [("ward", 2100, "euclidean"), ("single", 1200, "euclidean"), ("single", 1200, "manhattan")],
)
def test_many_features_take_no_matrix(linkage, n, metric, monkeypatch):
    monkeypatch.delattr("fastml.cluster._linkage.distances.Distances.empty_matrix")
    assert_agrees(normal(n, 140), linkage=linkage, metric=metric)


def test_a_long_walk_on_another_thread_gives_the_same_tree(monkeypatch):
    X = normal(2100, 2)
    expected = tree_of(X, "single")
    monkeypatch.setattr("fastml.cluster._linkage.single.MANY_ROWS", 0)
    assert_array_equal(tree_of(X, "single"), expected)


def test_a_fit_that_falls_back_gives_its_tree_or_says_how(monkeypatch):
    monkeypatch.delenv("FASTML_STRICT", raising=False)
    X, model = normal(30, 2), AgglomerativeClustering(linkage="average", metric=pairwise_distances)
    with pytest.warns(FallbackWarning), pytest.raises(AttributeError, match="compute_distances"):
        _ = model.fit(X).linkage_matrix_
    with pytest.warns(FallbackWarning):
        model.set_params(compute_distances=True).fit(X)
    assert_allclose(model.linkage_matrix_, hierarchy.linkage(X, "average"))


def test_what_cannot_fit_is_refused_with_its_size():
    X = np.arange(2e6)[:, None]
    with pytest.raises(MemoryError, match=r"32,000\.0 GB.*Ward and single"):
        tree_of(X, "average")
    with pytest.raises(MemoryError, match="2,000,000 components"):
        tree_of(X, "ward", sparse.csr_array((len(X), len(X))))


def corrupt_graph():
    graph = sparse.eye_array(4, k=1, format="csr")
    graph.indices[0] = 99
    return graph


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_clusters": 5}, "more clusters than samples"),
        ({"distance_threshold": 1}, "Exactly one"),
        ({"n_clusters": None, "distance_threshold": 1, "compute_full_tree": False}, "must be True"),
        ({"linkage": "ward", "metric": UNCOVERED_METRIC}, "Ward can only"),
        ({"metric": "precomputed"}, "square"),
        ({"metric": "cosine"}, "zero vectors"),
        ({"metric": "correlation"}, "constant vectors"),
        ({"metric": UNCOVERED_METRIC, "connectivity": np.ones((4, 4))}, "metric.*connectivity"),
        ({"connectivity": np.ones((3, 3))}, "Wrong shape"),
        ({"connectivity": np.full((4, 4), np.nan)}, "connectivity contains NaN"),
        ({"connectivity": corrupt_graph()}, "corrupt"),
    ],
)
def test_bad_requests_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        AgglomerativeClustering(**{"linkage": "average"} | parameters).fit(np.eye(4, 2))


@pytest.mark.parametrize("linkage", LINKAGES[1:])
def test_rows_with_nothing_in_common_are_named(linkage):
    with pytest.raises(ValueError, match="in common"):
        tree_of([[np.nan, 1], [2, np.nan], [3, np.nan]], linkage, metric="nan_euclidean")


def test_a_cached_tree_serves_another_cut(tmp_path, monkeypatch):
    X = normal(50, 2)
    AgglomerativeClustering(2, memory=str(tmp_path)).fit(X)
    expected = AgglomerativeClustering(5).fit_predict(X)
    monkeypatch.setattr("fastml.cluster._linkage.building.Distances", None)
    assert_array_equal(AgglomerativeClustering(5, memory=str(tmp_path)).fit_predict(X), expected)


@each_linkage
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
@pytest.mark.parametrize("pooling", [np.mean, np.median, np.max])
def test_features_are_pooled_as_in_scikit_learn(linkage, dtype, pooling):
    X = load_digits().data[:100].astype(dtype)
    ours, theirs = assert_agrees(X, "FeatureAgglomeration", linkage=linkage, pooling_func=pooling)
    pooled = theirs.transform(X)
    assert_array_equal(ours.transform(X), pooled, strict=True)
    assert_array_equal(ours.inverse_transform(pooled), theirs.inverse_transform(pooled))
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


def test_pooled_rows_of_a_wrong_width_are_named():
    model = FeatureAgglomeration(2).fit(normal(9, 4))
    assert model.inverse_transform([1, 2]).shape == (4,)
    with pytest.raises(ValueError, match="each of the 2 clusters"):
        model.inverse_transform(normal(9, 3))


@pytest.mark.parametrize(
    ("linkage", "metric"),
    [("ward", "l2"), ("single", "l1"), ("average", "cosine"), ("complete", "correlation")],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize("shape", [(9, 2), (700, 3), (1100, 13), (300, 70)])
def test_columns_in_place_give_the_bits_of_any_other_rows(
    linkage, metric, dtype, shape, monkeypatch
):
    X = (10 * normal(*shape) + 100).astype(dtype)
    model = FeatureAgglomeration(linkage=linkage, metric=metric)
    with monkeypatch.context() as patch:
        patch.setattr("fastml.cluster._linkage.building.between_long_rows", lambda *_: None)
        expected = model.fit(X).linkage_matrix_
    monkeypatch.setattr("fastml.cluster._linkage.distances.measure_rows", None)
    for layout in (X, np.asfortranarray(X), X.repeat(2, axis=0)[::2]):
        assert_array_equal(model.fit(layout).linkage_matrix_, expected)


@pytest.mark.parametrize("unit", [2.0**-600, 2.0**600])
def test_columns_in_extreme_units_give_the_same_tree(unit):
    trees = (FeatureAgglomeration().fit(normal(80, 9) * u).linkage_matrix_ for u in (unit, 1))
    assert_array_equal(next(trees), next(trees) * [1, 1, unit, 1])
