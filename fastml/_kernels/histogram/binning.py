"""Replacing each value by the number of its bin.

Idea. A value's bin is the count of its feature's edges that lie below it. A binary search of a
fixed number of steps finds that without a branch, so the CPU overlaps the searches of many rows.

Layout. `bins[j, r]` is a byte for feature j of row r.
Feature j's edges begin at `edges[starts[j]]`. Infinities pad them to a power of two, less one.

Cost. At most eight comparisons a value.
"""

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives.windows import window

MISSING = 255  # the bin of NaN, and of unknown categories
TILE_ROWS = 256
MOST_EDGES = 255


@kernel
def assign_bins(
    X: np.ndarray,
    features: np.ndarray,
    edges: np.ndarray,
    starts: np.ndarray,
    bins: np.ndarray,
    first_row: int,
) -> None:
    """Overwrite `bins[features, first_row : first_row + len(X)]`. X is (rows, all features)."""
    for top in range(0, len(X), TILE_ROWS):  # a tile's lines stay in cache from column to column
        n_rows = min(TILE_ROWS, len(X) - top)
        for j in features:
            own = window(edges, starts[j], starts[j + 1] - starts[j])
            line = window(bins[j], first_row + top, n_rows)
            if len(own) == MOST_EDGES:  # as a constant, it lets the search unroll
                for i in range(n_rows):
                    line[i] = _bin_of(X[np.uint64(top + i), np.uint64(j)], own, MOST_EDGES)
            else:
                for i in range(n_rows):
                    line[i] = _bin_of(X[np.uint64(top + i), np.uint64(j)], own, len(own))


@helper
def _bin_of(value: float, edges: np.ndarray, n_edges: int) -> int:
    below, step = 0, (n_edges + 1) >> 1
    while step:
        below += step * int(edges[np.uint64(below + step - 1)] < value)
        step >>= 1
    return below | MISSING * int(value != value)
