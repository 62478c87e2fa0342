"""The leaves that best-first growth may split next, as a binary max-heap of their gains.

Which of two equal gains comes out first depends on how a heap moves its items. This one removes
bottom-up (Wegener, 1993) and prefers the right child, as scikit-learn's does on Linux. For the
same reason it also holds the leaves that cannot be split.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives.on_demand import on_demand
from fastml._kernels.primitives.records import record_type

# `node` is -1 for a leaf that cannot be split.
BUD = record_type(gain="f8", node="i8")


class Frontier(NamedTuple):
    size: np.ndarray  # of one int64
    heap: np.ndarray
    shelf: np.ndarray  # (nodes, 2): the tasks of each leaf's children


@on_demand
def put_on_shelf(frontier: Frontier, node: int, gain: float, children: np.ndarray) -> None:
    """Add a leaf, with the tasks of its two children or with none."""
    for i in range(len(children)):
        children[i].n_constant = 0  # other branches will overwrite the list
        frontier.shelf[node, i] = children[i]
    if len(children) == 0:
        node, gain = -1, 0.0
    _rise(frontier.heap, frontier.size[0], gain, node)
    frontier.size[0] += 1


@on_demand
def take_from_shelf(frontier: Frontier, tasks: np.ndarray) -> int:
    """Start `tasks` with the children of the leaf that gains most. Count them: two or none."""
    heap = frontier.heap
    while frontier.size[0] > 0:
        frontier.size[0] -= 1
        node, last, hole = heap[0].node, frontier.size[0], 0
        while 2 * hole + 1 < last:
            child = 2 * hole + 1
            if child + 1 < last and heap[child + 1].gain >= heap[child].gain:
                child += 1
            heap[hole] = heap[child]
            hole = child
        _rise(heap, hole, heap[last].gain, heap[last].node)
        if node >= 0:
            tasks[0], tasks[1] = frontier.shelf[node, 0], frontier.shelf[node, 1]
            return 2
    return 0


@helper
def _rise(heap: np.ndarray, hole: int, gain: float, node: int) -> None:
    """Fill a hole at the bottom of the heap, or the first place above it that suits the gain."""
    while hole > 0 and heap[(hole - 1) >> 1].gain < gain:
        heap[hole] = heap[(hole - 1) >> 1]
        hole = (hole - 1) >> 1
    heap[hole].gain, heap[hole].node = gain, node
