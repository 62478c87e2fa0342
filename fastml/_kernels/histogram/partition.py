"""The stage that divides a node's rows between its children, and the use of the leaves' rows.

Layout. The rows are cut into fixed *blocks*, and each block is divided on its own, so threads need
not meet. A node owns one span of `order` in each block. Its children's rows go to the same span
of another line: the left child's from the front, the right child's from the back. That needs no
count in advance, and the order of rows does not matter to exact sums.

Cost. Two stores and no branch for each row.
"""

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.histogram.state import Layout, Work, share
from fastml._kernels.primitives.windows import window


@helper
def partition(layout: Layout, work: Work, part: int) -> None:
    """Overwrite the children's rows and spans, for one part of the blocks."""
    parent, spans = work.progress[0].parent, work.spans
    left, bins = work.nodes[parent].left, layout.bins[work.nodes[parent].feature]
    source, target = work.order[work.buds[parent].side], work.order[work.buds[left].side]
    first_block, stop_block = share(spans.shape[1], part, work.progress[0].n_parts)
    for block in range(first_block, stop_block):
        start, stop = spans[parent, block, 0], spans[parent, block, 1]
        rows = window(source, start, stop - start)
        middle = start + _divide(rows, bins, work.goes_left, window(target, start, stop - start))
        spans[left, block, 0], spans[left, block, 1] = start, middle
        spans[left + 1, block, 0], spans[left + 1, block, 1] = middle, stop


@helper
def _divide(rows: np.ndarray, bins: np.ndarray, goes_left: np.ndarray, divided: np.ndarray) -> int:
    """Write each row to both ends, and keep it at one. Return how many went left."""
    front, back = 0, len(rows) - 1
    for row in rows:
        is_left = int(goes_left[bins[row]])
        divided[np.uint64(front)] = divided[np.uint64(back)] = row
        front, back = front + is_left, back + is_left - 1
    return front


@kernel
def add_leaves(
    nodes: np.ndarray,
    buds: np.ndarray,
    order: np.ndarray,
    spans: np.ndarray,
    first_block: int,
    stop_block: int,
    raw: np.ndarray,
) -> None:
    """Add to `raw` (rows,) the value of each row's leaf in the finished tree, for some blocks."""
    for block in range(first_block, stop_block):
        for index in range(len(nodes)):
            if nodes[index].left == 0:
                start, stop = spans[index, block, 0], spans[index, block, 1]
                value = nodes[index].value
                for row in window(order[buds[index].side], start, stop - start):
                    raw[row] += value


@kernel
def list_rows(
    leaves: np.ndarray, buds: np.ndarray, order: np.ndarray, spans: np.ndarray, rows: np.ndarray
) -> None:
    """Overwrite `rows` with those of all `leaves`, one leaf after another."""
    count = 0
    for leaf in leaves:
        for block in range(spans.shape[1]):
            start, stop = spans[leaf, block, 0], spans[leaf, block, 1]
            for row in window(order[buds[leaf].side], start, stop - start):
                rows[np.uint64(count)] = row
                count += 1
