"""Laying out the neighbour graph, on the thread pool."""

import numpy as np

from fastml._kernels.manifold.graph import Graph, append_incoming, merge_outgoing, renumber
from fastml._kernels.manifold.student import whole_groups
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._support.threads import run_blocks

EDGES_PER_BLOCK = 2**18


def symmetric_graph(neighbors: np.ndarray, shares: np.ndarray) -> Graph:
    """Add each edge to its reverse. Both arrays are (n, k), with each row's neighbours sorted."""
    n, k = neighbors.shape
    block = -(-EDGES_PER_BLOCK // k)
    slots = np.full(n, k, np.int64)
    for start in range(0, n, block):
        slots += np.bincount(neighbors[start : start + block].ravel(), minlength=n)
    graph = _empty_graph(slots, lengths=k)
    for start in range(0, n, block):  # any block may append to any row, so they take turns
        append_incoming(neighbors, shares, start, min(start + block, n), graph)
    run_blocks(lambda start, stop: merge_outgoing(neighbors, shares, start, stop, graph), n, block)
    return graph


def padded_graph(graph: Graph, order: np.ndarray, rank: np.ndarray) -> Graph:
    """Renumber the points, and fill each row's last group with edges of no affinity."""
    degrees = (graph.stops - graph.starts)[order]
    padded = _empty_graph(whole_groups(degrees), degrees)
    block = -(-EDGES_PER_BLOCK * len(order) // len(padded.neighbors))
    run_blocks(
        lambda start, stop: renumber(graph, order, rank, start, stop, padded), len(order), block
    )
    return padded


def _empty_graph(slots: np.ndarray, lengths: np.ndarray | int) -> Graph:
    starts, shape = slots.cumsum() - slots, (int(slots.sum()),)
    neighbors, affinities = aligned_zeros(shape, np.uint32), aligned_zeros(shape, np.float32)
    return Graph(starts, starts + lengths, neighbors, affinities)
