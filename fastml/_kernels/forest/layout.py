"""A forest packed for walking: 12 bytes a node, with siblings side by side.

All trees share one array of 32-bit words. Two siblings take six of them, interleaved:

    column column  limit limit  left left

A node is known by the place of its first word, so a right child is its left sibling plus one, and
a step is `left + (keys[column] > limit)`, with no branch. A leaf reads column 0, whose key exceeds
no limit, and is its own left child: further steps leave a row where it is. That frees its limit
to say what the leaf adds to a sum. Node 0 is a leaf of no tree, on which idle lanes wait.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.forest.keys import key_of

COLUMN, LIMIT, LEFT = np.uint64(0), np.uint64(2), np.uint64(4)
WORDS_PER_PAIR = 6
# The columns of `Forest.trees`. STRIDE is the depth at which a typical row meets its leaf.
ROOT, STRIDE, FIRST_OUTPUT = range(3)
# A leaf's limit is a row of `Forest.values`, or VOTE + k for "one in place k, zero elsewhere".
VOTE = 2**31


class Forest(NamedTuple):
    """What the kernels read of a packed forest."""

    words: np.ndarray
    notes: np.ndarray  # for each node: 1 if a split sends NaN right; a leaf's number in its tree
    trees: np.ndarray  # (trees, 3) of int64
    values: np.ndarray  # (leaves that are no plain vote, width)


class Source(NamedTuple):
    """A tree as it was grown: a child comes after its parent, and a leaf's children are -1."""

    children: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    n_rows: np.ndarray


@helper
def note_of(node: np.uint64) -> np.uint64:
    """Return the place of a node in `Forest.notes`."""
    two = np.uint64(2)
    return node // np.uint64(WORDS_PER_PAIR) * two + node % two


@kernel
def survey(
    tree: Source, values: np.ndarray, is_used: np.ndarray, payloads: np.ndarray, kept: np.ndarray
) -> int:
    """Flag the features that a tree uses, and find the leaves whose `values` need keeping.

    List those in `kept` and return their count. A leaf's payload is its place there, or a vote.
    """
    n_kept = 0
    for node in range(len(values)):
        if tree.children[node, 0] >= 0:
            is_used[tree.feature[node]] = True
            continue
        n_nonzero = n_ones = place = 0
        for k in range(values.shape[1]):
            n_nonzero += int(values[node, k] != 0)
            n_ones += int(values[node, k] == 1)
            place += k * int(values[node, k] == 1)
        if n_nonzero == n_ones == 1 and values.shape[1] > 1:
            payloads[node] = VOTE + place
        else:
            payloads[node], kept[n_kept] = n_kept, node
            n_kept += 1
    return n_kept


@kernel
def pack_tree(
    tree: Source,
    payloads: np.ndarray,
    first_value: int,
    column_of: np.ndarray,
    root: int,
    forest: Forest,
    scratch: np.ndarray,
) -> float:
    """Write a tree from the word `root` on, and return the mean depth of its training rows.

    The root has a pair to itself. `scratch` is (2, nodes) of zeros.
    """
    places, depths, words = scratch[0], scratch[1], forest.words
    places[0], vacant, total_depth = root, root + WORDS_PER_PAIR, 0.0
    for number in range(len(places)):
        node = np.uint64(places[number])
        if node == 0:
            continue  # a user has cut this branch off
        left, right = tree.children[number, 0], tree.children[number, 1]
        if left < 0:
            payload = np.int64(payloads[number])
            words[node + COLUMN], words[node + LEFT] = 0, node
            words[node + LIMIT] = payload if payload >= VOTE else payload + first_value
            forest.notes[note_of(node)] = number
            total_depth += float(depths[number]) * tree.n_rows[number]
            continue
        words[node + COLUMN], words[node + LEFT] = column_of[tree.feature[number]], vacant
        words[node + LIMIT] = _greatest_key_up_to(tree.threshold[number])
        forest.notes[note_of(node)] = not tree.missing_left[number]
        places[left], places[right] = vacant, vacant + 1
        depths[left] = depths[right] = depths[number] + 1
        vacant += WORDS_PER_PAIR
    return total_depth / max(tree.n_rows[0], 1)


@helper
def _greatest_key_up_to(threshold: np.float64) -> int:
    nearest = np.float32(threshold)
    return int(key_of(np.float32(nearest).view(np.int32))) - int(nearest > threshold)
