"""The log-density of dense rows, under a Gaussian for each class and feature.

Idea. Given its class, naive Bayes takes the features to be independent, so a row's log-likelihood
is a sum over them, of squared gaps over variances. (Hastie, Tibshirani and Friedman, The Elements
of Statistical Learning, 2009, section 6.6.3.)

Layout. Lanes hold features, and four rows share each load of the parameters.
Cost: 3 d / lanes vector operations per row and class.
"""

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd import Vector

Four = tuple[np.uint64, np.uint64, np.uint64, np.uint64]


@compact_kernel
def gaussian_scores(
    rows: np.ndarray, means: np.ndarray, slopes: np.ndarray, offsets: np.ndarray, scores: np.ndarray
) -> float:
    """Fill scores (n, k) with the sums of slopes * (row - means)^2, plus offsets.

    Means and slopes are (k, d). Return the sum of all terms, which is finite only if the rows are.
    """
    checksum, lanes = 0.0, simd.lanes(rows)
    whole, rest = rows.shape[1] // lanes * lanes, rows.shape[1] % lanes
    for i in range(0, len(rows), 4):
        four = a, b, c, d = _four_from(i, rows)
        for k in range(len(means)):
            zeros = simd.zeros(rows)
            sums = zeros, zeros, zeros, zeros
            for j in range(0, whole, lanes):
                sums = _add_squares(rows, four, j, lanes, means[k], slopes[k], sums)
            if rest:
                sums = _add_squares(rows, four, whole, rest, means[k], slopes[k], sums)
            sum_a, sum_b = simd.total(sums[0]), simd.total(sums[1])
            sum_c, sum_d = simd.total(sums[2]), simd.total(sums[3])
            scores[a, k], scores[b, k] = sum_a + offsets[k], sum_b + offsets[k]
            scores[c, k], scores[d, k] = sum_c + offsets[k], sum_d + offsets[k]
            checksum += (sum_a + sum_b) + (sum_c + sum_d)
    return checksum


@helper
def _add_squares(
    rows: np.ndarray,
    four: Four,
    j: int,
    count: int,
    means: np.ndarray,
    slopes: np.ndarray,
    sums: tuple[Vector, Vector, Vector, Vector],
) -> tuple[Vector, Vector, Vector, Vector]:
    mean, slope = simd.load_first(means, j, count), simd.load_first(slopes, j, count)
    a = simd.load_first(rows, (four[0], j), count) - mean
    b = simd.load_first(rows, (four[1], j), count) - mean
    c = simd.load_first(rows, (four[2], j), count) - mean
    d = simd.load_first(rows, (four[3], j), count) - mean
    return (
        simd.fma(a * slope, a, sums[0]),
        simd.fma(b * slope, b, sums[1]),
        simd.fma(c * slope, c, sums[2]),
        simd.fma(d * slope, d, sums[3]),
    )


@helper
def _four_from(i: int, rows: np.ndarray) -> Four:
    """Number four rows. The last row stands in for those beyond it."""
    last = len(rows) - 1
    return (
        np.uint64(i),
        np.uint64(min(i + 1, last)),
        np.uint64(min(i + 2, last)),
        np.uint64(min(i + 3, last)),
    )
