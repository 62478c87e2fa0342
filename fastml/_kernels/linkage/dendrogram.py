"""From edges to SciPy's linkage matrix, and from that to flat clusters.

Row m of the matrix makes cluster n + m. It holds the two clusters that merge, their height, and
the new size. The first n clusters are the rows of X.
"""

import numpy as np

from fastml._kernels._jit import kernel
from fastml._kernels.linkage.union_find import find_root

UNLABELLED = -1


@kernel
def number_merges(
    pairs: np.ndarray, heights: np.ndarray, sets: np.ndarray, tree: np.ndarray
) -> None:
    """Fill the linkage matrix `tree` by merging along each edge in turn, as Kruskal does.

    `pairs` (n_edges, 2) are the rows that the edges connect. `sets` is scratch, (3, n).
    """
    parents, clusters, sizes, merge = sets[0], sets[1], sets[2], 0
    for row in range(len(parents)):
        parents[row], clusters[row], sizes[row] = row, row, 1
    for edge in range(len(pairs)):
        one, other = find_root(parents, pairs[edge, 0]), find_root(parents, pairs[edge, 1])
        if one == other:
            continue
        size, root = sizes[one] + sizes[other], one if sizes[one] > sizes[other] else other
        tree[merge, 0], tree[merge, 1] = clusters[one], clusters[other]
        tree[merge, 2], tree[merge, 3] = heights[edge], size
        parents[one] = parents[other] = root
        clusters[root], sizes[root] = len(parents) + merge, size
        merge += 1


@kernel
def hand_down_labels(children: np.ndarray, labels: np.ndarray) -> None:
    """Give the label of each cluster in `labels` (2n - 1,) that has one to all below it."""
    n_rows = len(children) + 1
    for merge in range(n_rows - 2, -1, -1):
        label = labels[n_rows + merge]
        if label != UNLABELLED:
            labels[children[merge, 0]] = labels[children[merge, 1]] = label
