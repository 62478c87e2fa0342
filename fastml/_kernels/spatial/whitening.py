"""A tile of rows, less a mean, times an upper triangular factor.

Idea. The mean is subtracted first, so an offset in the data costs no digits. What lies below the
factor's diagonal is never read.

Layout. A `tile` (d, width) holds one row in each lane, as in `tiles`.
Cost: d^2 / (2 lanes) multiply-adds per row.
"""

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd import Vector
from fastml._kernels.primitives.simd.transposed_load import load_columns
from fastml._kernels.spatial.tiles import TILE_REGISTERS


@helper
def squared_lengths(tile: np.ndarray, mean: np.ndarray, factor: np.ndarray) -> Vector:
    """Return |(rows - mean) @ factor|^2: the squared Mahalanobis distances."""
    total = tile_zeros(tile)
    for column in range(len(tile) % 4):
        z = whiten_one(tile, mean, factor, column)
        total = simd.fma(z, z, total)
    for column in range(len(tile) % 4, len(tile), 4):
        z0, z1, z2, z3 = whiten_four(tile, mean, factor, column)
        total = simd.fma(z3, z3, simd.fma(z2, z2, simd.fma(z1, z1, simd.fma(z0, z0, total))))
    return total


@helper
def whiten_one(tile: np.ndarray, mean: np.ndarray, factor: np.ndarray, column: int) -> Vector:
    """Return one column of (rows - mean) @ factor."""
    z = tile_zeros(tile)
    for j in range(column + 1):
        z = simd.fma(tile_line(tile, j) - mean[j], factor[j, column], z)
    return z


@helper
def whiten_four(
    tile: np.ndarray, mean: np.ndarray, factor: np.ndarray, column: int
) -> tuple[Vector, Vector, Vector, Vector]:
    """Return four columns of (rows - mean) @ factor: each load and subtraction serves them all."""
    z0 = z1 = z2 = z3 = tile_zeros(tile)
    for j in range(column + 1):
        simd.prefetch(factor, (j, column + 16))  # the CPU cannot foresee a walk down columns
        gap, u = tile_line(tile, j) - mean[j], factor[j, column:]
        z0, z1 = simd.fma(gap, u[0], z0), simd.fma(gap, u[1], z1)
        z2, z3 = simd.fma(gap, u[2], z2), simd.fma(gap, u[3], z3)
    # The triangle's tip, where the columns end one by one.
    gap, u = tile_line(tile, column + 1) - mean[column + 1], factor[column + 1, column:]
    z1, z2, z3 = simd.fma(gap, u[1], z1), simd.fma(gap, u[2], z2), simd.fma(gap, u[3], z3)
    gap, u = tile_line(tile, column + 2) - mean[column + 2], factor[column + 2, column:]
    z2, z3 = simd.fma(gap, u[2], z2), simd.fma(gap, u[3], z3)
    gap, u = tile_line(tile, column + 3) - mean[column + 3], factor[column + 3, column:]
    return z0, z1, z2, simd.fma(gap, u[3], z3)


@helper
def fill_tile(rows: np.ndarray, tile: np.ndarray) -> None:
    """Transpose the first rows into the tile: whole squares in registers, the rest one by one."""
    lanes, width = simd.lanes(tile), simd.lanes(tile, TILE_REGISTERS)
    n_squared = len(tile) // lanes * lanes if len(rows) >= width else 0
    for first in range(0, n_squared, lanes):
        for lane in range(0, width, lanes):
            for j, feature in enumerate(load_columns(rows, lane, first)):
                simd.store(tile, (first + j, lane), feature)
    for j in range(n_squared, len(tile)):
        line, column = tile[j], rows[:, j]
        for lane in range(min(len(rows), width)):
            line[lane] = column[lane]


@helper
def tile_line(tile: np.ndarray, j: int) -> Vector:
    return simd.load(tile, (j, 0), simd.lanes(tile, TILE_REGISTERS))


@helper
def tile_zeros(tile: np.ndarray) -> Vector:
    return simd.zeros(tile, simd.lanes(tile, TILE_REGISTERS))
