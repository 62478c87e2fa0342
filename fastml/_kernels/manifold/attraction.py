"""The pull between neighbours: for each point i, the sum of p_ij q_ij (y_i - y_j) over its edges.

Layout. The affinities p are sparse rows, each padded with zeros to whole groups, so that the lanes
run along a row's edges. Fetching the neighbours' positions is the cost, and two things cut it:
x and y lie side by side in `pairs`, where one 8-byte load gets both, and the points are numbered
so that neighbours in the map are near in memory.

Cost. Under two cycles per edge. (Van der Maaten, Accelerating t-SNE using Tree-Based Algorithms,
2014.)
"""

import numpy as np

from fastml._kernels._jit import compact_kernel, helper, subroutine
from fastml._kernels.manifold.graph import Graph
from fastml._kernels.manifold.student import (
    GROUP,
    TINY,
    Axes,
    Triple,
    add_force,
    difference,
    point_at,
    similarity,
)
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.exp_log import log
from fastml._kernels.primitives.simd import Vector
from fastml._kernels.primitives.simd.deinterleave import halves

PREFETCH_EDGES = 512


@helper
def locate(neighbors: Vector, positions: Axes, pairs: np.ndarray, solid: bool) -> Triple:
    """Fetch the coordinates of a group of points."""
    x, y = halves(simd.gather(pairs, neighbors))
    return x, y, simd.gather(positions[-1], neighbors) if solid else y


@subroutine
def attract(
    graph: Graph, positions: Axes, pairs: np.ndarray, start: int, stop: int, pull: np.ndarray
) -> None:
    """Write the attraction on the points from `start` to `stop` into `pull`, (axes, points)."""
    solid = len(positions) == 3
    zero = simd.zeros(graph.affinities, GROUP)
    for i in range(np.uint64(start), np.uint64(stop)):
        point = point_at(positions, i)
        force = zero, zero, zero
        for edge in range(graph.starts[i], graph.stops[i], GROUP):
            neighbors = simd.load(graph.neighbors, edge, GROUP)
            simd.prefetch(graph.neighbors, edge + PREFETCH_EDGES)
            simd.prefetch(graph.affinities, edge + PREFETCH_EDGES)
            offset = difference(point, locate(neighbors, positions, pairs, solid))
            strength = simd.load(graph.affinities, edge, GROUP) * similarity(offset, solid)
            force = add_force(force, strength, offset, solid)
        pull[0, i], pull[1, i] = simd.total(force[0]), simd.total(force[1])
        if solid:
            pull[2, i] = simd.total(force[2])


@compact_kernel
def edge_divergence(
    graph: Graph, positions: Axes, pairs: np.ndarray, start: int, stop: int
) -> float:
    """Return the sum of p log(p / q) over the edges of the points from `start` to `stop`."""
    solid = len(positions) == 3
    divergence = 0.0
    for i in range(np.uint64(start), np.uint64(stop)):
        point = point_at(positions, i)
        terms = simd.zeros(graph.affinities, GROUP)
        for edge in range(graph.starts[i], graph.stops[i], GROUP):
            neighbors = simd.load(graph.neighbors, edge, GROUP)
            q = similarity(difference(point, locate(neighbors, positions, pairs, solid)), solid)
            p = simd.load(graph.affinities, edge, GROUP)
            terms = simd.fma(p, log(simd.maximum(p / simd.maximum(q, TINY), TINY)), terms)
        divergence += np.float64(simd.total(terms))
    return divergence
