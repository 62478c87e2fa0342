"""A tree over the points of a map, cheap enough to keep up with them at every step.

Layout. The tree is only an order of the points, in which every aligned run of 4, 16, 64, ... is
compact: a kd-tree, two cuts to a level. Such a run is a *cell*. The root is cell 1, cell k has the
children 4k to 4k + 3, and the points themselves are the last level, from cell `first_point` on.
So there are no pointers, and one small vector holds a property of all four children.

Cost. When the points move, `refit` measures each cell's box and centre of mass anew in O(n). That
is right for any order: a stale one only has larger boxes, which slow the walk. So `map_order` is
needed only now and then. (Wald, Boulos and Shirley, Ray Tracing Deformable Scenes using Dynamic
Bounding Volume Hierarchies, 2007.)
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.manifold.student import GROUP, Axes, whole_groups
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import aligned_zeros

CHILDREN = 4


class MapTree(NamedTuple):
    first_point: int
    order: np.ndarray  # uint32 (n,): cell `first_point + k` is point `order[k]`
    mass: np.ndarray  # (cells,): the number of points inside
    size: np.ndarray  # (cells,): the longest side of the box
    centre: Axes  # of mass
    low: Axes  # the corners of the box
    high: Axes


def empty_tree(n_points: int, n_axes: int) -> MapTree:
    """Allocate a tree. Cells without points keep no mass and a box that contains nothing."""
    first_point = GROUP
    while first_point < n_points:
        first_point *= CHILDREN
    n_cells = first_point + whole_groups(n_points)
    mass, size = aligned_zeros((2, n_cells), np.float32)
    centre, low, high = aligned_zeros((3, n_axes, n_cells), np.float32)
    low[:], high[:] = np.inf, -np.inf
    level, count = first_point, n_points
    mass[level : level + count] = 1
    while level > 1:
        level, count = level // CHILDREN, -(-count // CHILDREN)
        children = mass[level * CHILDREN : (level + count) * CHILDREN]
        mass[level : level + count] = children.reshape(count, CHILDREN).sum(axis=1)
    order = np.arange(n_points, dtype=np.uint32)
    return MapTree(first_point, order, mass, size, tuple(centre), tuple(low), tuple(high))


@subroutine
def refit(tree: MapTree, positions: Axes) -> float:
    """Measure every cell, from the points up to the root. Returns the mean size of a group."""
    level, count = tree.first_point, len(tree.order)
    for axis in range(len(positions)):
        coordinates, centre = positions[axis], tree.centre[axis][level:]
        low, high = tree.low[axis][level:], tree.high[axis][level:]
        for k in range(count):
            centre[k] = low[k] = high[k] = coordinates[tree.order[k]]
    while level > 1:
        level, count = level // CHILDREN, -(-count // CHILDREN)
        for cell in range(np.uint64(level), np.uint64(level + count)):
            enclose_children(tree, cell)
    group_sizes = tree.size[tree.first_point // GROUP : len(tree.size) // GROUP]
    total = 0.0
    for size in group_sizes:
        total += np.float64(size)
    return total / len(group_sizes)


@helper
def enclose_children(tree: MapTree, cell: int) -> None:
    first = CHILDREN * np.int64(cell)
    weights = simd.load(tree.mass, first, CHILDREN) / tree.mass[cell]
    size = np.float32(0)
    for axis in range(len(tree.centre)):
        centres = simd.load(tree.centre[axis], first, CHILDREN)
        low = simd.smallest(simd.load(tree.low[axis], first, CHILDREN))
        high = simd.largest(simd.load(tree.high[axis], first, CHILDREN))
        tree.centre[axis][cell] = simd.total(weights * centres)
        tree.low[axis][cell], tree.high[axis][cell] = low, high
        size = max(size, high - low)
    tree.size[cell] = size
