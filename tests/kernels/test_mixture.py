"""Each mixture kernel equals its NumPy twin, at sizes around every tile, register and batch."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastml._kernels._jit import kernel
from fastml._kernels.mixture import distances, estimates, scatter, variances
from fastml._kernels.mixture.responsibilities import label_rows, share_rows, share_scratch
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd.transposed_load import load_columns
from fastml._kernels.spatial.outer_products import scatter_lines
from fastml._kernels.spatial.tiles import empty_tiles
from tests.reference import mixture as twin

SHAPES = [(1, 1, 1), (70, 2, 3), (64, 3, 2), (130, 4, 1), (300, 8, 5), (199, 19, 4), (97, 83, 2)]
each_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])
each_shape = pytest.mark.parametrize(("n", "d", "k"), SHAPES)


def assert_close(actual, expected, dtype):
    tolerance = 200 * np.finfo(dtype).eps
    assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * np.abs(expected).max())


def draw(dtype, *shapes):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape).astype(dtype) for shape in shapes]


def padded(values, n_columns=None):
    """Pad with ones: no kernel may count on zeros there."""
    n_columns = n_columns or values.shape[1] + 64
    return np.pad(values, [(0, 0), (0, n_columns - values.shape[1])], constant_values=1)


def sparse_shares(k, n, dtype):
    shares = np.random.default_rng(1).uniform(-0.5, 1, size=(k, n)).clip(0).astype(dtype)
    shares[:, 0] = 1
    return shares


@kernel
def transpose_square(matrix, row, column, out):
    for j, vector in enumerate(load_columns(matrix, row, column)):
        simd.store(out, (j, 0), vector)


@each_dtype
def test_load_columns(dtype):
    (matrix,) = draw(dtype, (20, 21))
    n = simd.lanes(matrix)
    out = np.empty((n, n), dtype)
    transpose_square(matrix, 2, 3, out)
    assert_array_equal(out, matrix[2 : 2 + n, 3 : 3 + n].T)


@each_dtype
@each_shape
@pytest.mark.parametrize("kind", ["full", "tied", "diag", "scaled diag", "spherical"])
def test_distances(kind, n, d, k, dtype):
    is_scaled, kind = kind.startswith("scaled"), kind.removeprefix("scaled ")
    shape = {"full": (k, d, d), "tied": (d, d), "diag": (k, d), "spherical": (k,)}[kind]
    X, means, factors = draw(dtype, (n, d), (k, d), shape)
    factors = np.triu(factors) if kind in ("full", "tied") else factors
    scratch = empty_tiles(1, d, dtype)[0], (table := np.empty((k, n + 64), dtype))
    if kind == "tied":
        distances.tied_distances(X, means[0], factors, (means - means[0]) @ factors, *scratch)
    elif kind == "diag":
        scaled_means = -means * factors if is_scaled else means[:0]
        distances.diagonal_distances(X, means, factors, scaled_means, *scratch)
    else:
        getattr(distances, f"{kind}_distances")(X, means, factors, *scratch)
    expected = twin.distances(X.astype(float), means, twin.as_matrices(factors, kind, k, d))
    assert_close(table[:, :n], expected, dtype)


def share(table, heights, negligible=0.0):
    (k, n), dtype = table.shape, table.dtype
    table, scores = padded(table), np.empty(n, dtype)
    densities = share_scratch(k, dtype)
    total = share_rows(table, heights, np.full(k, negligible, dtype), densities, scores)
    return table[:, :n], scores, total


@each_dtype
@each_shape
def test_share_rows_and_label_rows(n, d, k, dtype):
    table, heights = draw(dtype, (k, n), k)
    table = 10 * table**2
    expected_shares, expected_scores = twin.responsibilities(table.astype(float), heights)
    shares, scores, total = share(table, heights)
    assert_close(shares, expected_shares, dtype)
    assert_close(scores, expected_scores, dtype)
    assert_close(total, expected_scores.sum(), dtype)
    labels = np.empty(n, np.int64)
    label_rows(padded(table), heights, labels, scores)
    assert_array_equal(labels, expected_shares.argmax(axis=0))
    assert_close(scores, (heights[:, None] - table / 2).max(axis=0), dtype)


@each_dtype
def test_only_shares_of_negligible_effect_are_dropped(dtype):
    table, heights = np.array([[0, 0, 1e4], [20, 30, 1e4 + 30]], dtype), np.zeros(2, dtype)
    # The last two shares are equally small, but the last row is far enough to move a variance.
    assert_array_equal(share(table, heights, negligible=1e-4)[0][1] > 0, [True, False, True])


@each_dtype
def test_overflowed_distances_get_no_share(dtype):
    table = np.array([[np.inf, np.nan, np.inf], [2, 2, np.nan]], dtype)
    shares, scores, total = share(table, np.zeros(2, dtype))
    assert_array_equal(shares, [[0, 0, 0], [1, 1, 0]])
    assert_array_equal(scores, [-1, -1, -np.inf])
    assert total == -np.inf


def sum_variances(X, shares, centres):
    (k, d), counts = centres.shape, np.empty(len(centres))
    sums = np.zeros((k, 2, variances.variance_columns(d, X.dtype)))
    inputs = X, padded(shares), padded(centres, sums.shape[2])
    variances.add_variances(*inputs, counts, sums, *variances.variance_scratch(k, X.dtype))
    return counts, sums


def sum_scatter(X, shares, centres, n_matrices):
    d, counts = X.shape[1], np.empty(len(centres))
    sums = np.zeros((n_matrices, scatter_lines(d), d + -d % simd.lanes(X)))
    inputs = X, padded(shares), padded(centres, sums.shape[2])
    scatter.add_scatter(*inputs, counts, sums, *scatter.scatter_scratch(*X.shape, X.dtype))
    return counts, sums


@each_dtype
@pytest.mark.parametrize(("n", "d", "k"), [*SHAPES, *((20, d, 2) for d in (7, 16, 24, 32, 48, 64))])
def test_sums(n, d, k, dtype):
    X, centres = draw(dtype, (n, d), (k, d))
    centres, shares = centres + 1, sparse_shares(k, n, dtype)
    counts, gaps, scatters = twin.moments(X.astype(float), shares.astype(float), centres)

    found_counts, sums = sum_variances(X, shares, centres)
    assert_close(found_counts, counts, np.float64)
    assert_close(sums[:, 0, :d], np.einsum("kii->ki", scatters), dtype)
    assert_close(sums[:, 1, :d], gaps, dtype)

    found_counts, sums = sum_scatter(X, shares, centres, k)
    assert_close(found_counts, counts, np.float64)
    assert_close(np.tril(sums[:, :d, :d]), np.tril(scatters), dtype)
    assert_close(sums[:, d, :d], gaps, dtype)

    pooled = sum_scatter(X, shares, centres, 1)[1]
    assert_close(np.tril(pooled[0, :d, :d]), np.tril(scatters.sum(axis=0)), dtype)


@pytest.mark.parametrize("kind", ["full", "tied", "diag"])
def test_estimates(kind):
    n, d, k = 50, 3, 4
    X, centres = draw(np.float64, (n, d), (k, d))
    table = sparse_shares(k, n, np.float64)
    shares, gaps, scatters = twin.moments(X, table, centres)
    counts, centroids, means = np.empty(k), np.empty((k, d)), np.empty((k, d))
    estimates.locate(shares, gaps, centres, counts, centroids, means)
    located, squares = (shares, counts, centroids, 0.1), scatters / shares[:, None, None]
    if kind == "full":
        sums, found = sum_scatter(X, table, centres, k)[1], np.empty((k, d, d))
        cancellation = estimates.finish_covariances(sums, *located, found)
    elif kind == "diag":
        sums, found = sum_variances(X, table, centres)[1], np.empty((k, d))
        cancellation = estimates.finish_variances(sums, *located, found)
    else:
        found, squares = (gaps.T / shares) @ gaps, scatters.sum(axis=0) / shares.sum()
        cancellation = estimates.finish_tied(scatters.sum(axis=0), shares.sum(), 0.1, found)
    _, expected_means, covariances = twin.maximise(X, table, kind, 0.1)
    assert_close(means, expected_means, np.float64)
    assert_close(twin.as_matrices(found, kind, k, d), covariances, np.float64)
    ratios = np.einsum("...ii->...i", squares) / np.einsum("kii->ki", covariances)
    assert cancellation == pytest.approx(ratios.max())
