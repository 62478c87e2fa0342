"""The cost of the original SNE and its gradient: a Gaussian around each point of the map.

Point i picks j with q(j | i) = exp(-d_ij^2) / Z_i, and the cost is the sum of KL(P_i || Q_i). Row
i's term pulls i and j together by 2 (p(j | i) - q(j | i)) (y_i - y_j). Both ends take their part at
once, so a pair costs one `exp`, p is read once, and q is never a matrix. A row's squares count
from its least, or Z_i would underflow for a point that lies apart.

Layout. The shares p are dense rows of float32, padded with zeros like the map (axes, points).

Cost. O(n^2 axes). (Hinton and Roweis, Stochastic Neighbor Embedding, 2002.)
"""

import math

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.manifold.student import GROUP, TINY
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.exp_log import exp, log

# The square of a point's distance to itself and to the padding. Finite, as it meets a zero share.
OUT_OF_REACH = 1e30
# Smaller weights move nothing, and their products would be subnormal, which is slow.
HIGHEST_ENERGY = 40.0


@kernel
def cross_entropy(
    shares: np.ndarray,
    positions: np.ndarray,
    start: int,
    stop: int,
    row: np.ndarray,
    half_gradient: np.ndarray,
) -> float:
    """Return -sum p log q over the rows from `start` to `stop`, and add up half its gradient.

    `half_gradient` has the shape of `positions`, and `row` is scratch for one row of `shares`.
    """
    total = 0.0
    for i in range(start, stop):
        least = write_squares(positions, i, len(shares), row)
        weights = energies = simd.zeros(row, GROUP)
        for j in range(0, len(row), GROUP):
            energy = simd.load(row, j, GROUP) - least
            weight = exp(-simd.minimum(energy, HIGHEST_ENERGY))
            weight = simd.where(energy < HIGHEST_ENERGY, weight, 0.0)
            simd.store(row, j, weight)
            weights += weight
            energies = simd.fma(simd.load(shares, (i, j), GROUP), energy, energies)
        normaliser = simd.total(simd.convert(weights, np.float64))
        total += simd.total(simd.convert(energies, np.float64)) + math.log(normaliser)
        for axis in range(len(positions)):
            own, here = simd.zeros(row, GROUP), positions[axis, i]
            for j in range(0, len(row), GROUP):
                simd.prefetch(shares, (i + 1, j))
                p, at = simd.load(shares, (i, j), GROUP), (axis, j)
                excess = simd.fma(simd.load(row, j, GROUP), -1 / normaliser, p)
                force = excess * (here - simd.load(positions, at, GROUP))
                simd.store(half_gradient, at, simd.load(half_gradient, at, GROUP) - force)
                own += force
            half_gradient[axis, i] += simd.total(own)
    return total


@helper
def write_squares(positions: np.ndarray, i: int, n_points: int, row: np.ndarray) -> float:
    """Write the squared distances from point i to the others, and return the least."""
    for j in range(0, len(row), GROUP):
        squares = simd.zeros(row, GROUP)
        for axis in range(len(positions)):
            offset = positions[axis, i] - simd.load(positions, (axis, j), GROUP)
            squares = simd.fma(offset, offset, squares)
        simd.store(row, j, squares)
    row[i] = OUT_OF_REACH
    row[n_points:] = OUT_OF_REACH
    least = simd.load(row, 0, GROUP)
    for j in range(GROUP, len(row), GROUP):
        least = simd.minimum(simd.load(row, j, GROUP), least)
    return simd.smallest(least)


@kernel
def entropy(shares: np.ndarray) -> float:
    """Return -sum p log p, which the cross entropy exceeds by the divergence."""
    terms = simd.splat(0.0, GROUP)
    for i in range(len(shares)):
        for j in range(0, shares.shape[1], GROUP):
            p = simd.load(shares, (i, j), GROUP)
            terms += simd.convert(p * log(simd.maximum(p, TINY)), np.float64)
    return -simd.total(terms)
