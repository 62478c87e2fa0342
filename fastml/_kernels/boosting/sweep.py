"""Routing rows through shallow trees, by putting every split's question to a tile of rows.

A walk costs each row a few dependent loads at every level. A sweep costs three vector operations
for each split, shared by a whole vector of rows, so it wins up to some dozens of splits.

A row is known by the leaf that it would reach if it only went left from now on. For the rows in a
node that is the node's leftmost leaf, its *home*. So a split, taken after those above it, moves
the rows at its home that exceed its threshold to the home of its right child.

X is finite float32, as `(values, row_step, column_step)`. A feature that the trees use has a
*slot*: a row of the tile, to which its values are copied when a split first asks for them.
"""

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES
from fastml._kernels.primitives.records import Record, record_type
from fastml._kernels.primitives.windows import window

TILE = REGISTER_BYTES  # rows, whose float32 values fill four registers

# A tree's nodes and its splits both start at `start`, each in their own array.
TREE = record_type(start="i8", n_nodes="i8", n_splits="i8", home="i4")
SPLIT = record_type(feature="u4", slot="u4", threshold="f4", home="i4", right_home="i4")
LEAF = record_type(amount="f8", output="u8")

Rows = tuple[np.ndarray, int, int]


@kernel
def list_splits(
    children: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    homes: np.ndarray,
    slot_of: np.ndarray,
    trees: np.ndarray,
    splits: np.ndarray,
) -> int:
    """Fill in `trees`, of which `n_nodes` is given, and `splits`. Return the number of slots.

    The first three arrays hold the nodes of all trees. `homes` is scratch for each of those, and
    `slot_of` has a zero for each feature. Slot 0 is kept for the rows' leaves.
    """
    start, n_slots = 0, 1
    for tree in trees:
        for node in range(start + tree.n_nodes - 1, start - 1, -1):
            homes[node] = (
                node - start if children[node, 0] < 0 else homes[start + children[node, 0]]
            )
        tree.start, tree.n_splits, tree.home = start, 0, homes[start]
        for node in range(start, start + tree.n_nodes):
            if children[node, 0] < 0:
                continue
            if slot_of[feature[node]] == 0:
                slot_of[feature[node]] = n_slots
                n_slots += 1
            split = splits[start + tree.n_splits]
            split.feature, split.slot = feature[node], slot_of[feature[node]]
            split.home, split.right_home = homes[node], homes[start + children[node, 1]]
            split.threshold = threshold[node]
            if split.threshold > threshold[node]:  # rounded down, it parts float32 values alike
                split.threshold = np.nextafter(split.threshold, np.float32(-np.inf))
            tree.n_splits += 1
        start += tree.n_nodes
    return n_slots


@kernel
def add_leaves(
    trees: np.ndarray,
    splits: np.ndarray,
    X: Rows,
    tile: np.ndarray,
    filled_to: np.ndarray,
    leaves: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add `weights[t]` times each row's leaf in tree t to `sums`, (rows, outputs), tree by tree.

    `tile` is scratch of (slots, TILE) float32, and `filled_to` has a zero for each slot.
    """
    reached = tile[0].view(np.uint32)
    for first in range(0, len(sums), TILE):
        some = sums[first : first + TILE]
        for t in range(len(weights)):
            _sweep(trees[t], splits, X, first, len(some), tile, filled_to)
            own, weight = window(leaves, trees[t].start, trees[t].n_nodes), weights[t]
            for row in range(len(some)):
                leaf = own[reached[row]]
                some[row, leaf.output] += weight * leaf.amount


@kernel
def list_leaves(
    trees: np.ndarray,
    splits: np.ndarray,
    X: Rows,
    tile: np.ndarray,
    filled_to: np.ndarray,
    numbers: np.ndarray,
) -> None:
    """Like `add_leaves`, but overwrite `numbers`, (rows, trees), with the number of each leaf."""
    reached = tile[0].view(np.uint32)
    for first in range(0, len(numbers), TILE):
        some = numbers[first : first + TILE]
        for t in range(len(trees)):
            _sweep(trees[t], splits, X, first, len(some), tile, filled_to)
            for row in range(len(some)):
                some[row, t] = reached[row]


@helper
def _sweep(
    tree: Record,
    splits: np.ndarray,
    X: Rows,
    first: int,
    n_rows: int,
    tile: np.ndarray,
    filled_to: np.ndarray,
) -> None:
    """Leave the leaves of `n_rows` rows from `first` on in slot 0, as integers."""
    values, row_step, column_step = X
    homes = simd.splat(tree.home, TILE)
    for split in window(splits, tree.start, tree.n_splits):
        if filled_to[split.slot] <= first:
            filled_to[split.slot] = first + n_rows
            place = first * row_step + np.int64(split.feature) * column_step
            for row in range(n_rows):
                tile[split.slot, row] = values[np.uint64(place + row * row_step)]
        exceeds = simd.load(tile, (split.slot, 0), TILE) > split.threshold
        homes = simd.where(exceeds & (homes == split.home), split.right_home, homes)
    simd.store(tile, (0, 0), simd.from_bits(homes))
