"""Any linkage, when clusters may merge only along the edges of a graph."""

import numpy as np

from fastml._kernels.linkage.chain import WARD
from fastml._kernels.linkage.constrained import Clusters, Neighbours, fill_heap, merge_along_edges
from fastml._kernels.linkage.graph import NO_END, new_graph
from fastml._kernels.linkage.heap import Heap
from fastml._kernels.primitives.quicksort import STACK_SIZE
from fastml._support.memory import require_memory
from fastml._support.validation import is_finite
from fastml.cluster._linkage.dendrogram import Progress, tree_of_edges
from fastml.cluster._linkage.distances import Distances, require_finite


def link_single_along(pairs: np.ndarray, distances: Distances) -> np.ndarray:
    """Return the linkage matrix. Of equal edges, that from the first row merges first."""
    # Given distances need not be symmetric, and then the shorter way counts.
    pairs = np.concatenate([pairs[:, ::-1], pairs]) if distances.is_given else pairs[:, ::-1]
    pairs = pairs[np.argsort(pairs[:, 0], kind="stable")]
    return tree_of_edges(pairs, distances.along(pairs), distances.n_rows)


def link_along(
    pairs: np.ndarray, distances: Distances, linkage: int, progress: Progress
) -> np.ndarray:
    """Return the linkage matrix for sorted pairs (later row, earlier row) that connect all rows."""
    n_rows, n_nodes, is_ward = distances.n_rows, 2 * distances.n_rows - 1, linkage == WARD
    lengths = np.zeros(len(pairs)) if is_ward else distances.along(pairs)
    require_finite(is_finite(lengths))
    graph = new_graph(pairs, lengths, n_nodes)
    sums = distances.coordinates() if is_ward else np.empty((n_rows, 0))
    clusters = Clusters(np.ones(n_nodes), np.arange(n_nodes), sums, sums.copy())
    nodes, ends, stack = (np.empty(size, np.int64) for size in (n_rows, n_rows, STACK_SIZE))
    neighbours = Neighbours(nodes, ends, np.full(n_nodes, NO_END), stack)
    heap = Heap(np.empty(len(pairs)), np.empty(len(pairs), np.int64), is_ward)
    fill_heap(graph, clusters, heap, linkage)
    tree, merge, heap_size = np.empty((n_rows - 1, 4)), 0, len(pairs)
    while merge < len(tree):
        if heap_size + n_rows > len(heap.keys):
            heap = _enlarged(heap, 2 * (heap_size + n_rows))
        merge, heap_size = merge_along_edges(
            graph, clusters, heap, linkage, neighbours, tree, int(merge), int(heap_size)
        )
        progress(merge)
    if is_ward:
        tree[:, 2] = distances.space.report(np.sqrt(2 * tree[:, 2]))
    return tree


def _enlarged(heap: Heap, room: int) -> Heap:
    advice = "Give a connectivity matrix whose rows have fewer neighbours."
    require_memory(24 * room, f"A queue of {room:,} possible merges", advice)
    keys, tags = np.empty(room), np.empty(room, np.int64)
    keys[: len(heap.keys)], tags[: len(heap.tags)] = heap.keys, heap.tags
    return Heap(keys, tags, heap.tags_break_ties)
