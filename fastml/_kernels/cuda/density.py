"""Kernel density: the log of each query's weighted sum of bumps, over all points.

Idea. Far from the data every Gaussian bump underflows. So a thread sums heights relative to that
of the nearest point so far, and shrinks its sum whenever a nearer one turns up. The bumps are
those of `density/bumps.py`, but with e^-u for 2^-u.

Cost. The tiled pass, and an `exp` for each pair, all in float64. Nothing is approximated.
(Milakov and Gimelshein, Online Normalizer Calculation for Softmax, 2018.)
"""

import math
import sys
from typing import NamedTuple

from numba import cuda

from fastml._kernels.cuda import Array
from fastml._kernels.cuda.simulator import ALIGNMENT
from fastml._kernels.cuda.tiles import FEATURES, POINTS, measure_tile
from fastml._kernels.density.bumps import COSINE, DECAYING, FLAT

FARTHEST = sys.float_info.max


class Bump(NamedTuple):
    shape: int
    scale: float  # u = reach * scale; for a flat bump, the reach at which it ends
    squared: bool  # whether the reach is the square of the distance


@cuda.jit
def sum_bumps(queries: Array, points: Array, weights: Array, bump: Bump, scores: Array) -> None:
    """Write `scores` (m,). The `weights` (n,) are positive."""
    tile = cuda.shared.array((FEATURES, POINTS), points.dtype, alignment=ALIGNMENT)
    squares = cuda.local.array(POINTS, points.dtype)
    i = cuda.grid(1)
    has_query = i < queries.shape[1]
    base, total = FARTHEST if bump.shape == DECAYING else 0.0, 0.0
    for first in range(0, points.shape[1], POINTS):
        nearest = reach_of(measure_tile(queries, i, points, first, tile, squares), bump)
        if nearest < base:
            total *= height(base, nearest, bump)
            base = nearest
        if has_query and height(nearest, base, bump) > 0.0:
            for p in range(min(POINTS, points.shape[1] - first)):
                total += weights[first + p] * height(reach_of(squares[p], bump), base, bump)
    if has_query:
        scores[i] = math.log(total) - base * bump.scale if total > 0.0 else -math.inf


@cuda.jit(device=True)
def reach_of(square: float, bump: Bump) -> float:
    return float(square) if bump.squared else math.sqrt(square)


@cuda.jit(device=True)
def height(reach: float, base: float, bump: Bump) -> float:
    """Return the bump's height. A decaying one's is relative to that at the reach `base`."""
    if bump.shape == DECAYING:
        return math.exp((base - reach) * bump.scale)
    if bump.shape == FLAT:
        return 1.0 if reach < bump.scale else 0.0
    u = min(reach * bump.scale, 1.0)
    if bump.shape == COSINE:  # cos(pi/2 sqrt(u)), in a form that is exactly zero at the edge
        return math.sin(math.pi / 2 * (1.0 - u) / (1.0 + math.sqrt(u)))
    return 1.0 - u
