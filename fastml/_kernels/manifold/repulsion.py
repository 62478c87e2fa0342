"""The push between all points, by Barnes and Hut: a cell that looks small acts as one heavy point.

For each point i we want the sum of q_ij^2 (y_i - y_j) over all j, and for the whole map the sum Z
of all q_ij. Walking the tree costs more than the arithmetic, so a group of 16 near points shares
one walk. It lists the *sources*: the cells whose size is at most `angle` times their distance from
the nearest place in the group's box. Then each source pushes all 16 points in one vector.

The walk is breadth-first and has no branch to mispredict: it tests four children at once, and
appends each to the sources or to the queue.

Cost. O(log n) sources per group, a few hundred in practice. (Barnes and Hut, A Hierarchical
O(N log N) Force-Calculation Algorithm, 1986; Barnes, A Modified Tree Code, 1990.)
"""

from typing import Any, NamedTuple

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.manifold.map_tree import CHILDREN, MapTree
from fastml._kernels.manifold.student import (
    GROUP,
    Triple,
    add_force,
    difference,
    group_at,
    point_at,
    similarity,
)
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd import Vector

# Unlike gravity, q is smooth at distance 0: a cell of size s errs by about s^2 / (1 + d^2). So
# cells are seen from a little above the map, which spares opening a dense clump point by point.
EYE_HEIGHT = 0.25

ALL_CHILDREN = 2**CHILDREN - 1
# Row m starts with the positions of the set bits of m.
SET_BITS = np.array(
    [sorted(range(CHILDREN), key=lambda bit: ~m >> bit & 1) for m in range(ALL_CHILDREN + 1)],
    np.uint32,
)


class Walk(NamedTuple):
    """Scratch for one walk at a time."""

    sources: np.ndarray
    queue: np.ndarray  # the cells to open
    verdicts: np.ndarray  # for each cell of a round, a bit for each child that is large


def empty_walk(tree: MapTree) -> Walk:
    """Allocate for a walk that opens every cell, and meets some empty ones on each level."""
    size = len(tree.order) + 4 * GROUP
    return Walk(np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size, np.uint32))


@subroutine
def repel(
    tree: MapTree, angle: float, start: int, stop: int, walk: Walk, push: np.ndarray
) -> float:
    """Write the repulsion on the points from `start` to `stop`, in the tree's order, into `push`.

    `start` begins a group. Returns the points' part of Z.
    """
    solid = len(tree.centre) == 3
    zero = simd.zeros(push, GROUP)
    normaliser = 0.0
    for first in range(start, stop, GROUP):
        own = tree.first_point + first
        points = group_at(tree.centre, own)
        sums = zero, (zero, zero, zero)
        for lane in range(GROUP):  # within the group, each pushes all but itself
            mass = simd.where(simd.arange(push, GROUP) == lane, zero, tree.mass[own + lane])
            sums = add_source(sums, points, point_at(tree.centre, own + lane), mass, solid)
        for cell in walk.sources[: list_sources(tree, own // GROUP, angle, walk)]:
            sums = add_source(sums, points, point_at(tree.centre, cell), tree.mass[cell], solid)
        similarities, force = sums
        present = simd.load(tree.mass, own, GROUP)
        normaliser += np.float64(simd.total(similarities * present))
        for axis in range(len(tree.centre)):
            simd.store(push, (axis, first), force[axis] * present)
    return normaliser


@helper
def add_source(
    sums: tuple[Vector, Triple], points: Triple, source: Triple, mass: Vector, solid: bool
) -> tuple[Vector, Triple]:
    """Add a source's similarity to a group of points, and its push on them, to their sums."""
    offset = difference(points, source)
    q = similarity(offset, solid)
    weight = q * mass
    return sums[0] + weight, add_force(sums[1], weight * q, offset, solid)


@helper
def list_sources(tree: MapTree, group: int, angle: float, walk: Walk) -> int:
    """List cells that hold each point outside the cell `group` once. Returns their number."""
    box = point_at(tree.low, group), point_at(tree.high, group)
    n_sources = n_queued = n_opened = 0
    ancestor = group
    while ancestor > 1:  # these are opened whatever their size, so that no point pushes itself
        siblings = ALL_CHILDREN ^ (1 << (ancestor % CHILDREN))
        ancestor //= CHILDREN
        large = large_children(tree, ancestor, box, angle)
        n_queued += append_children(walk.queue, n_queued, ancestor, siblings & large)
        n_sources += append_children(walk.sources, n_sources, ancestor, siblings & ~large)
    while n_opened < n_queued:
        cells, n_opened = walk.queue[n_opened:n_queued], n_queued
        for k in range(len(cells)):  # in a loop of their own, the tests do not wait for each other
            walk.verdicts[k] = large_children(tree, np.int64(cells[k]), box, angle)
        for k in range(len(cells)):
            cell, verdict = np.int64(cells[k]), np.int64(walk.verdicts[k])
            n_queued += append_children(walk.queue, n_queued, cell, verdict)
            n_sources += append_children(walk.sources, n_sources, cell, ALL_CHILDREN ^ verdict)
    return n_sources


@helper
def large_children(tree: MapTree, cell: Any, box: tuple[Triple, Triple], angle: float) -> int:
    """Return a bit for each child of `cell` that spans more than `angle`, seen from `box`.

    A point has no size and is never large, not even if its position is NaN.
    """
    first, (low, high) = CHILDREN * cell, box
    squared_distance = simd.splat(np.float32(EYE_HEIGHT**2), CHILDREN)
    for axis in range(len(tree.centre)):
        centre = simd.load(tree.centre[axis], first, CHILDREN)
        gap = centre - simd.minimum(simd.maximum(centre, low[axis]), high[axis])
        squared_distance = simd.fma(gap, gap, squared_distance)
    size = simd.load(tree.size, first, CHILDREN)
    return simd.bits(size * size > squared_distance * (angle * angle))


@helper
def append_children(cells: np.ndarray, end: int, parent: Any, chosen: Any) -> int:
    """Write the children whose bit is set in `chosen` from `cells[end]` on, and count them."""
    simd.store(cells, end, simd.load(SET_BITS, (chosen, 0), CHILDREN) + CHILDREN * parent)
    return simd.count_ones(chosen)
