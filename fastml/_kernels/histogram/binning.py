"""Replacing each value by the number of its bin.

Idea. A value's bin is the count of its feature's edges that lie below it. Comparing it with every
16th edge at once finds its *run* of 16 edges, and comparing it with those finds the bin.

Layout. `bins[j, r]` is a byte for feature j of row r. Feature j's `table` begins at `starts[j]`:
its edges, padded with at least one infinity to whole runs, and then, if there are several runs,
the last edge of each.

Cost. Two vector comparisons a value, and no branch.
"""

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd import Vector
from fastml._kernels.primitives.windows import window

MISSING = 255  # the bin of NaN, and of unknown categories
RUN = 16
TILE_ROWS = 128


@kernel
def assign_bins(
    X: np.ndarray,
    columns: np.ndarray,
    features: np.ndarray,
    table: np.ndarray,
    starts: np.ndarray,
    bins: np.ndarray,
    first_row: int,
) -> None:
    """Overwrite `bins[features, first_row : first_row + len(X)]` with those of `X[:, columns]`."""
    for top in range(0, len(X), TILE_ROWS):  # a tile's lines stay in cache from column to column
        n_rows = min(TILE_ROWS, len(X) - top)
        for k in range(len(features)):
            j, column = features[k], np.uint64(columns[k])
            own = window(table, starts[j], starts[j + 1] - starts[j])
            line, ends = (
                window(bins[j], first_row + top, n_rows),
                simd.load(own, len(own) - RUN, RUN),
            )
            for i in range(n_rows):
                value = X[np.uint64(top + i), column]
                below = _count_below(ends, value)
                if len(own) > RUN:
                    below = RUN * below + _count_below(simd.load(own, RUN * below, RUN), value)
                line[i] = below | MISSING * int(value != value)


@helper
def _count_below(edges: Vector, value: float) -> int:
    return simd.count_ones(simd.bits(edges < value))
