"""The matrix products of a narrow layer, on operands that stay where they are.

Idea. BLAS would need the batch gathered from X, and would then copy it again into panels. Here two
tables say where the left matrix lies: element (i, p) is `values[rows[i] + columns[p]]`. Shuffled
rows are one choice of tables, and swapping the tables transposes the matrix. Six rows of the
product stay in registers, as in `primitives/narrow_product.py`.

Cost: one multiply-add for each vector of the product and each column of the left matrix.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.narrow_product import TILE_REGISTERS, TILE_ROWS

MOST_DEPTH = 128  # so many rows of the right matrix stay in the cache, for all rows of the left


class Scattered(NamedTuple):
    values: np.ndarray
    rows: np.ndarray  # uint64
    columns: np.ndarray  # uint64


class Strided(NamedTuple):
    """Row i starts at `values[i * step]`. A right matrix is read up to a register beyond a row."""

    values: np.ndarray
    step: int


@subroutine
def multiply(left: Scattered, right: Strided, width: int, product: Strided) -> None:
    """Write the first `width` columns of the product."""
    lanes, n_panels = simd.lanes(left.values), (len(left.columns) - 1) // MOST_DEPTH + 1
    depth = (len(left.columns) - 1) // n_panels + 1
    for p in range(0, len(left.columns), depth):
        panel = Strided(right.values[p * right.step :], right.step)
        for i in range(0, len(left.rows), TILE_ROWS):
            tile = Scattered(left.values, left.rows[i:], left.columns[p : p + depth])
            out, j = Strided(product.values[i * product.step :], product.step), 0
            while j < width:
                if width - j > (TILE_REGISTERS - 1) * lanes:
                    j += _sum_tile(
                        tile, panel, out, j, width, p > 0, simd.lanes(left.values, TILE_REGISTERS)
                    )
                elif width - j > lanes:
                    j += _sum_tile(tile, panel, out, j, width, p > 0, simd.lanes(left.values, 2))
                else:
                    j += _sum_tile(tile, panel, out, j, width, p > 0, simd.lanes(left.values))


@helper
def _sum_tile(
    left: Scattered, right: Strided, out: Strided, j: int, end: int, adds: bool, width: int
) -> int:
    """Compute `width` columns of up to six rows, from column j on. Return that count."""
    values, rows, columns = left
    last = min(len(rows), TILE_ROWS) - 1  # stands in for the rows that a short tile lacks
    a0, a1, a2 = values[rows[0] :], values[rows[min(1, last)] :], values[rows[min(2, last)] :]
    a3, a4, a5 = values[rows[min(3, last)] :], values[rows[min(4, last)] :], values[rows[last] :]
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = simd.zeros(values, width)
    for p in range(len(columns)):
        b, at = simd.load(right.values, p * right.step + j, width), columns[p]
        sum0, sum1 = simd.fma(b, a0[at], sum0), simd.fma(b, a1[at], sum1)
        sum2, sum3 = simd.fma(b, a2[at], sum2), simd.fma(b, a3[at], sum3)
        sum4, sum5 = simd.fma(b, a4[at], sum4), simd.fma(b, a5[at], sum5)
    sums, count = (sum0, sum1, sum2, sum3, sum4, sum5), end - j
    for i in range(last + 1):
        place = i * out.step + j
        total = sums[i] + simd.load_first(out.values, place, count, width) if adds else sums[i]
        simd.store_first(out.values, place, count, total)
    return width
