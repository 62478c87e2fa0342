"""How the rows are cut into blocks, and the buffers in which a thread works on one."""

import functools
import threading

import numpy as np

from fastml._kernels.mixture.scatter import scatter_scratch
from fastml._kernels.mixture.variances import variance_scratch
from fastml._kernels.primitives.machine import CACHE_LINE_BYTES, aligned_zeros
from fastml._kernels.spatial.tiles import empty_tiles

# Whole tiles for every dtype and CPU.
BLOCK_UNIT = 64
# A block's rows and table should stay in cache from the E step to the M step.
CACHED_VALUES = 2**18
MULTIPLY_ADDS_PER_BLOCK = 2**24
# With fewer rows, clearing and merging a block's sums would cost more than computing them.
FEWEST_ROWS = 512


def rows_per_block(kind: str, n_rows: int, n_components: int, n_features: int) -> int:
    """Return a size that cuts the rows evenly, and that depends on nothing but the problem."""
    n_triangles = {"full": n_components, "tied": 1}.get(kind, 0)
    work = n_triangles * n_features**2 // 2 + n_components * (2 * n_features + 32)
    most = min(CACHED_VALUES // (n_components + n_features), MULTIPLY_ADDS_PER_BLOCK // work)
    n_blocks = -(-n_rows // max(most, FEWEST_ROWS))
    n_blocks += n_blocks % 2 if n_blocks > 1 else 0  # cores come in pairs
    return round_up(-(-n_rows // n_blocks), BLOCK_UNIT)


def round_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


class Workspace(threading.local):
    """Buffers for one block. Each thread that touches this object gets its own."""

    def __init__(self, n_rows: int, n_components: int, n_features: int, dtype: np.dtype) -> None:
        self.n_rows, self.dtype = n_rows, dtype
        self.tile = empty_tiles(1, n_features, dtype)[0]
        # The spare cache line keeps a column of the table from crowding into one cache set.
        self.table = aligned_zeros(
            (n_components, n_rows + CACHE_LINE_BYTES // dtype.itemsize), dtype
        )
        self.densities = aligned_zeros((n_components, self.tile.shape[1]), dtype)
        self.scores = np.empty(n_rows, dtype)

    @functools.cached_property
    def for_variances(self) -> tuple[np.ndarray, ...]:
        return variance_scratch(len(self.table), self.dtype)

    @functools.cached_property
    def for_scatter(self) -> tuple[np.ndarray, ...]:
        return scatter_scratch(self.n_rows, len(self.tile), self.dtype)
