"""One step of SMACOF: the stress of a map, and the Guttman transform that lowers it.

Idea. Two points at distance d, whose target distance is t, add (d - t)^2 to the stress. The
transform moves point i to the mean over all j of (t / d) (y_i - y_j). Both need only 1 / d, and a
pair serves both its points, so one pass over the lower triangle of the targets gives everything.
(De Leeuw, Applications of Convex Analysis to Multidimensional Scaling, 1977.)

Layout. A map is (axes, points), padded to whole groups. The columns are taken a stretch at a time,
so that their positions and sums stay in the first-level cache while the rows go by.

Cost. O(n^2 axes): 17 multiplications per pair on a plane, and 8 bytes read.
"""

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES
from fastml._kernels.primitives.simd import Vector
from fastml._kernels.primitives.simd.inverse_sqrt import inverse_sqrt

GROUP = 4 * REGISTER_BYTES // 8  # four registers, whose long chains of operations overlap
STRETCH = 256
# Keeps 1 / d finite for points that coincide. Their offset is zero, so they do not push.
LEAST_SQUARE = 1e-280


@compact_kernel
def guttman_step(
    targets: np.ndarray,
    axes: np.ndarray,
    start: int,
    stop: int,
    ratios: np.ndarray,
    sums: np.ndarray,
) -> float:
    """Return the stress of the pairs j < i, for i from `start` to `stop`.

    Overwrites `sums`, shaped like `axes`, with those pairs' part of n times the next map.
    `ratios` is scratch for one stretch.
    """
    sums[:] = 0.0
    stress = simd.zeros(axes, GROUP)
    for first in range(0, stop, STRETCH):
        for i in range(max(start, first + 1), stop):
            count = min(i - first, STRETCH)
            stress = _write_ratios(targets, axes, i, first, count, ratios, stress)
            for axis in range(len(axes)):
                _push_apart(axes[axis], i, first, count, ratios, sums[axis])
    return simd.total(stress)


@helper
def _write_ratios(
    targets: np.ndarray,
    axes: np.ndarray,
    i: int,
    first: int,
    count: int,
    ratios: np.ndarray,
    stress: Vector,
) -> Vector:
    """Write t / d between point i and `count` points from `first` on, and add to the stress."""
    whole = count - count % GROUP
    for j in range(0, whole, GROUP):
        for line in range(0, GROUP, 8):
            simd.prefetch(targets, (i + 2, first + j + line))
        target = simd.load(targets, (i, first + j), GROUP)
        stress = _compare(_squared_distances(axes, i, first + j), target, ratios[j:], stress)
    if whole < count:
        target = simd.load_first(targets, (i, first + whole), count - whole, GROUP)
        is_pair = simd.arange(axes, GROUP) < count - whole
        squares = simd.where(is_pair, _squared_distances(axes, i, first + whole), 0.0)
        stress = _compare(squares, target, ratios[whole:], stress)
    return stress


@helper
def _squared_distances(axes: np.ndarray, i: int, first: int) -> Vector:
    squares = simd.zeros(axes, GROUP)
    for axis in range(len(axes)):
        offset = axes[axis, np.uint64(i)] - simd.load(axes, (axis, first), GROUP)
        squares = simd.fma(offset, offset, squares)
    return squares


@helper
def _compare(squares: Vector, target: Vector, ratios: np.ndarray, stress: Vector) -> Vector:
    inverse = inverse_sqrt(squares + LEAST_SQUARE)
    simd.store(ratios, 0, target * inverse)
    misfit = simd.fma(squares, inverse, -target)
    return simd.fma(misfit, misfit, stress)


@helper
def _push_apart(
    axis: np.ndarray, i: int, first: int, count: int, ratios: np.ndarray, sums: np.ndarray
) -> None:
    """Along one axis, add each pair's term to point i, and take it from the other point."""
    position, total = axis[i], simd.zeros(axis, GROUP)
    for j in range(0, count, GROUP):
        push = simd.load(ratios, j, GROUP) * (position - simd.load(axis, first + j, GROUP))
        total += push
        simd.store(sums, first + j, simd.load(sums, first + j, GROUP) - push)
    sums[i] += simd.total(total)
