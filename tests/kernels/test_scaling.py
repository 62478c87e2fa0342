"""The kernels of multidimensional scaling against their NumPy twins."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import isotonic_regression
from scipy.spatial.distance import cdist

from fastml._kernels._jit import kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd.inverse_sqrt import inverse_sqrt
from fastml._kernels.scaling.isotonic import pool_violators
from fastml._support.threads import one_blas_thread
from fastml.manifold import _principal_axes
from fastml.manifold._disparities import Disparities
from fastml.manifold._smacof import Guttman
from tests.neighbors import normal
from tests.reference import scaling as twin


def city_blocks(n, d=5):
    return cdist(normal(n, d), normal(n, d), "cityblock")


@kernel
def invert_roots(values, out):
    for i in range(0, len(values), 16):
        simd.store(out, i, inverse_sqrt(simd.load(values, i, 16)))


def test_inverse_sqrt_is_right_to_rounding():
    values, out = 10.0 ** np.random.default_rng(0).uniform(-290, 300, 2**16), np.empty(2**16)
    invert_roots(values, out)
    assert_allclose(out, 1 / np.sqrt(values), rtol=3 * np.finfo(float).eps)


@pytest.mark.parametrize(
    ("n", "n_axes"), [(1, 2), (2, 1), (32, 2), (33, 3), (257, 7), (289, 1), (700, 9)]
)
def test_guttman_step(n, n_axes):
    targets, points = city_blocks(n), normal(n, n_axes, seed=1)
    points[-1] = points[0]
    stress, moved = Guttman(n_axes, n)(targets, points.T)
    assert stress == pytest.approx(twin.stress(targets, points), rel=1e-13)
    assert_allclose(moved.T, twin.guttman(targets, points), atol=1e-13)


@pytest.mark.parametrize("slope", [-1, 0, 0.1, 10])
@pytest.mark.parametrize("n", [1, 2, 3, 40])
def test_pool_violators(n, slope):
    rng = np.random.default_rng(n)
    means, sizes = rng.integers(0, 5, n) + slope * np.arange(n), rng.integers(1, 4, n)
    sums, edges = means * sizes * 1.0, np.append(7, 7 + sizes.cumsum())
    n_blocks = pool_violators(sums, edges)
    pooled = np.diff(edges[: n_blocks + 1])
    fitted = np.repeat(sums[:n_blocks] / pooled, pooled)
    assert_allclose(fitted, np.repeat(twin.isotonic(means, sizes), sizes), atol=1e-12)


@pytest.mark.parametrize("decimals", [-1, 1, 4, 9])
def test_disparities_over_several_chunks_with_ties_and_gaps(decimals):
    matrix, points = city_blocks(560).round(decimals), normal(560, 5)[:, :2]
    matrix[3, 9] = matrix[9, 3] = 0
    found = Disparities(matrix).fitted_to(points.T.copy())
    expected = twin.disparities(matrix, points, lambda y, w: isotonic_regression(y, weights=w).x)
    assert_allclose(found, np.tril(expected), rtol=1e-11)


def test_ties_survive_rounding():
    matrix, axes = city_blocks(30).round(), normal(2, 30)
    jittered = matrix * (1 + 1e-15 * normal(30, 30))
    assert_allclose(Disparities(jittered).fitted_to(axes), Disparities(matrix).fitted_to(axes))


@pytest.mark.parametrize(("n", "width"), [(1, 4), (9, 4), (64, 8), (701, 12)])
def test_products_with_the_centred_squares(n, width):
    matrix, vectors = city_blocks(n), normal(width, n)
    expected = vectors @ twin.inner_products(matrix)
    assert_allclose(_principal_axes._apply(matrix, vectors), expected, atol=1e-10)


@one_blas_thread()
def test_lanczos_converges_repeatably():
    matrix = city_blocks(400)
    values, vectors = _principal_axes._lanczos(matrix, 3)
    assert_allclose(values, twin.principal_coordinates(matrix, 3)[0], rtol=1e-12)
    assert_allclose(vectors @ twin.inner_products(matrix), values[:, None] * vectors, atol=1e-10)
    assert_array_equal(_principal_axes._lanczos(matrix, 3)[1], vectors)
