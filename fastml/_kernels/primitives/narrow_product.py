"""The product of a large matrix A and a narrow matrix B.

Idea. BLAS first copies A into panels, which costs more than the arithmetic when B has few columns.
Here A is read where it lies. Six rows of the product, a few registers wide, stay in registers while
each element of A is broadcast against a row of B. (Goto and van de Geijn, Anatomy of
High-Performance Matrix Multiplication, 2008, without the packing.)

Layout. A has any strides: its element (i, p) is `values[i * row_step + p * column_step]`. The rows
of B are padded to whole registers. Cost: k / lanes multiply-adds per element of A.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import N_REGISTERS, REGISTER_BYTES, aligned_zeros
from fastml._kernels.primitives.padding import round_up

TILE_ROWS = 6
TILE_REGISTERS = N_REGISTERS // 8
# So many columns of A are summed at once: long runs of a row, or few enough rows of A' to cache.
DEPTH_ALONG_ROWS, DEPTH_ACROSS_ROWS = 1024, 128


def padded_width(width: int, itemsize: int) -> int:
    return round_up(width, REGISTER_BYTES // itemsize)


def padded(B: np.ndarray) -> np.ndarray:
    """Return B with rows of whole, aligned registers."""
    width = padded_width(B.shape[1], B.itemsize)
    if width == B.shape[1] and B.flags.c_contiguous and B.ctypes.data % REGISTER_BYTES == 0:
        return B
    copy = aligned_zeros((len(B), width), B.dtype)
    copy[:, : B.shape[1]] = B
    return copy


def narrow_product(A: np.ndarray, B: np.ndarray, product: np.ndarray, lower: bool = False) -> None:
    """Write A (n, d) times the `padded` B (d, k) into `product` (n, k), or its `lower` triangle.

    Rows of A beyond those of `product` are ignored.
    """
    if min(A.strides) < 0 or not A.flags.aligned:
        A = A.copy()
    row_step, column_step = A.strides[0] // A.itemsize, A.strides[1] // A.itemsize
    if A.flags.forc:
        values = A.ravel("K")
    else:
        span = (A.shape[0] - 1) * row_step + (A.shape[1] - 1) * column_step + 1
        values = as_strided(A, (span,), (A.itemsize,))
    depth = DEPTH_ALONG_ROWS if column_step == 1 else DEPTH_ACROSS_ROWS
    _multiply_tiles(values, row_step, column_step, B, product, depth, lower)


@compact_kernel
def _multiply_tiles(
    values: np.ndarray,
    row_step: int,
    column_step: int,
    B: np.ndarray,
    product: np.ndarray,
    depth: int,
    lower: bool,
) -> None:
    for p in range(0, len(B), depth):
        panel = B[p : p + depth]
        for i in range(0, len(product), TILE_ROWS):
            A = values[i * row_step + p * column_step :], row_step, column_step
            rows, j = product[i : i + TILE_ROWS], 0
            end = i + len(rows) if lower else product.shape[1]
            while j < end:
                if end - j > simd.lanes(B, TILE_REGISTERS) - simd.lanes(B):
                    j += _sum_tile(A, panel, rows, j, p > 0, simd.lanes(B, TILE_REGISTERS))
                elif end - j > simd.lanes(B):
                    j += _sum_tile(A, panel, rows, j, p > 0, simd.lanes(B, 2))
                else:
                    j += _sum_tile(A, panel, rows, j, p > 0, simd.lanes(B, 1))


@helper
def _sum_tile(
    A: tuple[np.ndarray, int, int], B: np.ndarray, rows: np.ndarray, j: int, adds: bool, width: int
) -> int:
    """Compute `width` columns of up to six `rows`, from column j on. Return that count."""
    values, row_step, column_step = A
    last = len(rows) - 1  # stands in for the rows that a short tile lacks
    a1, a2 = values[min(1, last) * row_step :], values[min(2, last) * row_step :]
    a3, a4 = values[min(3, last) * row_step :], values[min(4, last) * row_step :]
    a5 = values[last * row_step :]
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = simd.zeros(B, width)
    for p in range(len(B)):
        b, at = simd.load(B, (p, j), width), np.uint64(p * column_step)
        sum0, sum1 = simd.fma(b, values[at], sum0), simd.fma(b, a1[at], sum1)
        sum2, sum3 = simd.fma(b, a2[at], sum2), simd.fma(b, a3[at], sum3)
        sum4, sum5 = simd.fma(b, a4[at], sum4), simd.fma(b, a5[at], sum5)
        simd.prefetch(values, p * column_step + 4 * TILE_ROWS * row_step)
    sums, count = (sum0, sum1, sum2, sum3, sum4, sum5), rows.shape[1] - j
    for i in range(len(rows)):
        total = sums[i] + simd.load_first(rows, (i, j), count, width) if adds else sums[i]
        simd.store_first(rows, (i, j), count, total)
    return width
