"""Sending rows down a fitted tree, a block on each thread."""

import numpy as np

from fastml._kernels.c45.walk import Tree, add_probabilities
from fastml._support.threads import run_blocks

# A row that lacks all values visits every node, so larger trees get fewer rows for a task.
VISITS_PER_TASK = 2**26
LEAST_ROWS, MOST_ROWS = 16, 8192


def probabilities(tree: Tree, rows: np.ndarray) -> np.ndarray:
    """Return (rows, classes) for rows whose categories are coded."""
    out, n_nodes = np.zeros((len(rows), tree.value.shape[1])), len(tree.feature)

    def walk(start: int, stop: int) -> None:
        scratch = np.empty(n_nodes, np.int64), np.empty(n_nodes)
        add_probabilities(tree, rows[start:stop], out[start:stop], *scratch)

    block = min(max(VISITS_PER_TASK // tree.value.size, LEAST_ROWS), MOST_ROWS)
    run_blocks(walk, len(rows), block)
    return out
