"""The record of a tree, and the depths that it is held to and measured by."""

from typing import Any

import numpy as np

# Saved models hold one of these records for each tree. Its nodes follow those of the tree before.
TREE = np.dtype([(name, "i8") for name in ("seed", "n_features", "max_depth", "n_nodes")])
# The `max_depth` of a tree that has none. No tree reaches it, as X has fewer rows.
UNLIMITED = 2**31
# Work is counted in steps of a walk, which take about a nanosecond.
STEPS_PER_TASK = 1 << 21


def depth_limit(sample_size: int) -> int:
    """Return the depth of a balanced tree. Rows that are not isolated by then are ordinary."""
    return max(sample_size - 1, 1).bit_length()


def typical_path_length(n_rows: Any) -> np.ndarray:
    """Return the mean depth of a random tree on so many rows, by the paper's approximation."""
    n = np.maximum(n_rows, 2.0)
    estimate = 2 * (np.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n
    return np.where(n_rows > 2, estimate, n_rows - 1.0)


def roots_of(trees: np.ndarray) -> np.ndarray:
    """Return where each tree begins among the forest's nodes."""
    return np.cumsum(trees["n_nodes"]) - trees["n_nodes"]
