"""Tiles of rows with a row to each lane: the layout in which both solvers of NMF work.

A tile is an array (columns, lanes). Whatever is done to one row is then done to all by one vector
operation, however few columns they have.
"""

from typing import Any

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES, aligned_zeros

REGISTERS = 4  # independent sums, to hide the latency of a multiply-add
ROWS_PER_TILE = 64  # a multiple of a tile's lanes on every CPU


def empty_tiles(count: int, n_columns: int, dtype: Any) -> np.ndarray:
    width = REGISTERS * REGISTER_BYTES // np.dtype(dtype).itemsize
    return aligned_zeros((count, n_columns, width), dtype)


@helper
def transpose(source: np.ndarray, target: np.ndarray, n_rows: int, n_columns: int) -> None:
    for i in range(n_rows):
        for j in range(n_columns):
            target[j, i] = source[i, j]


@helper
def column(tile: np.ndarray, j: int) -> simd.Vector:
    return simd.load(tile, (j, 0), simd.lanes(tile, REGISTERS))


@helper
def weighted_sum(tile: np.ndarray, weights: np.ndarray, total: simd.Vector) -> simd.Vector:
    """Add each row's dot product with `weights` onto its lane of `total`."""
    for j in range(len(weights)):
        total = simd.fma(column(tile, j), weights[j], total)
    return total
