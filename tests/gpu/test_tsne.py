import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastml._kernels.manifold.step import Pace
from fastml.manifold import TSNE, trustworthiness
from fastml.manifold._affinities import neighbor_affinities
from fastml.manifold._barnes_hut import BarnesHutMap
from tests.gpu.helpers import blobs, on_cpu, size

PACE = Pace(4.0, 4.0, 0.8, 20.0)


def maps(n_points, n_components, angle):
    """Return one on the card, and one on the CPU whose forces are exact."""
    from fastml.manifold._cuda import CardMap

    with on_cpu():
        graph, _ = neighbor_affinities(blobs(n_points, 4), "euclidean", None, 2.0, 0)
    start = blobs(n_points, n_components, np.float32, seed=1)
    start[1] = start[0]
    return CardMap(start, graph, angle), BarnesHutMap(start, graph, 0.0), start


@pytest.mark.parametrize(("n_points", "n_components"), [(3, 1), (16, 2), (17, 3)])
def test_without_an_angle_the_steps_are_exact(card, n_points, n_components):
    ours, exact, _ = maps(n_points, n_components, 0.0)
    assert ours.divergence() == pytest.approx(exact.divergence(), rel=1e-5)
    assert ours.advance(PACE, 3) == pytest.approx(exact.advance(PACE, 3), rel=1e-4)
    assert_allclose(ours.embedding(), exact.embedding(), 1e-4, 1e-4, strict=True)


def test_an_angle_errs_a_little_and_visits_fewer_cells(card):
    ours, exact, start = maps(n_points := size(70, 5000), 2, 0.5)
    push = Pace(0.0, 4.0, 0.0, 1000.0)
    assert ours.advance(push, 1) == pytest.approx(exact.advance(push, 1), rel=0.03)
    error = np.linalg.norm(ours.embedding() - exact.embedding())
    assert 1e-4 < error / np.linalg.norm(exact.embedding() - start) < 0.05
    assert ours._points._fewest_visits < n_points**2


def test_a_tree_whose_points_have_mingled_is_sorted_anew(card):
    points = maps(size(64, 5000), 2, 0.5)[0]._points
    normaliser, positions = points.update_forces(), points._positions.copy_to_host()
    points._positions.copy_to_device(np.random.default_rng(0).permutation(positions))
    assert points.update_forces() == pytest.approx(normaliser, rel=0.03)
    assert points._is_stale
    assert points.update_forces() == pytest.approx(normaliser, rel=1e-5)
    assert not points._is_stale


def test_a_map_is_as_good_as_the_cpus(card, monkeypatch):
    """In the simulator a whole fit would take minutes, so its schedule is cut short."""
    monkeypatch.setattr(TSNE, "_EXPLORATION_MAX_ITER", size(5, 250))
    monkeypatch.setitem(TSNE._parameter_constraints, "max_iter", "no_validation")
    X = blobs(size(14, 3000), 4)
    model = TSNE(perplexity=size(3, 30), max_iter=size(20, 1000), learning_rate=size(5, "auto"))
    with on_cpu():
        quality, divergence = trustworthiness(X, model.fit_transform(X)), model.kl_divergence_
    assert trustworthiness(X, model.fit_transform(X)) > quality - 0.02
    assert model.kl_divergence_ == pytest.approx(divergence, rel=0.05)
    assert {"find_nearest", "repel"} <= set(card)


def test_a_map_that_outgrows_float32_is_refused(card):
    with pytest.raises(ValueError, match="outgrown float32"):
        TSNE(perplexity=2, learning_rate=1e45).fit(blobs(8, 2))
    assert "repel" in card
