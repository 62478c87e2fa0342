"""Ward's chain in linear memory: each step searches the kd-tree of centroids.

A search climbs from the cluster's own leaf, so near boxes come first and lower the limit. It also
lists the partners that tie with the best, and `retrace` then chooses among them as SciPy would.

Cost. 3n searches, from O(log n) each with few features to O(n d) with many.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.linkage.centroids import NO_NAME, Centroids, box_costs, leaf_costs, merge_slots
from fastml._kernels.linkage.chain import (
    LENGTH,
    N_MERGED,
    Chain,
    extend,
    merge_last_two,
    tip,
)
from fastml._kernels.linkage.partners import (
    MOST_TIES,
    ROOM_FOR_TIES,
    Found,
    break_tie,
    nothing_below,
    offer,
)
from fastml._kernels.linkage.retrace import TIE_MARGIN, History, note_merge
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd.segregate import segregate
from fastml._kernels.spatial.kd_tree import LEAF_SIZE
from fastml._kernels.spatial.metrics import BOX_GROUP

STACK_SIZE = 128
MOST_WORK = 2**23  # nodes times features, between two chances for Ctrl-C


class Search(NamedTuple):
    centroid: np.ndarray  # (d,)
    nodes: np.ndarray  # (STACK_SIZE,) those that wait to be opened
    bounds: np.ndarray  # (STACK_SIZE,)
    tied: np.ndarray  # (ROOM_FOR_TIES,) names


def new_search(n_features: int) -> Search:
    """Allocate the space that a search works in."""
    nodes, tied = np.empty(STACK_SIZE, np.int64), np.empty(ROOM_FOR_TIES, np.int64)
    return Search(np.empty(n_features), nodes, np.empty(STACK_SIZE), tied)


@compact_kernel
def merge_centroids(
    chain: Chain, tree: Centroids, history: History, search: Search, n_merges: int
) -> bool:
    """Go on to `n_merges` in all, or for `MOST_WORK`. Return False if all costs of one overflow."""
    work = 0
    while chain.counts[N_MERGED] < n_merges and work < MOST_WORK:
        name, step = tip(chain)
        leaf, lane = divmod(tree.slots[name], LEAF_SIZE)
        for j in range(len(search.centroid)):
            search.centroid[j] = tree.tiles[leaf, j, lane]
        tree.tiles[leaf, 0, lane] = np.inf  # so that it does not find itself
        found, n_opened = _cheapest(tree, search, leaf, chain.sizes[name], step)
        tree.tiles[leaf, 0, lane] = search.centroid[0]
        nearest, n_pairs = break_tie(chain, history, found, search.tied)
        work += (n_opened + n_pairs // 8) * (len(search.centroid) + 4)
        if extend(chain, nearest, found.cost):
            continue
        if chain.counts[LENGTH] == 1:
            return False
        gone, kept = merge_last_two(chain)
        merge_slots(tree, gone, kept)
        note_merge(history, chain.counts[N_MERGED] - 1, gone, kept)
    return True


@helper
def _cheapest(
    tree: Centroids, search: Search, leaf: int, size: float, limit: float
) -> tuple[Found, int]:
    """Return the best partner below the limit, and the number of nodes opened."""
    (centroid, nodes, bounds, tied), first_leaf = search, len(tree.first_names) // 2
    found, ancestor, n_opened = nothing_below(limit), first_leaf + leaf, 0
    nodes[0], bounds[0], n_waiting = ancestor, 0.0, 1
    while n_waiting or ancestor:
        if n_waiting:
            n_waiting -= 1
            node, bound, done = nodes[np.uint64(n_waiting)], bounds[np.uint64(n_waiting)], -1
            if bound >= found.cost and not _may_matter(found, bound, tree.first_names[node]):
                continue
        else:
            node, done = ancestor // BOX_GROUP, ancestor
            ancestor = node
        n_opened += 1
        if node >= first_leaf:
            costs = leaf_costs(tree, node - first_leaf, centroid, size)
            if simd.bits(costs <= found.cost * TIE_MARGIN):
                found = offer(found, tied, costs, tree.names[(node - first_leaf) * LEAF_SIZE :])
            continue
        lowest = box_costs(tree, node, centroid, size)
        children = simd.arange(nodes, BOX_GROUP) + node * BOX_GROUP
        is_used = simd.load(tree.first_names, node * BOX_GROUP, BOX_GROUP) < NO_NAME
        chosen = simd.bits((lowest <= found.cost * TIE_MARGIN) & (children != done) & is_used)
        simd.store(nodes, n_waiting, segregate(children, chosen))
        simd.store(bounds, n_waiting, segregate(lowest, chosen))
        n_waiting += simd.count_ones(chosen)
    return found, n_opened


@helper
def _may_matter(found: Found, bound: float, first_name: int) -> bool | np.bool:
    """Judge a box that holds nothing cheaper. Duplicates must not open each other's boxes."""
    if found.n_tied < MOST_TIES:
        return bound <= found.cost * TIE_MARGIN
    return bound == found.cost and first_name < found.name
