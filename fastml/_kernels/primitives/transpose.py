"""Copying rows out of a matrix that is stored by columns, as a data frame is."""

import numpy as np

from fastml._kernels._jit import compact_kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd.transposed_load import load_columns

STRIP = 64  # rows that are filled together: few enough to stay in the first cache


@compact_kernel
def copy_rows(columns: np.ndarray, first: int, rows: np.ndarray) -> None:
    """Fill `rows` (m, d) from `columns` (d, n), starting at their element `first`."""
    lanes = simd.lanes(rows)
    whole_rows, whole_columns = len(rows) // lanes * lanes, len(columns) // lanes * lanes
    for top in range(0, len(rows), STRIP):
        for j in range(0, whole_columns, lanes):
            for i in range(top, min(top + STRIP, whole_rows), lanes):
                for step, row in enumerate(load_columns(columns, j, first + i)):
                    simd.prefetch(columns, (j + step, first + i + STRIP))
                    simd.store(rows, (i + step, j), row)
        for i in range(top, min(top + STRIP, len(rows))):
            for j in range(whole_columns if i < whole_rows else 0, len(columns)):
                rows[i, j] = columns[j, first + i]
