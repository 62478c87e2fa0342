"""A kd-tree without pointers, whose leaves are tiles.

Layout. The points are reordered so that every node owns a run of them. Node 1 is the root and
node i has the children 2i and 2i + 1. Each level halves the runs, down to leaves of `LEAF_SIZE`
points, so all leaves but the last are full and the nodes past the last point are empty.

Building. A node's points are split at the median of the feature in which they spread most. Each
point gets one integer key, its feature above its row number, and quickselect on those
does the rest. The split need not be exact, as the boxes are measured afterwards. It costs
O(n log n + n d). (Friedman, Bentley and Finkel, An Algorithm for Finding Best Matches in
Logarithmic Expected Time, 1977.)
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.quicksort import select_keys
from fastml._kernels.spatial.metrics import TILE_ROWS

LEAF_SIZE = TILE_ROWS
SPREAD_SAMPLE = 32
ALL_BUT_SIGN = 2**63 - 1


class KDTree(NamedTuple):
    """The leaf with the tile t is node `len(lower) // 2 + t`."""

    rows: np.ndarray  # (n,) the row number of each point, in tree order
    tiles: np.ndarray  # (n_leaves, d, LEAF_SIZE); the last point also fills the spare lanes
    lower: np.ndarray  # (n_nodes, d) the boxes' corners; an empty node has lower > upper
    upper: np.ndarray


@kernel
def split_nodes(
    points: np.ndarray, scales: np.ndarray, keys: np.ndarray, span: int, row_mask: int
) -> None:
    """Halve each run of `span` keys by its widest feature. `keys & row_mask` are the rows."""
    for start in range(0, len(keys) - span // 2, span):
        run = keys[start : start + span]
        feature, middle = _widest_feature(points, scales, run, row_mask)
        for i in range(len(run)):
            row = run[i] & row_mask
            # Relative to the middle, a large offset does not use up the bits that are kept.
            word = np.float64(points[np.uint64(row), feature] - middle).view(np.int64)
            ascending = word ^ ((word >> 63) & ALL_BUT_SIGN)
            run[i] = (ascending & ~row_mask) | row
        select_keys(run, span // 2)


@helper
def _widest_feature(
    points: np.ndarray, scales: np.ndarray, run: np.ndarray, row_mask: int
) -> tuple[np.uint64, np.float64]:
    """Return the feature whose mean absolute deviation in a sample is largest, and one value."""
    sample = run[:: max(1, len(run) // SPREAD_SAMPLE)]
    width, n_features = simd.lanes(points), points.shape[1]
    widest, most = 0, -1.0
    for first in range(0, n_features, width):
        count = min(width, n_features - first)
        mean = spread = simd.zeros(points)
        for key in sample:
            mean += simd.load_first(points, (key & row_mask, first), count)
        mean /= len(sample)
        for key in sample:
            spread += abs(simd.load_first(points, (key & row_mask, first), count) - mean)
        for lane in range(count):
            if spread[lane] * scales[first + lane] > most:
                widest, most = first + lane, spread[lane] * scales[first + lane]
    return np.uint64(widest), np.float64(points[run[0] & row_mask, widest])


@kernel
def fill_leaves(points: np.ndarray, tree: KDTree, first: int, stop: int) -> None:
    """Write the tiles from `first` to `stop`, and their boxes, from `tree.rows`."""
    for leaf in range(first, stop):
        tile, node = tree.tiles[leaf], len(tree.lower) // 2 + leaf
        for lane in range(LEAF_SIZE):
            row = tree.rows[min(leaf * LEAF_SIZE + lane, len(tree.rows) - 1)]
            for j in range(len(tile)):
                tile[j, lane] = points[np.uint64(row), j]
        for j in range(len(tile)):
            column = simd.load(tile, (j, 0), LEAF_SIZE)
            tree.lower[node, j], tree.upper[node, j] = simd.smallest(column), simd.largest(column)
