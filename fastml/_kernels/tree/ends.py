"""The two ends of a tree's growth: resetting the buffers before it, and reading them after it."""

import numpy as np

from fastml._kernels._jit import kernel
from fastml._kernels.primitives.windows import window
from fastml._kernels.tree.entries import copy, row_of
from fastml._kernels.tree.grower import Growth
from fastml._kernels.tree.state import Features
from fastml._kernels.tree.table import Table


@kernel
def plant(
    table: Table, features: Features, tree: Growth, is_present: np.ndarray, n_rows: int, seed: int
) -> None:
    """Start a tree whose one task is the root, with the `n_rows` rows that are present."""
    for row in range(len(table.owners)):
        table.owners[row] = 0 if is_present[row] else -1
    for feature in range(len(features.order)):
        features.order[feature] = feature
    features.random_state[0], tree.frontier.size[0] = seed, 0
    progress, root = tree.progress[0], tree.tasks[0]
    progress.n_nodes, progress.n_tasks, progress.depth = 0, 1, 0
    root.first_row = root.first_span = root.depth = root.parent = root.n_constant = 0
    root.n_rows, root.is_right, root.lowest, root.highest = n_rows, False, -np.inf, np.inf
    root.n_spans = root.spans_end = progress.spans_end = len(table.span_of)


@kernel
def copy_presorted(source: Table, table: Table, is_present: np.ndarray, n_rows: int) -> None:
    """Give the root of `table` those entries of the root of `source` whose row is present."""
    for feature in range(len(table.span_of)):
        table.spans[feature] = span = source.spans[feature]
        entries = window(source.entries, span.start, span.length)
        if n_rows == len(is_present):
            copy(entries, table.entries, span.start)
            continue
        end = span.start
        for entry in entries:
            table.entries[np.uint64(end)] = entry
            end += is_present[row_of(entry)]
        table.spans[feature].length = end - span.start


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
