"""Exact distances from one query to a tile of rows, or to a group of boxes.

Layout. `tile[j, l]` is feature j of row l, so each lane sums the terms of its own row.

Rounding. Terms come from direct differences in float64, and are added in feature order without
fused multiply-adds. So a pair has one distance, to the bit, whichever search meets it, and the
distance to a box never exceeds that to a row inside it.

To add a distance, follow "Adding a distance" in `docs/contributing.md`.
"""

from typing import Any, NamedTuple

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.exp_log import exp, log
from fastml._kernels.primitives.simd import Vector
from fastml._kernels.primitives.simd.lane_pairs import lane_count

TILE_ROWS = 32
BOX_GROUP = 8

# These grow with the gap in each feature, so a box bounds them.
EUCLIDEAN, SQUARES, MANHATTAN, CHEBYSHEV, POWERS, HAMMING = BOXED_KINDS = range(6)
# No box bounds these. Cosine expects rows of length one or zero, and Jaccard zeros and ones.
COSINE, JACCARD, NAN_EUCLIDEAN, SIGNED_SQUARES = UNBOXED_KINDS = range(100, 104)

SMALLEST_NORMAL = float(np.finfo(np.float64).tiny)

# What sets two rows apart and, for the kinds from COSINE on, what they share.
Sums = tuple[Vector, Vector]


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
    zero = simd.zeros(tile, TILE_ROWS)
    sums = add_terms(tile, query, metric.scales, metric.kind, metric.p, (zero, zero))
    return finish(sums, metric.kind, metric.p, len(query))


@helper
def box_distances(
    lower: np.ndarray, upper: np.ndarray, query: np.ndarray, metric: Metric
) -> Vector:
    """Bound the distances to boxes, whose corners are (d, BOX_GROUP), from below."""
    kind, p, scales = metric
    total = _add_gaps(lower, upper, query, scales, kind, p, simd.zeros(lower, BOX_GROUP))
    if kind == EUCLIDEAN:
        return simd.sqrt(total)
    # Rounding in exp and log can make a slightly larger gap give a smaller power.
    return total * (1 - 1e-12) if kind == POWERS else total


@helper
def add_terms(
    tile: np.ndarray, query: np.ndarray, scales: np.ndarray, kind: int, p: float | None, sums: Sums
) -> Sums:
    """Go on summing, over the features of `query`.

    The metric comes in parts, as Numba drops a branch on None only if that tests an argument.
    """
    if p is not None and kind >= COSINE:
        return _add_unbounded_terms(tile, query, scales, kind, sums)
    return _add_gaps(tile, None, query, scales, kind, p, sums[0]), sums[1]


@helper
def finish(sums: Sums, kind: int, p: float | None, n_features: int) -> Vector:
    """Turn the sums over all features into distances."""
    apart, shared = sums
    if p is not None and kind >= COSINE:
        if kind == COSINE:
            # The first form is exactly zero for equal rows, the second 1 for disjoint ones.
            return simd.where(shared > 0.5, apart * 0.5, 1.0 - shared)
        if kind == JACCARD:
            return apart / simd.maximum(apart + shared, 1.0)
        if kind == NAN_EUCLIDEAN:
            return simd.where(shared > 0.0, simd.sqrt(apart / shared * n_features), np.inf)
    return simd.sqrt(apart) if kind == EUCLIDEAN else apart


@helper
def _add_gaps(
    lower: np.ndarray,
    upper: np.ndarray | None,
    query: np.ndarray,
    scales: np.ndarray,
    kind: int,
    p: float | None,
    total: Vector,
) -> Vector:
    """Add the terms of the gaps to boxes or, if `upper` is None, to the rows in `lower`."""
    if p is not None and kind > SQUARES:
        for j in range(len(query)):
            gap = abs(_gaps(lower, upper, j, query[j], total))
            if kind == MANHATTAN:
                total += gap * scales[j]
            elif kind == CHEBYSHEV:
                total = simd.maximum(total, gap * scales[j])
            elif kind == POWERS:
                total += _power(gap * scales[j], p)
            else:
                total = simd.where(gap > 0.0, total + scales[j], total)
        return total
    for j in range(len(query)):
        gap = _gaps(lower, upper, j, query[j], total) * scales[j]
        total += gap * gap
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
def _add_unbounded_terms(
    tile: np.ndarray, query: np.ndarray, scales: np.ndarray, kind: int, sums: Sums
) -> Sums:
    apart, shared = sums
    for j in range(len(query)):
        column = simd.load(tile, (j, 0), TILE_ROWS)
        gap = (column - query[j]) * scales[j]
        if kind == NAN_EUCLIDEAN:
            apart = simd.where(gap == gap, apart + gap * gap, apart)
            shared = simd.where(gap == gap, shared + 1.0, shared)
        elif kind == SIGNED_SQUARES:
            apart += gap * (column - query[j])
        else:
            apart += gap * gap
            shared += column * query[j]
    return apart, shared
