"""Fetching the next rows a part at a time, so that memory works while the components do."""

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import CACHE_LINE_BYTES


@helper
def prefetch_part(rows: np.ndarray, first: int, n_rows: int, part: int, n_parts: int) -> None:
    """Request every `n_parts`th cache line of so many rows from `first` on."""
    line = CACHE_LINE_BYTES // rows.itemsize
    offset = part * line
    while offset < n_rows * rows.shape[1]:  # a `range` with this step would cost a division
        simd.prefetch(rows, (first, offset))
        offset += n_parts * line
