"""Each method of building a tree against the NumPy twin and, on ties, against SciPy's order."""

import heapq

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from sklearn.neighbors import kneighbors_graph

import fastml
from fastml._kernels._jit import kernel
from fastml._kernels.linkage.chain import WARD
from fastml._kernels.linkage.duplicates import UNUSED, find_originals
from fastml._kernels.linkage.heap import Heap, pop, push
from fastml._kernels.linkage.radix_order import stable_order
from fastml.cluster._linkage import matrix, single, spanning, ward
from fastml.cluster._linkage.building import LINKAGES
from fastml.cluster._linkage.connectivity import connected_edges
from fastml.cluster._linkage.constrained import link_along
from fastml.cluster._linkage.dendrogram import earlier_child_first, unheard
from fastml.cluster._linkage.distances import Distances
from tests.reference.linkage import average_by_matrix, linkage_matrix


def rows(kind, n, d, seed=0):
    rng = np.random.default_rng(seed)
    levels = max(2, round((2 * n) ** (1 / d)))
    return {
        "normal": lambda: rng.normal(size=(n, d)),
        "blobs": lambda: rng.normal(size=(n, d)) + 50 * rng.integers(0, 3, (n, d)),
        "grid": lambda: rng.integers(0, levels, (n, d)) * 1.0,
        "decimals": lambda: rng.integers(0, levels, (n, d)) / 10,
        "duplicates": lambda: rng.normal(size=(n // 4, d))[rng.integers(0, n // 4, n)],
    }[kind]()


KINDS = ["normal", "blobs", "grid", "decimals", "duplicates"]


def assert_same_tree(ours, theirs):
    assert_array_equal(ours[:, [0, 1, 3]], theirs[:, [0, 1, 3]])
    assert_allclose(ours[:, 2], theirs[:, 2], rtol=1e-11)


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize(("n", "d"), [(2, 1), (33, 3), (70, 30)])
def test_the_chain_on_a_matrix_equals_its_twin(linkage, n, d):
    X = rows("normal", n, d)
    tree = matrix.link_by_matrix(Distances(X, "euclidean"), LINKAGES[linkage], unheard)
    assert_same_tree(tree, linkage_matrix(X, linkage))


@pytest.mark.parametrize("link", [ward.link_centroids, ward.link_by_shortlists])
def test_the_chain_on_centroids_equals_its_twin(link):
    X = rows("blobs", 70, 2)
    tree = link(Distances(X, "euclidean"), unheard)
    assert_same_tree(tree, linkage_matrix(X, "ward"))


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev"])
def test_each_single_linkage_equals_its_twin(metric):
    X = rows("normal", 70, 2)
    distances, expected = Distances(X, metric), linkage_matrix(X, "single", metric)
    trees = [single.link_all_pairs(distances, by_matrix, unheard) for by_matrix in (False, True)]
    for tree in [*trees, single.link_by_kd_tree(distances, unheard)]:
        assert_same_tree(earlier_child_first(tree), expected)


def test_merging_along_edges_equals_its_twin():
    X = rows("normal", 60, 3)
    graph, distances = kneighbors_graph(X, 5).toarray(), Distances(X, "euclidean")
    tree = link_along(connected_edges(graph, distances)[0], distances, WARD, unheard)
    assert_same_tree(tree, linkage_matrix(X, "ward", may_touch=graph + graph.T))


@pytest.mark.parametrize("linkage", ["average", "complete"])
def test_merging_along_all_edges_equals_the_free_twin(linkage):
    distances = Distances(rows("normal", 40, 3), "euclidean")
    pairs = connected_edges(np.ones((40, 40)), distances)[0]
    tree = link_along(pairs, distances, LINKAGES[linkage], unheard)
    assert_same_tree(tree, linkage_matrix(distances.points, linkage))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "d"), [(257, 1), (600, 2), (1025, 3), (1300, 11), (500, 37)])
def test_centroids_break_ties_as_scipy(kind, n, d):
    X = rows(kind, n, d)
    distances, expected = Distances(X, "euclidean"), hierarchy.ward(X)
    assert_same_tree(ward.link_centroids(distances, unheard), expected)
    assert_same_tree(ward.link_by_shortlists(distances, unheard), expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize(("n", "d"), [(8, 1), (97, 2), (1025, 3), (700, 7)])
def test_the_kd_tree_gives_the_walk_over_all_pairs(kind, metric, n, d):
    distances = Distances(rows(kind, n, d), metric)
    expected = single.link_all_pairs(distances, False, unheard)
    assert_array_equal(single.link_by_kd_tree(distances, unheard), expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("metric", "d"), [("euclidean", 2), ("euclidean", 30), ("cosine", 30)])
def test_neighbours_give_the_walk_over_all_pairs(kind, metric, d):
    X = rows(kind, 500, d)
    distances = Distances(X, metric)
    expected = single.link_all_pairs(distances, False, unheard)
    assert_array_equal(single.link_by_neighbours(X, metric, distances, unheard), expected)


def test_threads_that_share_lengths_change_no_bit(monkeypatch):
    monkeypatch.setattr(spanning, "TASK_LEAVES", 2)
    distances = Distances(rows("grid", 6000, 2), "euclidean")
    with fastml.config_context(n_threads=4):
        tree = single.link_by_kd_tree(distances, unheard)
    assert_array_equal(tree, single.link_all_pairs(distances, False, unheard))


def test_stable_order():
    rng = np.random.default_rng(0)
    special = [0.0, -0.0, np.inf, -np.inf, 5e-324, -5e-324, 1e308]
    values = rng.choice(np.append(rng.normal(size=300), special), 5000)
    assert_array_equal(stable_order(values), np.argsort(values, kind="stable"))


def test_each_row_finds_its_first_copy():
    X = rows("grid", 500, 2) * np.random.default_rng(1).choice([-1, 1], (500, 2))  # with -0
    originals = np.empty(len(X), np.int64)
    find_originals(X, np.full(1024, UNUSED, np.int32), originals)
    assert_array_equal(originals, (X[:, None] == X).all(axis=2).argmax(axis=1))


@kernel
def heap_order(heap, keys, order):
    for i in range(len(keys)):
        push(heap, i, keys[i], i)
    for i in range(len(keys)):
        order[i] = pop(heap, len(keys) - i)[1]


class Untagged(tuple):
    def __lt__(self, other):
        return self[0] < other[0]


@pytest.mark.parametrize("pair", [tuple, Untagged])
def test_equal_keys_leave_the_heap_as_they_leave_heapq(pair):
    keys, order, queue = rows("grid", 200, 2)[:, 0].copy(), np.empty(200, np.int64), []
    heap_order(Heap(np.empty(200), np.empty(200, np.int64), pair is tuple), keys, order)
    for tag, key in enumerate(keys):
        heapq.heappush(queue, pair((key, tag)))
    assert order.tolist() == [heapq.heappop(queue)[1] for _ in keys]


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("kind", ["normal", "grid", "duplicates"])
def test_dropped_columns_leave_scipys_tree(linkage, kind):
    X = rows(kind, 2001, 4)
    expected = hierarchy.linkage(X, linkage)
    for n_threads in (1, 3):
        with fastml.config_context(n_threads=n_threads):
            tree = matrix.link_by_matrix(Distances(X, "euclidean"), LINKAGES[linkage], unheard)
        assert_array_equal(tree, expected)


def test_the_twin_on_a_matrix_follows_the_definition():
    X = rows("normal", 40, 3)
    assert_allclose(average_by_matrix(X), linkage_matrix(X, "average")[:, 2])
