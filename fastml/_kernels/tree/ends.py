"""The two ends of a tree's growth: resetting the buffers before it, and reading them after it."""

import numpy as np

from fastml._kernels._jit import kernel
from fastml._kernels.primitives.windows import window
from fastml._kernels.tree.draws import Features
from fastml._kernels.tree.entries import PADDING, row_of
from fastml._kernels.tree.grower import Growth
from fastml._kernels.tree.table import keep_marked


@kernel
def list_rows(marks: np.ndarray, rows: np.ndarray, owners: np.ndarray) -> int:
    """Give the root the rows that are marked, or all if `marks` is empty, and count them."""
    n_rows = 0
    for row in range(len(rows) - PADDING):
        rows[np.uint64(n_rows)] = row
        n_rows += int(marks[row]) if len(marks) else 1
    for row in range(len(owners)):
        owners[row] = -1 if len(marks) and not marks[row] else 0
    return n_rows


@kernel
def plant(features: Features, tree: Growth, n_rows: int, n_spans: int, seed: int) -> None:
    """Start a tree whose one task is the root."""
    for feature in range(len(features.order)):
        features.order[feature] = feature
    features.random_state[0], tree.frontier.size[0] = seed, 0
    progress, root = tree.progress[0], tree.tasks[0]
    progress.n_nodes, progress.n_tasks, progress.depth = 0, 1, 0
    root.first_row = root.first_span = root.depth = root.parent = root.n_constant = 0
    root.n_rows, root.is_right, root.lowest, root.highest = n_rows, False, -np.inf, np.inf
    root.n_spans = root.spans_end = progress.spans_end = n_spans


@kernel
def copy_sorted(
    source: np.ndarray,
    source_spans: np.ndarray,
    marks: np.ndarray,
    entries: np.ndarray,
    spans: np.ndarray,
) -> None:
    """Give the root's `spans` the source's entries of the rows that `list_rows` gave it."""
    end = len(entries) - len(source)
    for feature, span in enumerate(source_spans):
        own, out = spans[feature], window(entries, end, len(entries) - end)
        own.start, own.feature = end, feature
        own.length = keep_marked(source, span, marks, len(marks) == 0, out)
        end += own.length + PADDING


@kernel
def move_nodes(nodes: np.ndarray, first: int, fields: tuple[np.ndarray, ...]) -> None:
    """Copy `nodes`, the first of which has the number `first`, into an array for each field."""
    children, feature, threshold, missing_left, impurity, n_rows, weight, first_row = fields
    for i in range(len(nodes)):
        node, at = nodes[i], np.uint64(first + i)
        children[at, 0], children[at, 1], feature[at] = node.left, node.right, node.feature
        threshold[at], missing_left[at] = node.threshold, node.missing_left
        impurity[at], weight[at] = node.impurity, node.weight
        n_rows[at], first_row[at] = node.n_rows, node.first_row


@kernel
def label_rows(
    children: np.ndarray,
    first_rows: np.ndarray,
    n_rows: np.ndarray,
    rows: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """Overwrite `leaves` with the leaf of each of `rows`, in which a node has one stretch."""
    for node in range(len(children)):
        if children[node, 0] < 0:
            for row in window(rows, first_rows[node], n_rows[node]):
                leaves[row_of(row)] = node
