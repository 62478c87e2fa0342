"""The reach from a query to a tile of points or of boxes: the distance, as a bump takes it.

Most bumps are functions of the squared distance, and their reach is that square, which needs no
root. Plain Euclidean distances have loops of their own here, with fused multiply-adds. All other
metrics come from `spatial.metrics`. Differences are direct, so an offset costs no digits.

Layout. `tile[j, l]` is feature j of point l. Cost. d multiply-adds for a vector of points.
"""

import math

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.density.bumps import FLAT, Bump
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.exp_log import exp, log, polynomial
from fastml._kernels.primitives.simd import Vector
from fastml._kernels.spatial.metrics import (
    COSINE,
    POWERS,
    SMALLEST_NORMAL,
    TILE_ROWS,
    tile_distances,
)
from fastml._kernels.spatial.tiles import QUERY_GROUP, TILE_REGISTERS

# asin(x) / x in powers of x^2, for x <= 1/2.
ASIN_SERIES = tuple(math.comb(2 * k, k) / 4**k / (2 * k + 1) for k in range(22, -1, -1))


@helper
def reaches(tile: np.ndarray, query: np.ndarray, bump: Bump) -> Vector:
    """Return the reach from a query (d,) to each point of a tile (d, TILE_ROWS)."""
    if not bump.plain:
        return _reaches_under_metric(tile, query, bump)
    total = simd.zeros(tile, TILE_ROWS)
    for j in range(len(query)):
        total = _add_square(simd.load(tile, (j, 0), TILE_ROWS) - query[j], total)
    return _from_squares(total, bump)


@helper
def write_reaches(
    tile: np.ndarray, queries: np.ndarray, group: np.ndarray, bump: Bump, out: np.ndarray
) -> None:
    """Write `reaches` for up to four of `queries` into `out` (4, TILE_ROWS), sharing the loads."""
    if len(group) < QUERY_GROUP or not bump.plain:
        for k in range(len(group)):
            simd.store(out, (k, 0), reaches(tile, queries[group[k]], bump))
        return
    width = simd.lanes(tile, TILE_REGISTERS)
    q0, q1, q2, q3 = queries[group[0]], queries[group[1]], queries[group[2]], queries[group[3]]
    for lane in range(0, TILE_ROWS, width):
        sum0 = sum1 = sum2 = sum3 = simd.zeros(tile, width)
        for j in range(len(tile)):
            feature = simd.load(tile, (j, lane), width)
            sum0, sum1 = _add_square(feature - q0[j], sum0), _add_square(feature - q1[j], sum1)
            sum2, sum3 = _add_square(feature - q2[j], sum2), _add_square(feature - q3[j], sum3)
        simd.store(out, (0, lane), _from_squares(sum0, bump))
        simd.store(out, (1, lane), _from_squares(sum1, bump))
        simd.store(out, (2, lane), _from_squares(sum2, bump))
        simd.store(out, (3, lane), _from_squares(sum3, bump))


@helper
def box_reaches(
    lower: np.ndarray, upper: np.ndarray, query: np.ndarray, bump: Bump, spots: np.ndarray
) -> tuple[Vector, Vector]:
    """Return the reach to the nearest spot and to the farthest corner of each box of a tile.

    `lower`, `upper` and `spots`, which is overwritten, are (d, TILE_ROWS).
    """
    near = far = simd.zeros(lower, TILE_ROWS)
    if bump.plain:
        for j in range(len(query)):
            to_lower = query[j] - simd.load(lower, (j, 0), TILE_ROWS)
            to_upper = simd.load(upper, (j, 0), TILE_ROWS) - query[j]
            near = _add_square(simd.minimum(simd.minimum(to_lower, to_upper), 0.0), near)
            far = _add_square(simd.maximum(to_lower, to_upper), far)
        return _from_squares(near, bump), _from_squares(far, bump)
    if bump.metric.kind >= COSINE:  # such a distance does not grow with each feature's gap
        return near, far + np.inf
    for j in range(len(query)):
        low, high = simd.load(lower, (j, 0), TILE_ROWS), simd.load(upper, (j, 0), TILE_ROWS)
        simd.store(spots, (j, 0), simd.maximum(low, simd.minimum(high, query[j])))
    near = _reaches_under_metric(spots, query, bump)
    for j in range(len(query)):
        low, high = simd.load(lower, (j, 0), TILE_ROWS), simd.load(upper, (j, 0), TILE_ROWS)
        simd.store(spots, (j, 0), simd.where(query[j] - low > high - query[j], low, high))
    return near, _reaches_under_metric(spots, query, bump)


@helper
def _add_square(gap: Vector, total: Vector) -> Vector:
    return simd.fma(gap, gap, total)


@helper
def _from_squares(total: Vector, bump: Bump) -> Vector:
    return total if bump.squared else simd.sqrt(total)


@subroutine
def _reaches_under_metric(tile: np.ndarray, query: np.ndarray, bump: Bump) -> Vector:
    distance = tile_distances(tile, query, bump.metric)
    if bump.shape == FLAT:  # its edge is given in the metric's own terms
        return distance
    if bump.metric.kind == POWERS:
        root = exp(log(simd.maximum(distance, SMALLEST_NORMAL)) * (1 / bump.metric.p))
        distance = simd.where((distance > 0.0) & (distance < np.inf), root, distance)
    elif bump.on_sphere:
        distance = _arcs(distance)
    distance *= bump.unit
    return distance * distance if bump.squared else distance


@helper
def _arcs(chords: Vector) -> Vector:
    """Return 2 asin(chord / 2). Large sines use asin x = pi/2 - 2 asin sqrt((1 - x) / 2)."""
    sine = simd.minimum(chords * 0.5, 1.0)
    is_large = sine > 0.5
    if simd.bits(is_large):
        sine = simd.where(is_large, simd.sqrt((1.0 - sine) * 0.5), sine)
    arc = (sine + sine) * polynomial(sine * sine, ASIN_SERIES)
    return simd.where(is_large, math.pi - (arc + arc), arc)
