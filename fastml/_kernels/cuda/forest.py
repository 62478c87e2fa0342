"""Scoring by a forest of any kind: a thread walks one row down every tree, and adds up the leaves.

Layout. The nodes of all trees lie end to end. A node's four links are its feature and the child
that a low, a high and a missing value go to, counted from the tree's root.

Idea. Each step waits for memory, and a card hides that by having many thousand rows under way.
They are all in the same few trees at a time, whose upper nodes stay in the cache. The leaves are
added in the order of the trees, in float64.

Cost. Three dependent loads for each row, tree and level.
(Sharp, Implementing Decision Trees and Forests on a GPU, 2008.)
"""

import math
from typing import NamedTuple

from numba import cuda

from fastml._kernels.cuda import Array

FEATURE, LEFT, RIGHT, MISSING = range(4)


class Forest(NamedTuple):
    roots: Array  # (trees,)
    links: Array  # (nodes, 4) of int32; a leaf's feature is negative
    thresholds: Array  # (nodes,) a value that is at most this goes left
    values: Array  # (nodes, width)


@cuda.jit
def sum_leaves(columns: Array, forest: Forest, sums: Array) -> None:
    """Write `sums` (width, n) for float32 rows."""
    i = cuda.grid(1)
    if i >= columns.shape[1]:
        return
    for output in range(len(sums)):
        sums[output, i] = 0.0
    for tree in range(len(forest.roots)):
        node = root = forest.roots[tree]
        while forest.links[node, FEATURE] >= 0:
            value = columns[forest.links[node, FEATURE], i]
            side = LEFT if value <= forest.thresholds[node] else RIGHT
            node = root + forest.links[node, MISSING if math.isnan(value) else side]
        for output in range(len(sums)):
            sums[output, i] += forest.values[node, output]
