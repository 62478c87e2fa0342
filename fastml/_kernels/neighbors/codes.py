"""Rows as 16-bit integer codes, whose distances bound the true ones from below.

A row is centred, magnified, pulled into a ball of radius `CODE_RADIUS` and rounded. Pulling points
into a convex set never moves them apart. Rounding moves each by about sqrt(d / 12), which is
measured. With the *error* as the sum of these moves for two rows,

    distance between codes <= magnified distance + error,

and for rows that were inside the ball, which is nearly all, the two differ by at most the error
either way. Inside the ball no sum leaves int32, so distances between codes are exact.
"""

import math

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd import Vector

CODE_RADIUS = 16_000.0  # a query's code is doubled, and must still fit into int16
WIDTH = 16
ROUNDER = 1.5 * 2.0**52  # adding this leaves a float64 no bits for a fraction


@kernel
def encode(
    rows: np.ndarray, origin: np.ndarray, zoom: np.ndarray, codes: np.ndarray, norms: np.ndarray
) -> float:
    """Write the codes of `(rows - origin) * zoom`, int16 (n, >= d), and their squared lengths.

    Return the farthest that rounding moved a row.
    """
    n_features, worst = rows.shape[1], 0.0
    for i in range(len(rows)):
        squares = simd.zeros(zoom, WIDTH)
        for j in range(0, n_features, WIDTH):
            part = _in_cube(rows[i], origin, zoom, j)
            squares = simd.fma(part, part, squares)
        shrink = CODE_RADIUS / max(math.sqrt(simd.total(squares)), CODE_RADIUS)
        squares = moves = simd.zeros(zoom, WIDTH)
        for j in range(0, n_features, WIDTH):
            in_ball = _in_cube(rows[i], origin, zoom, j) * shrink
            part = (in_ball + ROUNDER) - ROUNDER
            moves = simd.fma(part - in_ball, part - in_ball, moves)
            squares = simd.fma(part, part, squares)
            code = simd.convert(simd.convert(part, np.int32), np.int16)
            simd.store_first(codes, (i, j), n_features - j, code)
        norms[i], worst = simd.total(squares), max(worst, simd.total(moves))
    return math.sqrt(worst)


@helper
def _in_cube(row: np.ndarray, origin: np.ndarray, zoom: np.ndarray, j: int) -> Vector:
    """Magnify the features from j on. Clipping keeps the squares of huge values finite."""
    count = len(row) - j
    values = simd.convert(simd.load_first(row, j, count, WIDTH), np.float64)
    gaps = values - simd.load_first(origin, j, count, WIDTH)
    magnified = gaps * simd.load_first(zoom, j, count, WIDTH)
    return simd.minimum(simd.maximum(magnified, -CODE_RADIUS), CODE_RADIUS)
