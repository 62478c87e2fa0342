"""Merging only along the edges of a graph: always the shortest edge, taken from a heap.

A merge moves the edges of two clusters to the new one, joins those that lead to the same
neighbour, and puts them all on the heap again. Their old entries stay, and are passed over.
Heights need not rise, so no chain can be used. A merge costs O(log n) for each neighbour.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.linkage.chain import AVERAGE, WARD
from fastml._kernels.linkage.graph import NO_END, Graph
from fastml._kernels.linkage.heap import Heap, pop, push, sink
from fastml._kernels.primitives.quicksort import sort_pairs
from fastml._kernels.primitives.records import Integer

NODE_BITS = 32  # a tag on the heap is the later cluster of an edge, then the earlier
NOWHERE = -1  # the node of an end whose edge has gone
MOST_WORK = 2**20  # moves on the heap, between two chances for Ctrl-C


class Clusters(NamedTuple):
    """The rows are the first n clusters, and each merge makes the next."""

    sizes: np.ndarray  # (2n - 1,) zero once merged
    homes: np.ndarray  # (2n - 1,) one of its rows, which holds its sum and mean
    sums: np.ndarray  # (n, d), where d is zero for all linkages but Ward's
    means: np.ndarray


class Neighbours(NamedTuple):
    nodes: np.ndarray  # (n,) those of the new cluster
    ends: np.ndarray  # (n,) the new cluster's end of the edge to each
    end_towards: np.ndarray  # (2n - 1,) the same by node, or NO_END
    stack: np.ndarray  # for sorting


@compact_kernel
def fill_heap(graph: Graph, clusters: Clusters, heap: Heap, linkage: int) -> None:
    """Put all edges on the heap, whose first ends are at the later rows."""
    n_edges = len(graph.lengths)
    for edge in range(n_edges - 1, -1, -1):
        later, earlier = np.int64(graph.nodes[2 * edge]), np.int64(graph.nodes[2 * edge + 1])
        key = _ward_cost(clusters, later, earlier) if linkage == WARD else graph.lengths[edge]
        sink(heap, n_edges, edge, key, later << NODE_BITS | earlier)


@compact_kernel
def merge_along_edges(
    graph: Graph,
    clusters: Clusters,
    heap: Heap,
    linkage: int,
    neighbours: Neighbours,
    tree: np.ndarray,
    merge: int,
    heap_size: int,
) -> tuple[int, int]:
    """Fill the linkage matrix `tree` from the row `merge` on, for a while or while there is room.

    Return the next merge and the size of the heap. The graph must be connected.
    """
    n_rows, sizes, work = len(tree) + 1, clusters.sizes, 0
    while merge < len(tree) and heap_size + n_rows <= len(heap.keys) and work < MOST_WORK:
        height, tag = pop(heap, heap_size)
        later, earlier, new = tag >> NODE_BITS, tag & (2**NODE_BITS - 1), n_rows + merge
        heap_size, work = heap_size - 1, work + 1
        if sizes[later] == 0 or sizes[earlier] == 0:
            continue
        count = _gather_edges(graph, sizes, linkage, neighbours, later, earlier)
        _merge_clusters(clusters, later, earlier, new)
        sort_pairs(neighbours.nodes[:count], neighbours.ends[:count], neighbours.stack)
        for i in range(count):
            other, end = neighbours.nodes[i], neighbours.ends[i]
            neighbours.end_towards[other], graph.nodes[end] = NO_END, new
            graph.next_ends[end], graph.first_ends[new] = graph.first_ends[new], end
            key = _ward_cost(clusters, new, other) if linkage == WARD else graph.lengths[end >> 1]
            push(heap, heap_size + i, key, new << NODE_BITS | other)
        tree[merge, 0], tree[merge, 1] = earlier, later
        tree[merge, 2], tree[merge, 3] = height, sizes[new]
        merge, heap_size = merge + 1, heap_size + count
        work += count * (1 + clusters.sums.shape[1] // 32)
    return merge, heap_size


@helper
def _gather_edges(
    graph: Graph, sizes: np.ndarray, linkage: int, neighbours: Neighbours, a: int, b: int
) -> int:
    """List one edge to each neighbour of the clusters a and b, and return their number."""
    count, lengths = 0, graph.lengths
    for part in (a, b):
        end = graph.first_ends[part]
        while end != NO_END:
            other = graph.nodes[end ^ 1]
            if other != NOWHERE and other != a and other != b:
                twin = neighbours.end_towards[other]
                if twin == NO_END:
                    neighbours.nodes[count], neighbours.ends[count] = other, end
                    neighbours.end_towards[other] = end
                    count += 1
                else:
                    from_a, from_b = lengths[twin >> 1], lengths[end >> 1]
                    mean = (sizes[a] * from_a + sizes[b] * from_b) / (sizes[a] + sizes[b])
                    lengths[twin >> 1] = mean if linkage == AVERAGE else max(from_a, from_b)
                    graph.nodes[end] = NOWHERE
            end = graph.next_ends[end]
    return count


@helper
def _merge_clusters(clusters: Clusters, a: int, b: int, new: int) -> None:
    sizes, homes, sums, means = clusters
    sizes[new], homes[new] = sizes[a] + sizes[b], homes[a]
    sizes[a] = sizes[b] = 0
    total, part, mean, size = sums[homes[a]], sums[homes[b]], means[homes[a]], sizes[new]
    for j in range(len(total)):
        total[j] += part[j]
        mean[j] = total[j] / size


@helper
def _ward_cost(clusters: Clusters, a: Integer, b: Integer) -> float:
    """Return what merging would add to the sum of squares."""
    sizes, homes, _, means = clusters
    one, other, square = means[homes[a]], means[homes[b]], 0.0
    for j in range(len(one)):
        square += (one[j] - other[j]) * (one[j] - other[j])
    return square * (sizes[a] * sizes[b] / (sizes[a] + sizes[b]))
