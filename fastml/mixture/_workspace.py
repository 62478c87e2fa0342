"""How the rows are cut into blocks, and the buffers in which a thread works on one."""

import functools
import threading

import numpy as np

from fastml._kernels.mixture.responsibilities import share_scratch
from fastml._kernels.mixture.scatter import scatter_scratch
from fastml._kernels.mixture.variances import variance_scratch
from fastml._kernels.primitives.machine import CACHE_LINE_BYTES, aligned_zeros
from fastml._kernels.primitives.padding import round_up
from fastml._kernels.spatial.tiles import empty_tiles

# Whole tiles and strips for every dtype and CPU.
BLOCK_UNIT = 64
# A block's rows and table should stay in cache from the E step to the M step.
CACHED_VALUES = 2**17
# Multiply-adds in a block: what hides the cost of a task, and what keeps Ctrl-C prompt.
USUAL_WORK, MOST_WORK = 2**24, 2**31


def rows_per_block(kind: str, n_rows: int, shape: tuple[int, ...], fewest: int = BLOCK_UNIT) -> int:
    """Return a size that cuts the rows evenly, for means of the given shape, whatever the CPU."""
    k, d = shape
    work = {"full": k, "tied": 1}.get(kind, 0) * d**2 // 2 + k * (2 * d + 32)
    usual = min(CACHED_VALUES // (k + d), USUAL_WORK // work)
    n_blocks = -(-n_rows // max(usual, min(fewest, MOST_WORK // work), BLOCK_UNIT))
    if n_blocks == 1:
        return round_up(n_rows, BLOCK_UNIT)
    n_blocks += n_blocks % 2  # cores come in pairs
    above = round_up(-(-n_rows // n_blocks), BLOCK_UNIT)
    sizes = above, max(above - BLOCK_UNIT, BLOCK_UNIT)
    return min(sizes, key=lambda size: _larger_share(n_rows, size))


def _larger_share(n_rows: int, block: int) -> int:
    """Count the rows that the busier of two threads gets."""
    n_pairs, n_left = divmod(n_rows, 2 * block)
    return n_pairs * block + min(n_left, block)


class Workspace(threading.local):
    """Buffers for one block. Each thread that touches this object gets its own."""

    def __init__(self, n_rows: int, shape: tuple[int, ...], dtype: np.dtype) -> None:
        n_components, n_features = shape
        self.n_rows, self.dtype = n_rows, dtype
        self.tile = empty_tiles(1, n_features, dtype)[0]
        # The spare cache line keeps a column of the table from crowding into one cache set.
        n_columns = n_rows + CACHE_LINE_BYTES // dtype.itemsize
        self.table = aligned_zeros((n_components, n_columns), dtype)
        self.densities = share_scratch(n_components, dtype)
        self.scores = np.empty(n_rows, dtype)

    @functools.cached_property
    def for_variances(self) -> tuple[np.ndarray, ...]:
        return variance_scratch(len(self.table), self.dtype)

    @functools.cached_property
    def for_scatter(self) -> tuple[np.ndarray, ...]:
        return scatter_scratch(self.n_rows, len(self.tile), self.dtype)
