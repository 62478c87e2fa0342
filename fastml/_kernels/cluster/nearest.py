"""The nearest centre of dense rows: a float32 estimate, and float64 wherever that leaves doubt.

The rows in doubt (see `bounds`) are gathered into a float32 tile, one row to a lane, shifted and
scaled so that neither an offset nor the units cost precision. One tiled pass scores all centres by
|c|^2 - 2 x.c and keeps each lane's two best. If their error bounds do not overlap, the best is the
nearest. Otherwise the centres that are still in the running are measured exactly.

Cost: k (d + 6) / lanes vector operations for each row in doubt.

Error. The estimate of D = |x - c|^2 is off by at most e (|x|^2 + |c|^2), where e = (d + 16) 2^-23
(Higham, Accuracy and Stability of Numerical Algorithms, 2002, section 3.1). As |c|^2 is at most
2 |x|^2 + 2 D, that is within e (3 |x|^2 + 2 D), which needs no knowledge of the centre.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel, subroutine
from fastml._kernels.cluster.bounds import Assignment, find_doubtful, slack_between
from fastml._kernels.cluster.distances import STRIP, load_strip, squared_distance
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.primitives.simd import Vector
from fastml._kernels.primitives.square_transpose import store_transposed
from fastml._kernels.spatial.tiles import QUERY_GROUP, TILE_REGISTERS, group_products

WIDTH = TILE_REGISTERS * STRIP
EPSILON = 2.0**-23
# Added to each |x|^2, so that the error bound also covers what underflows in float32.
UNDERFLOW = 1e-25


class Centres(NamedTuple):
    """The centres, and their float32 sketch c = (centre - origin) * scale."""

    exact: np.ndarray  # (k, d)
    origin: np.ndarray  # (1, d)
    scale: float
    factors: np.ndarray  # (k', d) -2c, where k' is k rounded up to whole groups
    norms: np.ndarray  # (k',) |c|^2, and infinity beyond k


class Scratch(NamedTuple):
    """One thread's buffers."""

    doubtful: np.ndarray  # (rows in a block,)
    square: np.ndarray  # (STRIP, STRIP)
    tile: np.ndarray  # (d rounded up to whole strips, WIDTH)
    scores: np.ndarray  # (k', WIDTH) |c|^2 - 2 x.c
    found: np.ndarray  # (WIDTH,) the best centre of each lane
    slack: np.ndarray  # (WIDTH,) and its slack, in the sketch's units
    norms: np.ndarray  # (WIDTH,) |x|^2


def sketch(centres: np.ndarray, origin: np.ndarray) -> Centres:
    """Prepare float64 centres (k, d) for `assign`. `origin` (1, d) lies amid the data."""
    padded = -(-len(centres) // QUERY_GROUP) * QUERY_GROUP
    factors, norms = np.zeros((padded, centres.shape[1]), np.float32), np.empty(padded, np.float32)
    return Centres(centres, origin, _fill_sketch(centres, origin, factors, norms), factors, norms)


def new_scratch(n_rows: int, centres: Centres) -> Scratch:
    """Allocate the buffers for blocks of up to `n_rows`."""
    n_centres, n_features = centres.factors.shape
    return Scratch(
        doubtful=np.empty(n_rows, np.uint32),
        square=aligned_zeros((STRIP, STRIP), np.float32),
        tile=aligned_zeros((-(-n_features // STRIP) * STRIP, WIDTH), np.float32),
        scores=aligned_zeros((n_centres, WIDTH), np.float32),
        found=np.empty(WIDTH, np.int32),
        slack=np.empty(WIDTH, np.float32),
        norms=np.empty(WIDTH, np.float32),
    )


@kernel
def _fill_sketch(
    centres: np.ndarray, origin: np.ndarray, factors: np.ndarray, norms: np.ndarray
) -> float:
    """Write the sketch, and return the scale that puts it within the unit ball."""
    reach = 0.0
    for cluster in range(len(centres)):
        reach = max(reach, squared_distance(centres, cluster, origin, 0))
    scale = 1 / np.sqrt(reach) if reach > 0 else 1.0
    for cluster in range(len(norms)):
        norms[cluster] = np.inf
    for cluster in range(len(centres)):
        norms[cluster] = squared_distance(centres, cluster, origin, 0) * scale * scale
        for j in range(centres.shape[1]):
            factors[cluster, j] = -2 * scale * (centres[cluster, j] - origin[0, j])
    return scale


@kernel
def assign(
    X: np.ndarray, centres: Centres, losses: np.ndarray, assignment: Assignment, scratch: Scratch
) -> tuple[int, int]:
    """Bring `assignment` up to date. Return how many rows were in doubt, and how many moved."""
    n_doubtful, n_moved = find_doubtful(assignment, losses, scratch.doubtful), 0
    unit = 1 / centres.scale
    for first in range(0, n_doubtful, WIDTH):
        rows = scratch.doubtful[first:n_doubtful]
        _gather_tile(X, rows, centres, scratch)
        _estimate(scratch.tile[: X.shape[1]], centres, scratch)
        for lane in range(min(WIDTH, len(rows))):
            i, label, slack = rows[lane], scratch.found[lane], scratch.slack[lane] * unit
            if not slack > 0:
                label, slack = _decide_exactly(X, i, centres, scratch, lane)
            n_moved += label != assignment.labels[i]
            assignment.labels[i], assignment.slack[i] = label, slack
    return n_doubtful, n_moved


@subroutine
def _gather_tile(X: np.ndarray, rows: np.ndarray, centres: Centres, scratch: Scratch) -> None:
    """Sketch the first WIDTH of `rows` into the tile. The last row fills any spare lanes."""
    last = len(rows) - 1
    for lane in range(0, min(WIDTH, len(rows)), STRIP):
        for j in range(0, X.shape[1], STRIP):
            origin = load_strip(centres.origin, 0, j)
            for place in range(STRIP):
                simd.prefetch(X, (rows[np.uint64(min(lane + place + STRIP, last))], j))
                strip = load_strip(X, rows[np.uint64(min(lane + place, last))], j)
                sketched = simd.convert((strip - origin) * centres.scale, np.float32)
                simd.store(scratch.square, (place, 0), sketched)
            store_transposed(scratch.square, scratch.tile, j, lane)


@subroutine
def _estimate(tile: np.ndarray, centres: Centres, scratch: Scratch) -> None:
    """Score all centres against a tile (d, WIDTH), and write the results into `scratch`."""
    zeros = norms = simd.zeros(tile, WIDTH)
    best = second = zeros + np.inf
    found = simd.zeros(scratch.found, WIDTH)
    for first in range(0, len(centres.norms), QUERY_GROUP):
        products = group_products(tile, centres.factors, first, zeros)
        for member in range(QUERY_GROUP):
            score = products[member] + centres.norms[np.uint64(first + member)]
            simd.store(scratch.scores, (first + member, 0), score)
            found = simd.where(score < best, first + member, found)
            second = simd.minimum(second, simd.maximum(best, score))
            best = simd.minimum(best, score)
    for j in range(len(tile)):
        feature = simd.load(tile, (j, 0), WIDTH)
        norms = simd.fma(feature, feature, norms)
    at_most = _at_most(best, norms, len(tile))
    at_least = simd.maximum(_at_least(second, norms, len(tile)), zeros)
    simd.store(scratch.slack, 0, simd.sqrt(at_least) - simd.sqrt(at_most))
    simd.store(scratch.found, 0, found)
    simd.store(scratch.norms, 0, norms)


@helper
def _at_most(score: Vector, norm: Vector, n_features: int) -> Vector:
    """Bound the squared distance that a score stands for from above."""
    error = (n_features + 16) * EPSILON
    return (score + norm + (norm + UNDERFLOW) * (3 * error)) * (1 + 4 * error)


@helper
def _at_least(score: Vector, norm: Vector, n_features: int) -> Vector:
    """Bound it from below."""
    error = (n_features + 16) * EPSILON
    return (score + norm - (norm + UNDERFLOW) * (3 * error)) * max(1 - 4 * error, 0.0)


@subroutine
def _decide_exactly(
    X: np.ndarray, i: int, centres: Centres, scratch: Scratch, lane: int
) -> tuple[int, float]:
    """Return the label and slack of row i. Of equally near centres, the first wins."""
    norm, squared_unit = scratch.norms[lane], 1 / (centres.scale * centres.scale)
    reach = _at_most(scratch.scores[scratch.found[lane], lane], norm, X.shape[1])
    label, nearest, second = 0, np.inf, np.inf
    for cluster in range(len(centres.exact)):
        at_least = _at_least(scratch.scores[cluster, lane], norm, X.shape[1])
        if at_least > reach:
            second = min(second, at_least * squared_unit)
            continue
        distance = squared_distance(X, i, centres.exact, cluster)
        second = min(second, max(nearest, distance))
        if distance < nearest:
            label, nearest = cluster, distance
    return label, slack_between(nearest, second)
