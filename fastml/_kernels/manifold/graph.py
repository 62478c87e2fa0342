"""The neighbour graph: making it symmetric, and numbering its points anew.

Point i chose k neighbours and was chosen by any number. Its row gets k empty slots, followed by
the edges from those that chose it, which arrive in order. One pass then merges the two sorted lists
into the front of the row, and a pair that chose each other becomes one edge with both shares.

Cost. O(n k), in blocks of rows. SciPy's `P + P.T` does the same, but on one thread and in a call
that Ctrl-C cannot interrupt.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import compact_kernel


class Graph(NamedTuple):
    """Point i has the edges from `starts[i]` to `stops[i]`. Spare slots may lie between rows."""

    starts: np.ndarray  # int64 (n,)
    stops: np.ndarray
    neighbors: np.ndarray  # uint32 (slots,)
    affinities: np.ndarray  # float32 (slots,)


@compact_kernel
def append_incoming(
    neighbors: np.ndarray, shares: np.ndarray, start: int, stop: int, graph: Graph
) -> None:
    """Append each point from `start` to `stop` to the rows of its `neighbors`, (n, k)."""
    for i in range(start, stop):
        for choice, j in enumerate(neighbors[i]):
            graph.neighbors[graph.stops[j]] = i
            graph.affinities[graph.stops[j]] = shares[i, choice]
            graph.stops[j] += 1


@compact_kernel
def merge_outgoing(
    neighbors: np.ndarray, shares: np.ndarray, start: int, stop: int, graph: Graph
) -> None:
    """Merge the sorted `neighbors` of the points from `start` to `stop` into their own rows."""
    k, nobody = neighbors.shape[1], len(neighbors)
    for i in range(start, stop):
        outgoing, merged, incoming = 0, graph.starts[i], graph.starts[i] + k
        while outgoing < k or incoming < graph.stops[i]:
            chosen = neighbors[i, outgoing] if outgoing < k else nobody
            chooser = graph.neighbors[incoming] if incoming < graph.stops[i] else nobody
            affinity = np.float32(0)
            if chosen <= chooser:
                affinity, outgoing = affinity + shares[i, outgoing], outgoing + 1
            if chooser <= chosen:
                affinity, incoming = affinity + graph.affinities[incoming], incoming + 1
            graph.neighbors[merged], graph.affinities[merged] = min(chosen, chooser), affinity
            merged += 1
        graph.stops[i] = merged


@compact_kernel
def renumber(
    graph: Graph, order: np.ndarray, rank: np.ndarray, start: int, stop: int, renumbered: Graph
) -> None:
    """Copy row `order[i]` into row i of `renumbered`, and call each neighbour j `rank[j]`."""
    for i in range(start, stop):
        first, end = graph.starts[order[i]], graph.stops[order[i]]
        neighbors, affinities = graph.neighbors[first:end], graph.affinities[first:end]
        new_neighbors = renumbered.neighbors[renumbered.starts[i] :]
        new_affinities = renumbered.affinities[renumbered.starts[i] :]
        for edge in range(len(neighbors)):
            new_neighbors[edge] = rank[neighbors[edge]]
            new_affinities[edge] = affinities[edge]
