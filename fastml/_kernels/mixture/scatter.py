"""The M step's sums for full covariances: r, r (x - c) and r (x - c)(x - c)', for shares r.

Idea. Write a batch of a component's members as the lines sqrt(r) [x - c, 1] of a matrix H. Then
H'H holds the scatter around c, and below it the line of first moments. Only its lower triangle is
computed. As in `variances`, c is the previous mean, so that little cancels.

Layout. Lanes run across features. Four lines of H'H, by one or two registers, are summed in
registers over the whole batch. Cost: about d^2 / (2 lanes) multiply-adds per member.
"""

from typing import Any

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.mixture.members import GROUP, add_to, list_members
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import CACHE_LINE_BYTES, aligned_zeros

BATCH = 64


def scatter_lines(n_features: int) -> int:
    """Count the lines of H'H: the features and the first moments, padded to a multiple of four."""
    return (n_features + 4) // 4 * 4


def scatter_scratch(n_rows: int, n_features: int, dtype: Any) -> tuple[np.ndarray, ...]:
    """Allocate the last arguments of `add_scatter`."""
    per_line = CACHE_LINE_BYTES // np.dtype(dtype).itemsize
    # An odd number of cache lines, or a column of H would crowd into a few of the cache's sets.
    width = (-(-scatter_lines(n_features) // per_line) | 1) * per_line
    members = np.zeros(n_rows + 2 * GROUP, np.uint32)
    return members, np.empty(BATCH, dtype), aligned_zeros((min(BATCH, n_rows), width), dtype)


@kernel
def add_scatter(
    rows: np.ndarray,
    shares: np.ndarray,
    centres: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
    members: np.ndarray,
    roots: np.ndarray,
    batch: np.ndarray,
) -> None:
    """Sum r into `counts` (k,). Add H'H onto `sums` (k, lines, d), or all onto one (1, lines, d).

    The d features of `centres` (k, d) and `sums` are padded to whole registers. What lands above
    the diagonal or in the padding means nothing.
    """
    for k in range(len(centres)):
        n_members, counts[k] = list_members(shares[k], len(rows), members)
        for first in range(0, n_members, BATCH):
            lines = batch[: n_members - first]
            for m in range(0, len(lines), GROUP):
                share = simd.gather(shares[k], simd.load(members, first + m, GROUP))
                simd.store(roots, m, simd.sqrt(share))
            _fill_batch(rows, members[first:], roots, centres[k], lines)
            _add_triangle(lines, rows.shape[1], sums[k % len(sums)])


@helper
def _fill_batch(
    rows: np.ndarray, members: np.ndarray, roots: np.ndarray, centre: np.ndarray, batch: np.ndarray
) -> None:
    n_features = rows.shape[1]
    for j in range(0, n_features, simd.lanes(rows)):
        origin = simd.load(centre, j)
        for m in range(len(batch)):
            gap = simd.load_first(rows, (members[m], j), n_features - j) - origin
            simd.store(batch, (m, j), gap * roots[m])
    for m in range(len(batch)):
        batch[m, n_features] = roots[m]


@helper
def _add_triangle(batch: np.ndarray, n_features: int, sums: np.ndarray) -> None:
    lanes = simd.lanes(batch)
    for line in range(0, n_features + 1, 4):
        end = min(line + 4, n_features)
        for column in range(0, end, 2 * lanes):
            if column + lanes < end:
                _add_four_lines(batch, line, column, sums, simd.lanes(batch, 2))
            else:
                _add_four_lines(batch, line, column, sums, simd.lanes(batch, 1))


@helper
def _add_four_lines(
    batch: np.ndarray, line: int, column: int, sums: np.ndarray, width: int
) -> None:
    sum0 = sum1 = sum2 = sum3 = simd.zeros(batch, width)
    for m in range(len(batch)):
        across, down = simd.load(batch, (m, column), width), batch[m, line:]
        sum0, sum1 = simd.fma(across, down[0], sum0), simd.fma(across, down[1], sum1)
        sum2, sum3 = simd.fma(across, down[2], sum2), simd.fma(across, down[3], sum3)
    add_to(sums[line], column, sum0, width)
    add_to(sums[line + 1], column, sum1, width)
    add_to(sums[line + 2], column, sum2, width)
    add_to(sums[line + 3], column, sum3, width)
