"""The linkage matrix: making it from edges, and cutting it into numbered clusters."""

import heapq
from collections.abc import Callable

import numpy as np

from fastml._kernels.linkage.dendrogram import UNLABELLED, hand_down_labels, number_merges
from fastml._kernels.linkage.radix_order import stable_order

# Hears how many merges have been found so far.
Progress = Callable[[int], None]


def unheard(n_merges: int) -> None:
    """The progress of a build that is cached, as all its arguments must then pickle."""


def tree_of_edges(pairs: np.ndarray, heights: np.ndarray, n_rows: int) -> np.ndarray:
    """Merge along edges that connect all rows: the lowest first and, of equal ones, the first."""
    order = stable_order(heights)
    pairs, heights = np.ascontiguousarray(pairs[order], np.int64), heights[order]
    tree = np.empty((n_rows - 1, 4))
    number_merges(pairs, heights, np.empty((3, n_rows), np.int32), tree)
    return tree


def tree_of_merges(children: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Return the linkage matrix of a whole tree in scikit-learn's form."""
    sizes = [1] * (len(children) + 1)
    for left, right in children.tolist():
        sizes.append(sizes[left] + sizes[right])
    return np.column_stack([children, heights, sizes[len(children) + 1 :]]).astype(np.float64)


def earlier_child_first(tree: np.ndarray) -> np.ndarray:
    """Order each merge in place, as SciPy does. The order decides the numbers of the labels."""
    left, right = tree[:, 0], tree[:, 1]
    left[:], right[:] = np.minimum(left, right), np.maximum(left, right)
    return tree


def cut_from_above(children: np.ndarray, n_clusters: int) -> np.ndarray:
    """Undo the last merges. As in scikit-learn, a label is its cluster's place in their heap."""
    n_rows = len(children) + 1
    negated = [2 - 2 * n_rows]
    for left, right in children[n_rows - n_clusters :][::-1].tolist():
        heapq.heappush(negated, -left)
        heapq.heapreplace(negated, -right)
    return _label_rows(children, -np.array(negated))


def cut_from_below(children: np.ndarray, n_clusters: int) -> np.ndarray:
    """Stop merging early, and number the clusters in the order in which they were made."""
    n_rows = len(children) + 1
    is_left = np.ones(2 * n_rows - n_clusters, bool)
    is_left[children[: n_rows - n_clusters]] = False
    return _label_rows(children, np.flatnonzero(is_left))


def _label_rows(children: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    labels = np.full(2 * len(children) + 1, UNLABELLED, np.intp)
    labels[clusters] = np.arange(len(clusters))
    hand_down_labels(children, labels)
    return labels[: len(children) + 1].copy()
