"""Moving rows to where their metric is a plain one. Each row's result depends on it alone.

BLAS would round a row by its place in the batch, and a training row given as a query would then
not be at distance zero from itself.
"""

import math

import numpy as np

from fastml._kernels._jit import kernel


@kernel
def scale_to_unit_length(values: np.ndarray, starts: np.ndarray) -> None:
    """Overwrite each row `values[starts[i]:starts[i + 1]]`, dense or sparse. Zero rows stay."""
    for i in range(len(starts) - 1):
        row = values[starts[i] : starts[i + 1]]
        largest = 0.0
        for j in range(len(row)):
            largest = max(largest, abs(row[j]))
        if largest == 0.0:
            continue
        # Then no square overflows, and rows that are multiples of each other become equal.
        for j in range(len(row)):
            row[j] /= largest
        squares = 0.0
        for j in range(len(row)):
            squares += row[j] * row[j]
        shrink = 1.0 / math.sqrt(squares)
        for j in range(len(row)):
            row[j] *= shrink


@kernel
def project_rows(rows: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """Add `rows @ matrix`, of shapes (n, d) and (d, m), to `out`."""
    for i in range(len(rows)):
        for j in range(len(matrix)):
            value = rows[i, j]
            for column in range(matrix.shape[1]):
                out[i, column] += value * matrix[j, column]
