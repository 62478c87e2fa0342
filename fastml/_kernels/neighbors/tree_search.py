"""Searching the kd-tree three levels at a step: eight boxes in one vector, a leaf in a few.

Layout. The great-grandchildren of node g are the nodes 8g to 8g + 7, so the boxes of group g form
a small tile. Group 0 holds the nodes of the top level from which such steps end at the leaves.

The nearest waiting box of the current group is opened first, and a group is left once that box is
beyond the query's limit. A box exactly at the limit matters only if it holds an earlier row, which
keeps duplicates and grids from making the search quadratic.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.neighbors.found import Found, admits, offer_tile
from fastml._kernels.primitives import simd
from fastml._kernels.spatial.kd_tree import LEAF_SIZE
from fastml._kernels.spatial.metrics import BOX_GROUP, Metric, box_distances, tile_distances

MOST_STEPS_DOWN = 22
# In tens of cycles. Queries unlike the rows can cost far more than planned, delaying Ctrl-C.
MOST_WORK = 2**24
LARGEST_FLOAT = float(np.finfo(np.float64).max)


class WideTree(NamedTuple):
    rows: np.ndarray  # as in KDTree
    tiles: np.ndarray
    lower: np.ndarray  # (n_nodes / 8, d, 8)
    upper: np.ndarray
    lowest_rows: np.ndarray  # (n_nodes,) NO_ROW for a node that is never to be opened


@kernel
def search_tree(
    tree: WideTree,
    metric: Metric,
    queries: np.ndarray,
    first: int,
    found: Found,
    waiting: np.ndarray,
) -> tuple[int, int]:
    """Offer the queries from `first` on all rows that can matter, until `MOST_WORK` is done.

    Return the next query and the number of nodes opened. `waiting` is scratch,
    (MOST_STEPS_DOWN, 8): the distances to each level's unopened boxes.
    """
    first_leaf, n_opened = len(tree.lowest_rows) // 2, 0
    for q in range(first, len(queries)):
        if n_opened * (queries.shape[1] + 8) > MOST_WORK:
            return q, n_opened
        query, node, level = queries[q], 0, -1
        while node >= 0:
            n_opened += 1
            if node < first_leaf:
                level += 1
                bounds = box_distances(tree.lower[node], tree.upper[node], query, metric)
                simd.store(waiting, (level, 0), simd.minimum(bounds, LARGEST_FLOAT))
                group = node
            else:
                leaf = node - first_leaf
                distances = tile_distances(tree.tiles[leaf], query, metric)
                offer_tile(found, q, distances, tree.rows[leaf * LEAF_SIZE :])
                group = node // BOX_GROUP
            node, level = _next_node(tree, found, q, waiting, group, level)
    return len(queries), n_opened


@helper
def _next_node(
    tree: WideTree, found: Found, q: int, waiting: np.ndarray, group: int, level: int
) -> tuple[int, int]:
    """Take the nearest box that matters off `waiting`; return its node, or -1, and its level."""
    limit = min(found.limits[q], LARGEST_FLOAT)
    while level >= 0:
        bounds = simd.load(waiting, (level, 0), BOX_GROUP)
        if not simd.bits(bounds <= limit):
            group, level = group // BOX_GROUP, level - 1
            continue
        nearest = simd.smallest(bounds)
        lane = simd.lowest_one(simd.bits(bounds == nearest))
        is_taken = simd.arange(tree.rows, BOX_GROUP) == lane
        simd.store(waiting, (level, 0), simd.where(is_taken, np.inf, bounds))
        node = group * BOX_GROUP + lane
        lowest_row = tree.lowest_rows[node]
        if lowest_row < len(tree.rows) and admits(found, q, nearest, lowest_row):
            return node, level
    return -1, level
