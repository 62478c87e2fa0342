"""Sending rows down a fitted tree.

One row's walk is a chain of dependent loads and unpredictable branches. So a group of rows takes
one step each in turn, without a branch, and the CPU overlaps their loads (Asadi, Lin and de Vries,
Runtime Optimizations for Tree-based Machine Learning Models, 2014). Rows that reach a leaf drop
out of the group, so a few deep rows cost the others nothing.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.tree.routes import NUMERIC, goes_left

GROUP = 64


class Branches(NamedTuple):
    """The arrays of a fitted tree that route rows. A leaf's children are -1."""

    children: np.ndarray  # (nodes, 2) of int32: left and right
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    routes: np.ndarray | None


@helper
def _child(tree: Branches, node: np.uint32, value: np.float32) -> np.uint32:
    goes_right = (value > tree.threshold[node]) | ((value != value) & (not tree.missing_left[node]))
    goes_right = _heed_route(tree.routes, node, value, goes_right)
    return np.uint32(tree.children[node, np.uint8(goes_right)])


@helper
def _heed_route(
    routes: np.ndarray | None, node: np.uint32, value: np.float32, goes_right: bool
) -> bool:
    if routes is None:
        return goes_right
    is_routed = routes[node, 0] != NUMERIC and value == value
    return not goes_left(routes[node], value) if is_routed else goes_right


@kernel
def find_leaves(tree: Branches, X: np.ndarray, walking: np.ndarray, leaves: np.ndarray) -> None:
    """Overwrite `leaves` with the leaf of each row of X. `walking` has room for GROUP rows."""
    leaves[:] = 0
    for first in range(0, len(X) if len(tree.feature) > 1 else 0, GROUP):
        n_walking = min(GROUP, len(X) - first)
        for i in range(n_walking):
            walking[i] = first + i
        while n_walking > 0:
            group, n_walking = walking[:n_walking], 0
            for row in group:
                node = np.uint32(leaves[row])
                leaves[row] = node = _child(tree, node, X[row, np.uint32(tree.feature[node])])
                walking[np.uint64(n_walking)] = row
                n_walking += tree.children[node, 0] >= 0


@kernel
def find_leaves_sparse(
    tree: Branches,
    csr: tuple[np.ndarray, np.ndarray, np.ndarray],
    dense: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """Like `find_leaves`, for the data, indices and indptr of X. `dense` is a row of zeros."""
    values, indices, indptr = csr
    for row in range(len(leaves)):
        for i in range(indptr[row], indptr[row + 1]):
            dense[indices[i]] = values[i]
        node = np.uint32(0)
        while tree.children[node, 0] >= 0:
            value = dense[np.uint32(tree.feature[node])]
            # Paths through sparse features are long and mostly turn one way: a branch is quicker.
            if value <= tree.threshold[node]:
                node = np.uint32(tree.children[node, 0])
            else:
                node = _child(tree, node, value)
        leaves[row] = node
        for i in range(indptr[row], indptr[row + 1]):
            dense[indices[i]] = 0


@kernel
def trace_ancestry(children: np.ndarray, parents: np.ndarray, depths: np.ndarray) -> None:
    """Overwrite each node's parent and depth. The root's are -1 and 0."""
    parents[0], depths[0] = -1, 0
    for node in range(len(children)):
        if children[node, 0] >= 0:
            for child in children[node]:
                parents[child], depths[child] = node, depths[node] + 1


@kernel
def fill_paths(parents: np.ndarray, leaves: np.ndarray, ends: np.ndarray, out: np.ndarray) -> None:
    """Write the nodes from the root to each leaf into `out`, up to that leaf's place in `ends`."""
    for row in range(len(leaves)):
        node, at = leaves[row], ends[row]
        while node >= 0:
            at -= 1
            out[at], node = node, parents[node]
