"""The components of Borůvka's rounds, and joining them along the edges that a round has found."""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.linkage.union_find import find_root
from fastml._kernels.primitives import simd
from fastml._kernels.spatial.kd_tree import LEAF_SIZE

MIXED, EMPTY = -1, -2
# Squares that differ by this factor may still have the same root.
TIE_MARGIN = 1 + 2.0**-50


class Forest(NamedTuple):
    points: np.ndarray  # (n, d) in the order of their rows, not the tree's
    components: np.ndarray  # (n_leaves * LEAF_SIZE,) a point of each one's component
    node_components: np.ndarray  # (n_nodes,) or MIXED, or EMPTY
    shortest: np.ndarray  # by component, its shortest edge so far
    floors: np.ndarray  # by point, no edge to another component is shorter; NaN in spare lanes


class Edges(NamedTuple):
    pairs: np.ndarray  # (capacity, 2)
    lengths: np.ndarray


@compact_kernel
def join_components(forest: Forest, edges: Edges, parents: np.ndarray) -> tuple[int, int]:
    """Keep each component's shortest edges, join it along one, and prepare the next round.

    Return the numbers of joins and of edges, which move to the front. `parents` is the
    union-find of the components.
    """
    components, shortest, (pairs, lengths) = forest.components, forest.shortest, edges
    for edge in range(len(lengths)):  # threads may have overwritten each other's lengths
        own = components[pairs[edge, 0]]
        shortest[own] = min(shortest[own], lengths[edge])
    n_joins, n_kept = 0, keep_shortest(forest, edges, len(lengths))
    for edge in range(n_kept):
        own, other = components[pairs[edge, 0]], components[pairs[edge, 1]]
        if lengths[edge] == shortest[own]:
            shortest[own] = np.nan  # joining along a second could hide a tie that is not listed
            own, other = find_root(parents, own), find_root(parents, other)
            parents[max(own, other)] = min(own, other)
            n_joins += own != other
    for point in range(len(components)):  # each parent comes before its children
        components[point] = parents[point] = parents[np.uint64(parents[point])]
        shortest[point] = np.inf
    _label_nodes(components, forest.node_components)
    return n_joins, n_kept


@helper
def keep_shortest(forest: Forest, edges: Edges, n_edges: int) -> int:
    """Move the edges that tie with their component's shortest to the front, and count them."""
    (pairs, lengths), n_kept = edges, 0
    for edge in range(n_edges):
        pairs[n_kept, 0], pairs[n_kept, 1] = pairs[edge, 0], pairs[edge, 1]
        lengths[n_kept] = lengths[edge]
        n_kept += lengths[edge] <= forest.shortest[forest.components[pairs[edge, 0]]] * TIE_MARGIN
    return n_kept


@helper
def _label_nodes(components: np.ndarray, node_components: np.ndarray) -> None:
    first_leaf = len(node_components) // 2
    for leaf in range(len(components) // LEAF_SIZE):
        own = simd.load(components, leaf * LEAF_SIZE, LEAF_SIZE)
        node_components[first_leaf + leaf] = MIXED if simd.bits(own != own[0]) else own[0]
    for node in range(first_leaf - 1, 0, -1):
        left, right = node_components[2 * node], node_components[2 * node + 1]
        node_components[node] = left if right in (left, EMPTY) else MIXED
