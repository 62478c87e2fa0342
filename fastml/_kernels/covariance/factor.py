"""From a support's sums to its mean, its log-determinant and the factor of its precision.

Idea. Cholesky's elimination turns the table [C | I] into [R | W], where C = R'R and W C W' = I.
So one sweep gives the determinant, as the product of the pivots, and the factor W' that whitens
rows. A pivot is the variance of a feature that the earlier ones leave unexplained.

If a pivot is no more than rounding, the support lies on a hyperplane. The pivot is then raised to
that rounding, which puts the rows off the hyperplane far away, and measures those on it by the
other features. A feature with one value has no rounding to go by, and is ignored. No tolerance is
absolute, so a change of units changes nothing.

Layout. Lanes run along a line of the table. Cost: d^3 / (2 lanes) multiply-adds.
"""

import math

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.covariance.sums import Sums, clear, net_sum
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES, aligned_zeros
from fastml._kernels.primitives.padding import round_up

ROUNDING = 2.0**-44
STRIDE = 2 * REGISTER_BYTES // 8


def empty_table(n_features: int) -> np.ndarray:
    """Allocate [C | I], and a last line for the diagonal of C."""
    return aligned_zeros((n_features + 1, round_up(2 * n_features, STRIDE)), np.float64)


@subroutine
def factorise(sums: Sums, h: int, table: np.ndarray, mean: np.ndarray, factor: np.ndarray) -> float:
    """Write `mean` (d,) and the upper triangle of `factor` (d, d). Return the log-determinant."""
    d, log_determinant = len(mean), 0.0
    _fill_table(sums, h, table, mean)
    for i in range(d):
        _eliminate(table, i, d)
        rounding = 0.0
        for j in range(i + 1):
            rounding += ROUNDING * table[d, j] * table[i, d + j] * table[i, d + j]
        is_flat = table[i, i] <= rounding
        pivot = rounding if is_flat else table[i, i]
        scale = 0.0
        if pivot > 0:
            log_determinant += math.log(pivot)
            scale = 1 / math.sqrt(pivot)
        for j in range(i + 1):
            factor[j, i] = table[i, d + j] * scale
        _scale_line(table, i, d, 0.0 if is_flat else scale)  # noise must explain no later feature
    return log_determinant


@helper
def _fill_table(sums: Sums, h: int, table: np.ndarray, mean: np.ndarray) -> None:
    d, share = len(mean), 1 / h
    clear(table)
    for i in range(d):
        mean[i] = net_sum(sums, d, i) * share
        for j in range(i + 1):
            table[j, i] = net_sum(sums, i, j) * share - mean[i] * mean[j]
        table[i, d + i], table[d, i] = 1, abs(table[i, i])
    for i in range(d):
        mean[i] += sums.origin[i]


@helper
def _eliminate(table: np.ndarray, i: int, d: int) -> None:
    """Subtract the earlier lines from line i, of which only the columns i to d + i matter."""
    for column in range(i - i % STRIDE, d + i + 1, STRIDE):
        line = simd.load(table, (i, column), STRIDE)
        for j in range(max(column - d, 0), i):
            line = simd.fma(simd.load(table, (j, column), STRIDE), -table[j, i], line)
        simd.store(table, (i, column), line)


@helper
def _scale_line(table: np.ndarray, i: int, d: int, scale: float) -> None:
    for column in range(i - i % STRIDE, d + i + 1, STRIDE):
        simd.store(table, (i, column), simd.load(table, (i, column), STRIDE) * scale)
