"""The shape of the tiled distance pass: a few queries against a tile of rows, all in registers.

Layout. `tiles[t, j, l]` is feature j of row `t * width + l`, so one vector load fetches one
feature of `width` rows, and each lane accumulates the distance to its own row: no sum across
lanes, and no work wasted on a feature count that is not a multiple of the width.

Cost. Each loaded vector serves `QUERY_GROUP` queries, which keeps the multiply-add units busy
instead of the load ports. A pair costs d / lanes multiply-adds by products, and as many
subtractions more by differences. (Goto and van de Geijn, Anatomy of High-Performance Matrix
Multiplication, 2008.) Each family writes the loop, fused with its own last step.
"""

from typing import Any

import numpy as np

from fastml._kernels._jit import kernel
from fastml._kernels.primitives.machine import N_REGISTERS, REGISTER_BYTES, aligned_zeros

QUERY_GROUP = 4
# The group's sums take half of all registers, which leaves room for their operands.
TILE_REGISTERS = N_REGISTERS // 2 // QUERY_GROUP


def empty_tiles(n_rows: int, n_features: int, dtype: Any) -> np.ndarray:
    """Allocate tiles for so many rows. The lanes beyond the last row stay zero."""
    width = TILE_REGISTERS * REGISTER_BYTES // np.dtype(dtype).itemsize
    return aligned_zeros((-(-n_rows // width), n_features, width), dtype)


@kernel
def fill_tiles(rows: np.ndarray, origin: np.ndarray, tiles: np.ndarray) -> None:
    """Write `rows - origin`, of shapes (n, d) and (d,), into `tiles`, in their dtype."""
    width = tiles.shape[2]
    for i in range(len(rows)):
        tile, lane = divmod(i, width)
        for j in range(rows.shape[1]):
            tiles[tile, j, lane] = rows[i, j] - origin[j]
