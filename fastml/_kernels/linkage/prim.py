"""Single linkage by Prim's walk: from row 0, always visit the row nearest to those visited.

Each step is noted as an edge from the row visited just before. That row need not be the nearest,
but it is in the same cluster at that height, so sorting the steps gives the tree. Of equally near
rows the first is visited, as in scikit-learn. (Prim, Shortest Connection Networks and Some
Generalizations, 1957.)

Cost. n² / 2 distances, or O(n log n) on a graph that holds all the edges that the walk can take.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import compact_kernel, helper, kernel
from fastml._kernels.linkage.graph import NO_END, Graph
from fastml._kernels.linkage.heap import Heap, pop, push
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.quicksort import precedes
from fastml._kernels.spatial.metrics import TILE_ROWS, Metric, tile_distances

VISITED = -1


class Walk(NamedTuple):
    """The first `n - step` slots hold the rows that wait. The last fills the place of each."""

    rows: np.ndarray  # (n_slots,) the slots fill whole tiles
    reach: np.ndarray  # (n_slots,) the distance to the nearest visited row; NaN in spare slots
    visited: np.ndarray  # (n,) in order
    heights: np.ndarray  # (n,) the reach of each when it was visited


@compact_kernel
def walk_points(
    walk: Walk, points: np.ndarray, tiles: np.ndarray, metric: Metric, start: int, stop: int
) -> None:
    """Take the steps from `start` to `stop`. `tiles` hold the points (n, d) by slot."""
    for step in range(start, stop):
        last = len(points) - step - 1
        tile, lane = divmod(_visit_nearest(walk, step), TILE_ROWS)
        for j in range(points.shape[1]):
            tiles[tile, j, lane] = tiles[last // TILE_ROWS, j, last % TILE_ROWS]
        point = points[walk.visited[step]]
        for first in range(0, last, TILE_ROWS):
            distances = tile_distances(tiles[first // TILE_ROWS], point, metric)
            reach = simd.load(walk.reach, first, TILE_ROWS)
            simd.store(walk.reach, first, simd.minimum(distances, reach))


@compact_kernel
def walk_matrix(walk: Walk, matrix: np.ndarray, start: int, stop: int) -> None:
    """Take the steps from `start` to `stop`, by a symmetric matrix of distances."""
    for step in range(start, stop):
        _visit_nearest(walk, step)
        line = matrix[walk.visited[step]]
        for slot in range(len(matrix) - step - 1):
            walk.reach[slot] = min(walk.reach[slot], line[np.uint64(walk.rows[slot])])


@compact_kernel
def walk_neighbours(
    walk: Walk,
    lists: np.ndarray,
    lengths: np.ndarray,
    slots: np.ndarray,
    floor: float,
    step: int,
    stop: int,
) -> int:
    """Take steps by each row's nearest neighbours, (n, k), and return the first that is unsafe.

    `floor` is under all distances from visited rows that `reach` has not yet taken in. `slots`
    (n,) has the slot of each row, or VISITED.
    """
    while step < stop:
        if floor < np.inf and floor <= _least_reach(walk, step):
            break
        slot = _visit_nearest(walk, step)
        row = walk.visited[step]
        slots[walk.rows[slot]] = slot
        slots[row] = VISITED
        for i in range(lists.shape[1]):
            slot = slots[lists[row, i]]
            if slot != VISITED:
                walk.reach[slot] = min(walk.reach[slot], lengths[row, i])
        floor, step = min(floor, lengths[row, -1]), step + 1
    return step


@helper
def _least_reach(walk: Walk, step: int) -> float:
    least = simd.splat(np.inf, TILE_ROWS)
    for first in range(0, len(walk.visited) - step, TILE_ROWS):
        least = simd.minimum(simd.load(walk.reach, first, TILE_ROWS), least)
    return simd.smallest(least)


@helper
def _visit_nearest(walk: Walk, step: int) -> int:
    """Visit a row, and return the slot that it had."""
    rows, reach, last = walk.rows, walk.reach, len(walk.visited) - step - 1
    height, row, slot = _least_reach(walk, step), len(rows), 0
    for first in range(0, last + 1, TILE_ROWS):
        is_nearest = simd.load(reach, first, TILE_ROWS) == height
        lanes = simd.bits(is_nearest & (simd.load(rows, first, TILE_ROWS) < row))
        while lanes:
            candidate = first + simd.lowest_one(lanes)
            if rows[candidate] < row:
                row, slot = rows[candidate], candidate
            lanes = simd.drop_lowest_one(lanes)
    walk.visited[step], walk.heights[step] = row, height
    rows[slot], reach[slot] = rows[last], reach[last]
    reach[last] = np.nan
    return slot


@kernel
def walk_graph(walk: Walk, graph: Graph, heap: Heap) -> None:
    """Take all steps on a connected graph. Here slots are rows, and the heap orders them."""
    heap_size, reach, height, row = 0, walk.reach, 0.0, 0
    for step in range(len(walk.visited)):
        while np.isnan(reach[row]):  # it was queued twice
            height, row = pop(heap, heap_size)
            heap_size -= 1
        walk.visited[step], walk.heights[step], reach[row] = row, height, np.nan
        # Often the nearest new row is next, so it is kept off the heap.
        end, height, nearest = graph.first_ends[row], np.inf, row
        while end != NO_END:
            other, length = graph.nodes[end ^ 1], graph.lengths[end >> 1]
            end = graph.next_ends[end]
            if length < reach[other]:
                reach[other] = length
                if precedes(length, other, height, nearest):
                    height, nearest, length, other = length, other, height, nearest
                if other != row:
                    push(heap, heap_size, length, other)
                    heap_size += 1
        if not heap_size or precedes(height, nearest, heap.keys[0], heap.tags[0]):
            row = nearest
        elif nearest != row:
            push(heap, heap_size, height, nearest)
            heap_size += 1
