"""Exact distances from one query to a tile of rows, or to a group of boxes.

Layout. `tile[j, l]` is feature j of row l, so each lane sums the terms of its own row.

Rounding. Terms come from direct differences in float64, and are added in feature order without
fused multiply-adds. So a pair has one distance, to the bit, whichever search meets it, and the
distance to a box never exceeds that to a row inside it.

To add a distance, give it a number and a branch below, and name it in `neighbors/_metrics.py`.
"""

from typing import Any, NamedTuple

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
    p: Any  # the exponent of POWERS, which is Minkowski's distance before its root
    scales: np.ndarray  # (d,) multiplies each gap; for HAMMING and SIGNED_SQUARES, each term


def quick_to_compile(metric: Metric) -> Metric:
    """Mark a sum of squares with p=None. A kernel then leaves out the code for all other kinds."""
    return metric._replace(p=None) if metric.kind <= SQUARES else metric


@helper
def tile_distances(tile: np.ndarray, query: np.ndarray, metric: Metric) -> Vector:
    """Return the distances to the rows of a tile (d, TILE_ROWS), under any metric."""
    return _row_distances(tile, query, metric, metric.p)


@helper
def box_distances(
    lower: np.ndarray, upper: np.ndarray, query: np.ndarray, metric: Metric
) -> Vector:
    """Bound the distances to boxes, whose corners are (d, BOX_GROUP), from below."""
    bounds = _gap_distances(lower, upper, query, metric, metric.p, simd.zeros(lower, BOX_GROUP))
    # Rounding in exp and log can make a slightly larger gap give a smaller power.
    return bounds * (1 - 1e-12) if metric.kind == POWERS else bounds


@helper
def _row_distances(tile: np.ndarray, query: np.ndarray, metric: Metric, p: float | None) -> Vector:
    """`p` is `metric.p`: Numba drops a branch on None only if that tests an argument."""
    if p is not None and metric.kind >= COSINE:
        return _unbounded_distances(tile, query, metric)
    return _gap_distances(tile, None, query, metric, p, simd.zeros(tile, TILE_ROWS))


@helper
def _gap_distances(
    lower: np.ndarray,
    upper: np.ndarray | None,
    query: np.ndarray,
    metric: Metric,
    p: float | None,
    total: Vector,
) -> Vector:
    """Measure, from a `total` of zero, to boxes or, if `upper` is None, to the rows in `lower`."""
    if p is not None and metric.kind > SQUARES:
        return _other_gap_distances(lower, upper, query, metric, total)
    for j in range(len(query)):
        gap = _gaps(lower, upper, j, query[j], total) * metric.scales[j]
        total += gap * gap
    return simd.sqrt(total) if metric.kind == EUCLIDEAN else total


@helper
def _other_gap_distances(
    lower: np.ndarray, upper: np.ndarray | None, query: np.ndarray, metric: Metric, total: Vector
) -> Vector:
    for j in range(len(query)):
        gap, scale = abs(_gaps(lower, upper, j, query[j], total)), metric.scales[j]
        if metric.kind == MANHATTAN:
            total += gap * scale
        elif metric.kind == CHEBYSHEV:
            total = simd.maximum(total, gap * scale)
        elif metric.kind == POWERS:
            total += _power(gap * scale, metric.p)
        else:
            total = simd.where(gap > 0.0, total + scale, total)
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
def _unbounded_distances(tile: np.ndarray, query: np.ndarray, metric: Metric) -> Vector:
    apart = shared = simd.zeros(tile, TILE_ROWS)
    for j in range(len(query)):
        column = simd.load(tile, (j, 0), TILE_ROWS)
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
