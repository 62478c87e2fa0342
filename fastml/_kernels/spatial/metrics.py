"""Exact distances from one query to a tile of rows, or to a group of boxes.

Layout. `tile[j, l]` is feature j of row l, so each lane sums the terms of its own row.

Rounding. Terms come from direct differences in float64, and are added in feature order without
fused multiply-adds. So a pair has one distance, to the bit, whichever search meets it, and the
distance to a box never exceeds that to a row inside it.

To add a distance, give it a number and a branch below, and name it in `neighbors/_metrics.py`.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.exp_log import exp, log
from fastml._kernels.primitives.lane_pairs import lane_count
from fastml._kernels.primitives.simd import Vector

TILE_ROWS = 32
BOX_GROUP = 8

# These grow with the gap in each feature, so a box bounds them.
EUCLIDEAN, SQUARES, MANHATTAN, CHEBYSHEV, POWERS, HAMMING = range(6)
# No box bounds these. Cosine expects rows of length one or zero, and Jaccard zeros and ones.
COSINE, JACCARD, NAN_EUCLIDEAN, SIGNED_SQUARES = range(6, 10)

SMALLEST_NORMAL = float(np.finfo(np.float64).tiny)


class Metric(NamedTuple):
    kind: int
    p: float  # the exponent of POWERS, which is Minkowski's distance before its root
    scales: (
        np.ndarray
    )  # (d,) multiplies each feature's gap; for HAMMING and SIGNED_SQUARES, its term


@helper
def tile_distances(tile: np.ndarray, query: np.ndarray, metric: Metric) -> Vector:
    """Return the distances to the rows of a tile (d, TILE_ROWS), under any metric."""
    return row_distances(tile, query, metric, simd.zeros(tile, TILE_ROWS))


@helper
def row_distances(tile: np.ndarray, query: np.ndarray, metric: Metric, zero: Vector) -> Vector:
    """Like `tile_distances`, for a tile that is as wide as `zero`."""
    if metric.kind < COSINE:
        return gap_distances(tile, None, query, metric, zero)
    return _unbounded_distances(tile, query, metric, zero)


@helper
def box_distances(
    lower: np.ndarray, upper: np.ndarray, query: np.ndarray, metric: Metric
) -> Vector:
    """Bound the distances to boxes, whose corners are (d, BOX_GROUP), from below."""
    bounds = gap_distances(lower, upper, query, metric, simd.zeros(lower, BOX_GROUP))
    # Rounding in exp and log can make a slightly larger gap give a smaller power.
    return bounds * (1 - 1e-12) if metric.kind == POWERS else bounds


@helper
def gap_distances(
    lower: np.ndarray, upper: np.ndarray | None, query: np.ndarray, metric: Metric, total: Vector
) -> Vector:
    """Measure, from a `total` of zero, to boxes or, if `upper` is None, to the rows in `lower`."""
    kind, scales = metric.kind, metric.scales
    if kind <= SQUARES:
        for j in range(len(query)):
            gap = _gaps(lower, upper, j, query[j], total) * scales[j]
            total += gap * gap
        return simd.sqrt(total) if kind == EUCLIDEAN else total
    for j in range(len(query)):
        gap = abs(_gaps(lower, upper, j, query[j], total))
        if kind == MANHATTAN:
            total += gap * scales[j]
        elif kind == CHEBYSHEV:
            total = simd.maximum(total, gap * scales[j])
        elif kind == POWERS:
            total += _power(gap * scales[j], metric.p)
        else:
            total = simd.where(gap > 0.0, total + scales[j], total)
    return total


@helper
def _gaps(
    lower: np.ndarray, upper: np.ndarray | None, j: int, value: float, like: Vector
) -> Vector:
    closest = simd.load(lower, (j, 0), lane_count(like))
    if upper is not None:
        top = simd.load(upper, (j, 0), lane_count(like))
        closest = simd.maximum(closest, simd.minimum(top, value))
    return closest - value


@helper
def _power(base: Vector, p: float) -> Vector:
    if p <= 16 and p == int(p):  # products are faster, and keep the ties of integer data
        product = base
        for _ in range(int(p) - 1):
            product *= base
        return product
    exponent = log(simd.maximum(base, SMALLEST_NORMAL)) * p
    return simd.where(base > 0.0, simd.where(exponent > 709.0, np.inf, exp(exponent)), 0.0)


@helper
def _unbounded_distances(
    tile: np.ndarray, query: np.ndarray, metric: Metric, zero: Vector
) -> Vector:
    apart = shared = zero
    for j in range(len(query)):
        column = simd.load(tile, (j, 0), lane_count(zero))
        gap = (column - query[j]) * metric.scales[j]
        if metric.kind == NAN_EUCLIDEAN:
            apart = simd.where(gap == gap, apart + gap * gap, apart)
            shared = simd.where(gap == gap, shared + 1.0, shared)
        elif metric.kind == SIGNED_SQUARES:
            apart += gap * (column - query[j])
        else:
            apart += gap * gap
            shared += column * query[j]
    if metric.kind == COSINE:
        # The first form is exactly zero for equal rows, the second exactly one for disjoint ones.
        return simd.where(shared > 0.5, apart * 0.5, 1.0 - shared)
    if metric.kind == JACCARD:
        return apart / simd.maximum(apart + shared, 1.0)
    if metric.kind == SIGNED_SQUARES:
        return apart
    return simd.where(shared > 0.0, simd.sqrt(apart / shared * len(query)), np.inf)
