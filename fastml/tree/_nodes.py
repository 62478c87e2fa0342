"""A fitted tree as plain arrays, and what can be read from them."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastml._kernels.tree import walk
from fastml._support.memory import require_memory
from fastml._support.threads import run_blocks

STEPS_PER_TASK = 500_000


class Nodes(NamedTuple):
    """Node 0 is the root, and a child comes after its parent. Saved models hold these fields."""

    children: np.ndarray  # (nodes, 2) of int32; -1 in a leaf, whose next three fields mean nothing
    feature: np.ndarray  # int32
    threshold: np.ndarray  # a row goes left if its value, as a float32, is at most this
    missing_left: np.ndarray
    impurity: np.ndarray
    n_rows: np.ndarray  # int32
    weight: np.ndarray
    value: np.ndarray  # (nodes, outputs, classes) of class shares; regression has one "class"
    depth: int
    routes: np.ndarray | None = None  # (nodes, ROUTE_WORDS), if any feature is categorical


def find_leaves(nodes: Nodes, X: Any) -> np.ndarray:
    """Return the leaf of each row of X: a C-ordered float32 array or a canonical CSR matrix."""
    tree = walk.Branches(*nodes[:4], nodes.routes)
    leaves = np.empty(X.shape[0], np.intp)
    if sparse.issparse(X):
        indices = X.indices.astype(np.int32, copy=False).view(np.uint32)
        indptr = X.indptr.astype(np.int64)

        def walk_block(start: int, stop: int) -> None:
            csr, dense = (X.data, indices, indptr[start:]), np.zeros(X.shape[1], np.float32)
            walk.find_leaves_sparse(tree, csr, dense, leaves[start:stop])

    else:

        def walk_block(start: int, stop: int) -> None:
            walking = np.empty(walk.GROUP, np.uint32)
            walk.find_leaves(tree, X[start:stop], walking, leaves[start:stop])

    run_blocks(walk_block, len(leaves), max(STEPS_PER_TASK // (nodes.depth + 1), 4 * walk.GROUP))
    return leaves


def ancestry(children: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the parent and the depth of each node."""
    parents, depths = np.empty((2, len(children)), np.intp)
    walk.trace_ancestry(children, parents, depths)
    return parents, depths


def paths_to(nodes: Nodes, leaves: np.ndarray) -> Any:
    """Return a CSR array with a row for each leaf, and a one for each node on the way to it."""
    parents, depths = ancestry(nodes.children)
    indptr = np.concatenate([[0], np.cumsum(depths[leaves] + 1)])
    require_memory(16 * int(indptr[-1]), "decision_path", "Ask for fewer rows at a time.")
    indices = np.empty(indptr[-1], np.intp)
    run_blocks(
        lambda start, stop: walk.fill_paths(
            parents, leaves[start:stop], indptr[start + 1 :], indices
        ),
        len(leaves),
        STEPS_PER_TASK // (nodes.depth + 1) + 1,
    )
    ones = np.ones(len(indices), np.intp)
    return sparse.csr_array((ones, indices, indptr), shape=(len(leaves), len(parents)))


def importances(nodes: Nodes, n_features: int) -> np.ndarray:
    """Return each feature's share of the decrease in impurity; zeros if there is none."""
    loss, (left, right) = nodes.weight * nodes.impurity, nodes.children.T
    decrease = np.where(left >= 0, loss - loss.take(left) - loss.take(right), 0)
    totals = np.bincount(nodes.feature * (left >= 0), decrease, n_features) / nodes.weight[0]
    return totals / totals.sum() if totals.sum() > 0 else totals
