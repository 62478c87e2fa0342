"""Disjoint sets as a forest: `parents[i]` leads towards the root that names the set of i.

Start from `np.arange(n)`, and join two sets by pointing one root at the other. Each search halves
the path that it walks, which keeps the average cost at O(log n). (Tarjan and van Leeuwen,
Worst-Case Analysis of Set Union Algorithms, 1984.)
"""

import numpy as np

from fastml._kernels._jit import helper


@helper
def find_root(parents: np.ndarray, item: int) -> int:
    """Return the root of an item's set. It shortens the path in `parents`."""
    root = item
    while parents[root] != root:
        parents[root] = parents[parents[root]]
        root = parents[root]
    return root
