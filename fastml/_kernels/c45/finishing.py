"""Two passes over the linked nodes: collapsing idle subtrees, and listing those that remain."""

import numpy as np

from fastml._kernels._jit import kernel
from fastml._kernels.c45.state import EPSILON, NONE, misclassified
from fastml._kernels.primitives.quicksort import sort_pairs


@kernel
def collapse(records: np.ndarray, counts: np.ndarray) -> None:
    """Make a leaf of each subtree that errs as often in training. Children follow their parents."""
    for node in range(len(records) - 1, -1, -1):
        record, as_leaf = records[node], misclassified(counts[node])
        as_tree, child = 0.0, record["child"]
        while child != NONE:
            as_tree, child = as_tree + records[child]["errors"], records[child]["sibling"]
        if record["column"] == NONE or as_tree >= as_leaf - EPSILON:
            record["column"], record["child"], as_tree = NONE, NONE, as_leaf
        record["errors"] = as_tree


@kernel
def list_breadth_first(
    records: np.ndarray,
    order: np.ndarray,
    branches: np.ndarray,
    n_children: np.ndarray,
    stack: np.ndarray,
) -> int:
    """List the nodes that the root reaches, siblings by branch, and return their number.

    Each gets its record's number in `order`, its branch and its number of children.
    """
    order[0], branches[0], n_listed, place = 0, 0, 1, 0
    while place < n_listed:
        first, child = n_listed, records[order[place]]["child"]
        while child != NONE:
            order[n_listed], branches[n_listed] = child, records[child]["branch"]
            n_listed, child = n_listed + 1, records[child]["sibling"]
        sort_pairs(branches[first:n_listed], order[first:n_listed], stack)
        n_children[place] = n_listed - first
        place += 1
    return n_listed
