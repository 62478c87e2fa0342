"""The density kernels equal the sum over all pairs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances

from fastml._kernels._jit import kernel
from fastml._kernels.density import bumps
from fastml._kernels.density.summation import Tolerance
from fastml._kernels.primitives import simd
from fastml.neighbors._density_sums import build_cloud, log_volume, make_bump, sum_bumps
from fastml.neighbors._metrics import make_space
from tests.reference import density as plain

EXACT = Tolerance(2.0**-53, -np.inf)


@kernel
def apply_exp2(values):
    for i in range(0, len(values), simd.lanes(values)):
        simd.store(values, i, bumps.exp2(simd.load(values, i)))


def test_exp2():
    x = np.r_[np.linspace(-1000, 1023, 4092), 0, -1000.5, -1e300, -np.inf]
    found = x.copy()
    apply_exp2(found)
    assert_allclose(found, np.where(x < -1000, 0, np.exp2(x)), 7e-16)


def log_sums(X, queries, name, bandwidth, weights=None, metric="euclidean", **params):
    space = make_space(metric, params, X)
    cloud = build_cloud(space.embed(X), weights, space.metric.scales)
    bump = make_bump(name, bandwidth, space, metric == "haversine")
    return sum_bumps(cloud, bump, EXACT, space, queries)


@pytest.mark.parametrize("name", plain.LOG_HEIGHTS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("n", "d"), [(1, 1), (32, 2), (33, 3), (200, 17), (512, 1), (1024, 2), (1025, 2), (33_000, 1)]
)
def test_sums_at_every_depth_of_tree(n, d, weighted, name):
    rng = np.random.default_rng(n)
    X, queries = rng.normal(size=(n, d)), rng.normal(size=(12, d)) * rng.random((12, 1)) * 3
    weights = rng.random(n) ** 8 if weighted else None
    for bandwidth in (0.02, 1.5 * d**0.5):
        expected = plain.log_mean_height(cdist(queries, X), name, bandwidth, weights)
        assert_allclose(log_sums(X, queries, name, bandwidth, weights), expected, 1e-13, 1e-11)


@pytest.mark.parametrize("name", plain.LOG_HEIGHTS)
@pytest.mark.parametrize("bandwidth", [0.1, 2.5, 4.0])
def test_arcs_all_over_the_sphere(bandwidth, name):
    places = np.random.default_rng(0).uniform(-1, 1, (1200, 2)) * [np.pi / 2, np.pi]
    expected = plain.log_mean_height(haversine_distances(places[:30], places), name, bandwidth)
    found = log_sums(places, places[:30], name, bandwidth, metric="haversine")
    assert_allclose(found, expected, 0, 1e-12)


@pytest.mark.parametrize("name", plain.LOG_HEIGHTS)
@pytest.mark.parametrize("d", [1, 2, 3, 4, 5, 10, 31])
def test_volume(d, name):
    assert_allclose(log_volume(name, 0.7, d), plain.log_volume(name, 0.7, d), 0, 1e-11)
