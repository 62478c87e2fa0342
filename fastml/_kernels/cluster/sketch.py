"""Float32 sketches of dense rows and centres, and how far distances between them can be off.

A sketch is (point - origin) * scale, so neither an offset nor the units cost it precision. It
halves the bytes and doubles the lanes. The *score* of centre c for row x is |c|^2 - 2 x.c, which
is their squared distance D less |x|^2.

Rounding the sketches and adding their d products changes D by at most e (|x|^2 + |c|^2), where
e = (d + 8) 2^-23 (Higham, Accuracy and Stability of Numerical Algorithms, 2002, section 3.1). As
|c|^2 is at most 2 |x|^2 + 2 D, that is within e (3 |x|^2 + 2 D), whichever the centre.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.cluster.distances import STRIP, load_strip
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.primitives.simd import Vector

WIDE_TILE = 2 * STRIP  # the centres in a tile
FRAME_SAMPLE = 15
EPSILON = 2.0**-23
UNDERFLOW = 1e-30  # more than all the products that are too small for float32
LARGEST_NORM = 1e30  # of a centre whose products cannot overflow


class Frame(NamedTuple):
    """The coordinates of a sketch. They decide its precision, and so the speed, but no answer."""

    origin: np.ndarray  # (1, d)
    scale: float


class CentreSketch(NamedTuple):
    """Centres in tiles, one to a lane."""

    exact: np.ndarray  # (k, d) float64
    tiles: np.ndarray  # (tiles, d + 1, width) -2c, then |c|^2, which is infinite beyond centre k
    scale: float
    relative_error: float  # e
    absolute_error: float


def frame_around(points: np.ndarray) -> Frame:
    """Return a frame from a few of the points (n, d). The origin is their median."""
    sample = points[:: -(-len(points) // FRAME_SAMPLE)].astype(np.float64)
    sample.sort(axis=0)
    reach = float((sample[-1] / 2 - sample[0] / 2).max())
    return Frame(sample[None, len(sample) // 2].copy(), scale_for(reach))


def scale_for(reach: float) -> float:
    """Return a finite factor that brings a length near 1."""
    return 1 / reach if reach > 1e-300 else 1.0


@kernel
def sketch_rows(X: np.ndarray, frame: Frame, out: np.ndarray, totals: np.ndarray) -> float:
    """Write each row's sketch x, then |x|^2, into `out` (n, d + 1).

    On the way, add row - origin to `totals` (d + STRIP,), and return the sum of its squares.
    """
    n_features, whole, scatter = X.shape[1], X.shape[1] // STRIP * STRIP, 0.0
    for i in range(len(X)):
        squares = simd.zeros(totals, STRIP)
        for j in range(0, whole, STRIP):
            strip = simd.convert(simd.load(X, (i, j), STRIP), np.float64)
            shifted = strip - simd.load(frame.origin, (0, j), STRIP)
            squares = simd.fma(shifted, shifted, squares)
            simd.store(out, (i, j), _sketch_strip(shifted, frame.scale, totals, j))
        if whole < n_features:
            shifted = load_strip(X, i, whole) - load_strip(frame.origin, 0, whole)
            squares = simd.fma(shifted, shifted, squares)
            sketched = _sketch_strip(shifted, frame.scale, totals, whole)
            simd.store_first(out, (i, whole), n_features - whole, sketched)
        norm = simd.total(squares)
        out[i, n_features] = norm * frame.scale * frame.scale
        scatter += norm
    return scatter


@helper
def _sketch_strip(shifted: Vector, scale: float, totals: np.ndarray, j: int) -> Vector:
    simd.store(totals, j, simd.load(totals, j, STRIP) + shifted)
    return simd.convert(shifted * scale, np.float32)


def sketch_centres(centres: np.ndarray, frame: Frame) -> CentreSketch:
    """Prepare float64 centres (k, d) for scoring rows that were sketched in the same frame."""
    n_clusters, n_features = centres.shape
    width = WIDE_TILE if n_clusters > STRIP else STRIP
    tiles = aligned_zeros((-(-n_clusters // width), n_features + 1, width), np.float32)
    absolute_error = UNDERFLOW if _fill_centre_tiles(centres, frame, tiles) else np.inf
    return CentreSketch(centres, tiles, frame.scale, (n_features + 8) * EPSILON, absolute_error)


@kernel
def _fill_centre_tiles(centres: np.ndarray, frame: Frame, tiles: np.ndarray) -> bool:
    """Write the tiles, and tell whether all centres are small enough to be scored."""
    scorable = True
    tiles[-1, -1, :] = np.inf
    for cluster in range(len(centres)):
        tile, lane, norm = tiles[cluster // WIDE_TILE], cluster % WIDE_TILE, 0.0
        for j in range(centres.shape[1]):
            sketched = (centres[cluster, j] - frame.origin[0, j]) * frame.scale
            tile[j, lane] = -2 * sketched
            norm += sketched * sketched
        tile[-1, lane] = norm
        scorable &= norm < LARGEST_NORM
    return scorable


@helper
def distance_at_most(score: Vector, norm: Vector, centres: CentreSketch) -> Vector:
    """Bound D from above, given a score and |x|^2. Where |x|^2 overflowed, this is not finite."""
    return (score + norm + _row_error(norm, centres)) * (1 + 4 * centres.relative_error)


@helper
def distance_at_least(score: Vector, norm: Vector, centres: CentreSketch) -> Vector:
    """Bound D from below."""
    return (score + norm - _row_error(norm, centres)) * _shrinkage(centres)


@helper
def score_beyond(distance: float, norm: float, centres: CentreSketch) -> float:
    """Return the score above which D is sure to exceed `distance`."""
    return distance / _shrinkage(centres) - norm + _row_error(norm, centres)


@helper
def _row_error(norm: Vector, centres: CentreSketch) -> Vector:
    return 3 * centres.relative_error * norm + centres.absolute_error


@helper
def _shrinkage(centres: CentreSketch) -> float:
    return max(1 - 4 * centres.relative_error, 0.0)
