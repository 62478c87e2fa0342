import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import fastml
from fastml._kernels._jit import kernel
from fastml._kernels.manifold.affinities import calibrate, row_buffer
from fastml._kernels.manifold.graph import Graph
from fastml._kernels.manifold.map_tree import empty_tree, refit
from fastml._kernels.manifold.repulsion import EYE_HEIGHT, empty_walk, repel
from fastml._kernels.manifold.step import Motion, Pace, take_step
from fastml._kernels.manifold.student import whole_groups
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd.deinterleave import halves
from fastml.manifold._affinities import all_affinities, neighbor_affinities
from fastml.manifold._barnes_hut import BarnesHutMap, sort_points
from fastml.manifold._descent import STANDING_STILL
from fastml.manifold._forces import ExactMap
from fastml.manifold._graph import symmetric_graph
from tests.reference import manifold as twin

refit, repel = kernel(refit), kernel(repel)


def clumps(n, n_axes, seed=0):
    rng = np.random.default_rng(seed)
    centres = 8 * rng.normal(size=(5, n_axes))
    return (centres[rng.integers(5, size=n)] + rng.normal(size=(n, n_axes))).astype(np.float32)


def random_affinities(n, density=0.2):
    rng = np.random.default_rng(1)
    P = np.triu(rng.random((n, n)) * (rng.random((n, n)) < density) + np.eye(n, k=1), 1)
    return ((P + P.T) / (2 * P.sum())).astype(np.float32)


def as_graph(P):
    rows = sparse.csr_array(P)
    starts = rows.indptr.astype(np.int64)
    return Graph(starts[:-1], starts[1:], rows.indices.astype(np.uint32), rows.data)


def as_matrix(graph):
    """An edge that is listed twice counts once, and so shows as an error."""
    P = np.zeros((len(graph.starts),) * 2, np.float32)
    for row, start, stop in zip(P, graph.starts, graph.stops, strict=True):
        row[graph.neighbors[start:stop]] = graph.affinities[start:stop]
    return P


def assert_forces_close(actual, expected, tolerance=1e-5):
    assert np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected)


def calibrated(distances, perplexity):
    shares, widths = np.empty(distances.shape, np.float32), np.empty(len(distances))
    calibrate(distances, perplexity, 1.0, row_buffer(distances.shape[1]), shares, widths)
    return shares, widths


def kd_order(Y):
    order = np.arange(len(Y), dtype=np.uint32)
    sort_points(np.ascontiguousarray(Y.T), order)
    return order


def tree_push(Y, order, angle):
    tree = empty_tree(*Y.shape)
    tree.order[:] = order
    refit(tree, tuple(np.ascontiguousarray(Y.T)))
    push = np.empty((Y.shape[1], whole_groups(len(Y))), np.float32)
    normaliser = repel(tree, angle, 0, len(Y), empty_walk(tree), push)
    assert not push[:, len(Y) :].any()
    return push.T[: len(Y)], normaliser


def test_halves_splits_pairs():
    def split(words, firsts, seconds):
        a, b = halves(simd.load(words, 0, 16))
        simd.store(firsts, 0, a)
        simd.store(seconds, 0, b)

    pairs = np.arange(32, dtype=np.float32)
    for run in split, kernel(split):
        firsts, seconds = np.zeros((2, 16), np.float32)
        run(pairs.view(np.float64), firsts, seconds)
        assert_array_equal(firsts, pairs[0::2])
        assert_array_equal(seconds, pairs[1::2])


@pytest.mark.parametrize(("k", "perplexity"), [(2, 1.5), (7, 2.0), (91, 30.0), (300, 299.0)])
def test_calibrate_equals_twin(k, perplexity):
    rng = np.random.default_rng(k)
    distances = np.vstack(
        [rng.random((5, k)), 100 + rng.random((5, k)), rng.lognormal(0, 3, (5, k))]
    )
    shares, widths = calibrated(distances, perplexity)
    expected, betas = zip(*(twin.shares(row, perplexity) for row in distances), strict=True)
    assert_allclose(shares, expected, rtol=1e-3, atol=1e-8)
    assert_allclose(0.5 / widths**2, betas, rtol=1e-3)


@pytest.mark.parametrize("unit", [1e-200, 1e-9, 1e200])
def test_calibrate_ignores_units(unit):
    distances = np.random.default_rng(0).random((20, 40))
    assert_allclose(calibrated(distances * unit, 9.0)[0], calibrated(distances, 9.0)[0], rtol=1e-6)


@pytest.mark.parametrize(
    ("distances", "perplexity", "expected"),
    [
        ([0, 0, 0, 0], 2.0, [0.25] * 4),
        ([3, 3, 3, 3.001], 2.0, [1 / 3] * 3 + [0]),
        ([1, 2, 3, 4], 4.5, [0.25] * 4),
        ([1, 2, 3, 4], 0.5, [1, 0, 0, 0]),
        ([1, 1, np.inf, 1e30], 2.0, [0.5, 0.5, 0, 0]),
    ],
)
def test_calibrate_gets_as_near_as_it_can(distances, perplexity, expected):
    assert_allclose(calibrated(np.array([distances], float), perplexity)[0][0], expected, atol=1e-6)


@pytest.mark.parametrize(("n", "k"), [(2, 1), (50, 3), (50, 49), (900, 400)])
def test_symmetric_graph_adds_the_transpose(n, k):
    rng = np.random.default_rng(0)
    unpopularity = rng.random((n, n)) * np.arange(n) + n * np.eye(n)  # hubs, and loners
    neighbors = np.sort(unpopularity.argsort()[:, :k]).astype(np.uint32)
    shares, P = rng.random((n, k), np.float32), np.zeros((n, n), np.float32)
    np.put_along_axis(P, neighbors, shares, axis=1)
    assert_array_equal(as_matrix(symmetric_graph(neighbors, shares)), P + P.T)


def test_affinities_equal_twin():
    X = clumps(300, 4).astype(float)
    distances = cdist(X, X)
    dense, _ = all_affinities(X, "euclidean", None, 8, 0)
    assert_allclose(dense[:, :300], twin.affinities(distances, 8, 299), rtol=1e-4, atol=1e-12)
    assert not dense[:, 300:].any()
    graph, _ = neighbor_affinities(X, "euclidean", None, 8, 0)
    assert_allclose(as_matrix(graph), twin.affinities(distances, 8, 25), rtol=1e-4, atol=1e-12)


@pytest.mark.parametrize("n_axes", [2, 3])
@pytest.mark.parametrize("n", [4, 16, 68, 1000, 5000])
def test_order_equals_twin(n, n_axes):
    Y = clumps(n, n_axes)
    runs = [set(run) for run in kd_order(Y).reshape(-1, 4)]
    assert runs == twin.kd_runs(Y, np.arange(n), 2**13)


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_order_loses_no_point_to_ties_or_overflow(value):
    Y = clumps(203, 2)
    Y[::2] = value
    assert_array_equal(np.sort(kd_order(Y)), np.arange(203))


@pytest.mark.parametrize("n_axes", [2, 3])
def test_refit_measures_every_cell(n_axes):
    Y = clumps(77, n_axes)
    tree = empty_tree(*Y.shape)
    mean_size = refit(tree, tuple(np.ascontiguousarray(Y.T)))
    for length in 1, 4, 16, 64, 256:
        for cell, start in enumerate(range(0, 77, length), start=256 // length):
            points = Y[start : start + length]
            assert tree.mass[cell] == len(points)
            assert tree.size[cell] == np.ptp(points, axis=0).max()
            assert_allclose(np.array(tree.centre)[:, cell], points.mean(axis=0), atol=1e-5)
    assert mean_size == pytest.approx(tree.size[16:21].mean())


@pytest.mark.parametrize("n_axes", [2, 3])
@pytest.mark.parametrize("angle", [0.3, 1.0])
@pytest.mark.parametrize("n", [2, 17, 257])
def test_repulsion_equals_twin(n, angle, n_axes):
    Y = clumps(n, n_axes)
    order = kd_order(Y)
    push, normaliser = tree_push(Y, order, angle)
    expected, expected_normaliser = twin.barnes_hut(Y[order].astype(float), angle, EYE_HEIGHT)
    assert_forces_close(push, expected)
    assert normaliser == pytest.approx(expected_normaliser, rel=1e-5)


@pytest.mark.parametrize("n_axes", [2, 3])
@pytest.mark.parametrize("shuffled", [False, True])
def test_angle_bounds_the_error_in_any_order(shuffled, n_axes):
    Y = clumps(700, n_axes)
    order = np.random.default_rng(0).permutation(700) if shuffled else kd_order(Y)
    _, expected, _ = twin.forces(0, Y[order])
    for angle, tolerance in (0.0, 1e-5), (0.2, 0.004), (0.5, 0.03):
        assert_forces_close(tree_push(Y, order, angle)[0], expected, tolerance)


def test_far_points_keep_their_small_normaliser():
    Y = 1e5 * clumps(5, 2)
    assert tree_push(Y, np.arange(5), 0.5)[1] == pytest.approx(
        twin.forces(0, Y)[2], rel=1e-5, abs=0
    )


@pytest.mark.parametrize("n_axes", [1, 2, 3])
@pytest.mark.parametrize("n", [2, 33, 600])
def test_barnes_hut_forces_equal_twin_at_angle_zero(n, n_axes):
    P, Y = random_affinities(n), clumps(n, n_axes)
    points = BarnesHutMap(Y, as_graph(P), 0)
    assert_array_equal(points.embedding(), Y)
    check_forces(points, points._rank, P, Y)


@pytest.mark.parametrize("n_axes", [1, 2, 3, 4, 7])
@pytest.mark.parametrize("n", [2, 33, 600])
def test_exact_forces_equal_twin(n, n_axes):
    P, Y = random_affinities(n, density=1), clumps(n, n_axes)
    check_forces(ExactMap(Y, np.pad(P, [(0, 0), (0, -n % 16)])), np.arange(n), P, Y)


def check_forces(points, rows, P, Y):
    pull, push, normaliser = twin.forces(P, Y)
    assert points.advance(STANDING_STILL, 1).normaliser == pytest.approx(normaliser, rel=1e-5)
    assert_forces_close(points.motion.pull.T[rows, : Y.shape[1]], pull)
    assert_forces_close(points.motion.push.T[rows, : Y.shape[1]], push)
    divergence = points.divergence() + np.log(normaliser)
    assert divergence == pytest.approx(twin.divergence(P, Y), abs=1e-5)


def test_tree_is_sorted_anew_only_when_stale():
    points = BarnesHutMap(clumps(400, 2), as_graph(random_affinities(400)), 0.5)
    first_order = points._tree.order.copy()
    points.advance(STANDING_STILL, 1)
    rng = np.random.default_rng(0)
    for jitter, is_stale in (0.01, False), (3, True):
        points.motion.positions[:] += rng.normal(0, jitter, (2, 400))
        points.advance(STANDING_STILL, 2)  # the first step finds out
        assert np.array_equal(points._tree.order, first_order) != is_stale


def test_neither_threads_nor_the_length_of_a_stretch_change_the_steps():
    Y, graph, maps = clumps(900, 2), as_graph(random_affinities(900, 0.05)), []
    for n_threads, stretches in (1, [30]), (2, [30]), (2, [1, 2, 27]), (1, [1] * 30):
        with fastml.config_context(n_threads=n_threads):
            points = BarnesHutMap(Y, graph, 0.5)
            first_order = points._tree.order.copy()
            for n_steps in stretches:
                points.advance(Pace(4.0, 4.0, 0.8, 900.0), n_steps)
        assert not np.array_equal(points._tree.order, first_order)
        maps.append(points.embedding())
    assert_array_equal(maps, [maps[0]] * 4)


def test_step_equals_twin():
    Y, velocity, gains, pull, push = np.random.default_rng(0).normal(size=(5, 3, 48)).astype("f4")
    gains, velocity[:, :5] = abs(gains) ** 4, 0
    motion = Motion(Y.copy(), velocity.copy(), gains.copy(), pull, push)
    norm = take_step(motion, Pace(3.0, 2.0, 0.8, 2.0), 4.0)
    gradient = 3 * pull - 0.5 * push
    expected = twin.step(Y, velocity, gains, gradient, 0.8, 2.0)
    assert_allclose(motion[:3], expected, rtol=1e-5, atol=1e-6)
    assert norm == pytest.approx(np.linalg.norm(expected[2] * gradient), rel=1e-5)
