"""The exact forces: every point against every other, on any number of axes.

Layout. The affinities p are dense rows of float32, padded like the map. For one point, a first pass
writes its similarities q to all others, and then a pass for each axis adds up the pull p q (y_i -
y_j) and the push q^2 (y_i - y_j). The two stay apart because the push is divided by Z, the sum of
all q, which is known only at the end. So a step reads p once, and q is never a matrix.

Cost. O(n^2 axes), two cycles per pair on a plane. (Van der Maaten, Learning a Parametric
Embedding by Preserving Local Structure, 2009.)
"""

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.manifold.step import Motion
from fastml._kernels.manifold.student import GROUP, TINY
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.exp_log import log
from fastml._kernels.primitives.simd import Vector

# The square of a smaller similarity would be subnormal, which is slow.
LEAST_SIMILARITY = 1e-18


@kernel
def exact_forces(
    affinities: np.ndarray, motion: Motion, start: int, stop: int, q: np.ndarray
) -> float:
    """Write the pull and the push on the points from `start` to `stop`. Returns their part of Z.

    `q` is scratch for one row of `affinities`.
    """
    positions = motion.positions
    normaliser = 0.0
    for i in range(start, stop):
        write_similarities(positions, i, len(affinities), q)
        for axis in range(len(positions)):
            pull = push = similarities = simd.zeros(q, GROUP)
            for j in range(0, len(q), GROUP):
                simd.prefetch(affinities, (i + 1, j))
                similarity = simd.load(q, j, GROUP)
                force = similarity * (positions[axis, i] - simd.load(positions, (axis, j), GROUP))
                pull = simd.fma(force, simd.load(affinities, (i, j), GROUP), pull)
                push = simd.fma(force, similarity, push)
                similarities += similarity
            motion.pull[axis, i], motion.push[axis, i] = simd.total(pull), simd.total(push)
            if axis == 0:
                normaliser += np.float64(simd.total(similarities))
    return normaliser


@kernel
def exact_divergence(
    affinities: np.ndarray, positions: np.ndarray, start: int, stop: int, q: np.ndarray
) -> float:
    """Return the sum of p log(p / q) over the rows from `start` to `stop`."""
    divergence = 0.0
    for i in range(start, stop):
        write_similarities(positions, i, len(affinities), q)
        terms = simd.zeros(q, GROUP)
        for j in range(0, len(q), GROUP):
            p = simd.load(affinities, (i, j), GROUP)
            ratio = p / simd.maximum(simd.load(q, j, GROUP), LEAST_SIMILARITY)
            terms = simd.fma(p, log(simd.maximum(ratio, TINY)), terms)
        divergence += np.float64(simd.total(terms))
    return divergence


@helper
def write_similarities(positions: np.ndarray, i: int, n_points: int, q: np.ndarray) -> None:
    """Write the similarity of point i to each other point, and zero for itself and the padding."""
    dof = max(len(positions) - 1, 1)
    least_base = LEAST_SIMILARITY ** (2 / (dof + 1))
    for j in range(0, len(q), GROUP):
        spread = simd.splat(np.float32(dof), GROUP)
        for axis in range(len(positions)):
            offset = positions[axis, i] - simd.load(positions, (axis, j), GROUP)
            spread = simd.fma(offset, offset, spread)
        simd.store(q, j, half_power(simd.maximum(dof / spread, least_base), dof + 1))
    q[i] = 0
    q[n_points:] = 0


@helper
def half_power(base: Vector, twice_exponent: int) -> Vector:
    """Return base ^ (twice_exponent / 2), for an exponent of one or more."""
    power = base * simd.sqrt(base) if twice_exponent % 2 else base
    for _ in range(twice_exponent // 2 - 1):
        power *= base
    return power
