"""The leaves that best-first growth may split next, as a binary max-heap of their gains.

Which of two equal gains comes out first depends on how a heap moves its items. This one removes
bottom-up (Wegener, 1993) and prefers the right child, as scikit-learn's does on Linux.
"""

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.tree.records import record_type

BUD = record_type(gain="f8", node="i8")


@helper
def push(heap: np.ndarray, size: int, gain: float, node: int) -> None:
    """Add an item to a heap that has `size` items."""
    hole = size
    while hole > 0 and heap[(hole - 1) // 2].gain < gain:
        heap[hole] = heap[(hole - 1) // 2]
        hole = (hole - 1) // 2
    heap[hole].gain, heap[hole].node = gain, node


@helper
def pop(heap: np.ndarray, size: int) -> int:
    """Remove the best of `size` items, and return its node."""
    best, last, hole = heap[0].node, size - 1, 0
    while 2 * hole + 1 < last:
        child = 2 * hole + 1
        if child + 1 < last and heap[child + 1].gain >= heap[child].gain:
            child += 1
        heap[hole] = heap[child]
        hole = child
    push(heap, hole, heap[last].gain, heap[last].node)
    return best
