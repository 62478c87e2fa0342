"""Building the kd-tree on the thread pool."""

import functools

import numpy as np

from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.spatial.kd_tree import LEAF_SIZE, KDTree, fill_leaves, split_nodes
from fastml._support.threads import run_blocks

# One task finishes a subtree of so many points, while they are in its cache.
SUBTREE_SIZE = 2**14


def build_kd_tree(points: np.ndarray, scales: np.ndarray) -> KDTree:
    """Index C-contiguous float points (n, d), whose features count in proportion to `scales`."""
    n_leaves, n_features = -(-len(points) // LEAF_SIZE), points.shape[1]
    first_leaf = _next_power_of_two(n_leaves)
    tree = KDTree(
        rows=tree_order(points, scales),
        tiles=aligned_zeros((n_leaves, n_features, LEAF_SIZE), np.float64),
        lower=np.full((2 * first_leaf, n_features), np.inf),
        upper=np.full((2 * first_leaf, n_features), -np.inf),
    )
    run_blocks(functools.partial(fill_leaves, points, tree), n_leaves, SUBTREE_SIZE // LEAF_SIZE)
    merge_upwards(tree.lower, np.minimum)
    merge_upwards(tree.upper, np.maximum)
    return tree


def merge_upwards(per_node: np.ndarray, merge: np.ufunc) -> None:
    """Overwrite each inner node's value with the merger of its children's, from the leaves up."""
    first = len(per_node) // 2
    while first > 1:
        children = per_node[first : 2 * first]
        merge(children[::2], children[1::2], out=per_node[first // 2 : first])
        first //= 2


def tree_order(points: np.ndarray, scales: np.ndarray, leaf_size: int = LEAF_SIZE) -> np.ndarray:
    """Order the rows so that each run of `leaf_size`, a power of two, is a cell of a kd-tree."""
    keys = np.arange(len(points), dtype=np.int64)
    span = _next_power_of_two(len(points))
    row_mask = span - 1

    def split(span: int, final_span: int, start: int, stop: int) -> None:
        while span > final_span:
            split_nodes(points, scales, keys[start:stop], span, row_mask)
            span //= 2

    while span > SUBTREE_SIZE:
        run_blocks(functools.partial(split, span, span // 2), len(keys), span)
        span //= 2
    run_blocks(functools.partial(split, span, leaf_size), len(keys), span)
    keys &= row_mask
    return keys


def _next_power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()
