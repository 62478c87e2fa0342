"""A forest packed for walking: 16 bytes a node, with siblings side by side.

All trees share one array of 32-bit words. Two siblings take eight of them, interleaved:

    column column  limit limit  left left  column_with_nan column_with_nan

A node is known by the place of its first word, so a right child is its left sibling plus one, and
a step is `left + (keys[column] > limit)`, with no branch. A tile that holds NaN has each key twice,
once with NaN as the greatest and once as the least, and `column_with_nan` picks the one that sends
it the split's way.

A leaf reads column 0, whose key exceeds no limit, and is its own left child: further steps leave a
row where it is. That frees its limit to hold the leaf's number, above a few bits for its *vote*:
k + 1 if its values are one in place k and zero elsewhere, and 0 if they must be looked up.
Node 0 is a leaf of no tree, on which idle lanes wait.

A split of categories adds twice its route's kind to its left. Its limit is the seed of its hash,
or the place of its bits in `subsets`. Both lie between the two keys of NaN, so a missing value
takes the numeric way.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.forest.keys import key_of
from fastml._kernels.tree.routes import ROUTE_WORDS

COLUMN, LIMIT, LEFT, COLUMN_WITH_NAN = np.arange(0, 8, 2, dtype=np.uint64)
WORDS_PER_PAIR = 8
KIND_BITS = 0b110
WORDS_PER_SUBSET = ROUTE_WORDS - 1
# The columns of `Forest.trees`. STRIDE is the depth at which a typical row meets its leaf. A tree's
# values, (nodes, width), stay where they are: N_VALUES of them, from ADDRESS on.
ROOT, STRIDE, FIRST_OUTPUT, ADDRESS, N_VALUES = TREE_FIELDS = range(5)


class Forest(NamedTuple):
    """What the kernels read of a packed forest."""

    words: np.ndarray
    trees: np.ndarray  # (trees, fields) of int64
    n_keys: int  # in a row of a tile without NaN
    width: int
    vote_bits: int  # 0 if no leaf is to vote
    subsets: np.ndarray | None  # None if all splits are numeric


class Source(NamedTuple):
    """A tree as it was grown: a child comes after its parent, and a leaf's children are -1."""

    children: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    n_rows: np.ndarray


@kernel
def flag_features(children: np.ndarray, feature: np.ndarray, is_used: np.ndarray) -> None:
    """Set `is_used` for the features that a tree splits on."""
    for node in range(len(feature)):
        if children[node, 0] >= 0:
            is_used[feature[node]] = True


@kernel
def pack_tree(
    tree: Source,
    values: np.ndarray,
    column_of: np.ndarray,
    forest: Forest,
    t: int,
    scratch: np.ndarray,
) -> bool:
    """Write tree t from its ROOT on, and set its STRIDE. Tell whether its leaves hold shares.

    Shares are values from 0 to 1. The root has a pair to itself. `scratch` is (2, nodes) of zeros;
    its first row gets the place of each node.
    """
    places, depths, words = scratch[0], scratch[1], forest.words
    places[0] = root = forest.trees[t, ROOT]
    vacant, total_depth, holds_shares = root + WORDS_PER_PAIR, 0.0, True
    for number in range(len(places)):
        node = np.uint64(places[number])
        if node == 0:
            continue  # a user has cut this branch off
        left, right = tree.children[number, 0], tree.children[number, 1]
        if left < 0:
            vote, are_shares = _read_leaf(values[number])
            words[node + LEFT] = node
            words[node + LIMIT] = number << forest.vote_bits | (vote if forest.vote_bits else 0)
            holds_shares &= are_shares
            total_depth += float(depths[number]) * tree.n_rows[number]
            continue
        words[node + COLUMN] = column = column_of[tree.feature[number]]
        words[node + COLUMN_WITH_NAN] = column + forest.n_keys * int(tree.missing_left[number])
        words[node + LIMIT] = _greatest_key_up_to(tree.threshold[number])
        words[node + LEFT] = vacant
        places[left], places[right] = vacant, vacant + 1
        depths[left] = depths[right] = depths[number] + 1
        vacant += WORDS_PER_PAIR
    mean_depth = total_depth / max(tree.n_rows[0], 1)
    forest.trees[t, STRIDE] = np.ceil(min(max(mean_depth, 0.0), len(places)))
    return holds_shares


@helper
def _read_leaf(values: np.ndarray) -> tuple[int, bool]:
    """Return a leaf's vote, and whether its values are shares."""
    n_zeros = n_ones = n_shares = vote = 0
    for k in range(len(values)):
        n_zeros += int(values[k] == 0)
        n_ones += int(values[k] == 1)
        n_shares += int(values[k] >= 0) & int(values[k] <= 1)
        vote += (k + 1) * int(values[k] == 1)
    return vote if n_ones == len(values) - n_zeros == 1 else 0, n_shares == len(values)


@helper
def _greatest_key_up_to(threshold: np.float64) -> int:
    nearest = np.float32(threshold)
    return int(key_of(np.float32(nearest).view(np.int32))) - int(nearest > threshold)
