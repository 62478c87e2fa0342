"""Distances between the columns of a tall matrix, as feature agglomeration needs them.

Idea. A row of X has one value of every column side by side, so a vector compares one column with
several others, and X is never transposed. Four columns share each load.

Layout. A stretch of rows is first copied to `panel` as float64, where it stays in the cache. Each
sum runs over the rows in order, as between any two rows of X', so the distances have the same bits.
Cost: a subtraction, a multiplication and an addition for each row and register of pairs.
"""

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd import Vector

GROUP = 4  # columns
# What is summed for two columns.
SQUARED_GAPS, GAPS, PRODUCTS = range(3)


@compact_kernel
def sum_terms(
    values: np.ndarray,
    steps: tuple[int, int],
    shape: tuple[int, int],
    term: int,
    panel: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add the terms of the columns i and j of a matrix to `sums[i, j]`.

    The matrix has `shape`, and starts `values`, in which its rows and columns lie `steps` apart;
    one of those is 1. `panel` is zeros, and has the columns of `sums`, which are padded to whole
    registers. The rows of `sums` are whole groups. Some sums with j < i are left out.
    """
    (n_rows, n_columns), lanes = shape, simd.lanes(panel)
    for start in range(0, n_rows, len(panel)):
        rows = panel[: n_rows - start]
        _fill_panel(values[start * steps[0] :], steps, n_columns, rows)
        for j in range(0, n_columns, lanes):
            for i in range(0, min(len(sums), j + lanes, n_columns), GROUP):
                if term == SQUARED_GAPS:  # each branch compiles a loop without the test
                    _add_group(rows, i, j, SQUARED_GAPS, sums)
                elif term == GAPS:
                    _add_group(rows, i, j, GAPS, sums)
                else:
                    _add_group(rows, i, j, PRODUCTS, sums)


@helper
def _fill_panel(
    values: np.ndarray, steps: tuple[int, int], n_columns: int, panel: np.ndarray
) -> None:
    if steps[1] == 1:
        for r in range(len(panel)):
            for j in range(0, n_columns, simd.lanes(panel)):
                some = simd.load_first(values, r * steps[0] + j, n_columns - j, simd.lanes(panel))
                simd.store(panel, (r, j), simd.convert(some, np.float64))
    else:
        for j in range(n_columns):
            column = values[j * steps[1] :]
            simd.prefetch(column, 2 * len(panel))
            for r in range(len(panel)):
                panel[r, j] = column[r]


@helper
def _add_group(panel: np.ndarray, i: int, j: int, term: int, sums: np.ndarray) -> None:
    sum0, sum1 = simd.load(sums, (i, j)), simd.load(sums, (i + 1, j))
    sum2, sum3 = simd.load(sums, (i + 2, j)), simd.load(sums, (i + 3, j))
    for r in range(len(panel)):
        others, group = simd.load(panel, (r, j)), panel[r, i:]
        sum0, sum1 = sum0 + _term(others, group[0], term), sum1 + _term(others, group[1], term)
        sum2, sum3 = sum2 + _term(others, group[2], term), sum3 + _term(others, group[3], term)
    for k, total in enumerate((sum0, sum1, sum2, sum3)):
        simd.store(sums, (i + k, j), total)


@helper
def _term(others: Vector, value: float, term: int) -> Vector:
    if term == PRODUCTS:
        return others * value
    gaps = others - value
    return abs(gaps) if term == GAPS else gaps * gaps
