"""Applying trees to binned rows.

Idea. For many rows in a small tree it is quickest to *sweep*: hold the node that each row has
reached in a vector of bytes, and replay the tree's splits in the order they were made. Each moves
the rows that stand at its node, in three vector operations. Otherwise the rows *march*: all take
one step in turn, so that the CPU overlaps their loads, and those that arrive drop out.

Layout. Tree t is `nodes[starts[t] : starts[t + 1]]`, and adds to output `t % n_outputs`. Both ways
add the trees in order, so a row's score does not depend on its batch.
"""

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.histogram.binning import MISSING
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES
from fastml._kernels.primitives.records import Integer, Record
from fastml._kernels.primitives.windows import window

SWEEP_ROWS = 4 * REGISTER_BYTES
MOST_SWEPT_NODES = 256  # a byte must name each
LEAST_SWEPT_ROWS = 8


@helper
def goes_left(node: Record, code: Integer, subsets: np.ndarray) -> bool:
    """Tell whether a split sends a bin to the left."""
    if node.subset >= 0:
        byte = int(subsets[np.uint64(node.subset), np.uint64(code >> 3)])
        is_left = (byte >> (code & 7)) & 1 == 1
    else:
        is_left = code <= node.bin
    return is_left | ((code == MISSING) & node.missing_left)


@kernel
def add_trees(
    nodes: np.ndarray,
    starts: np.ndarray,
    subsets: np.ndarray,
    bins: np.ndarray,
    first_bin: int,
    line: np.ndarray,
    walkers: np.ndarray,
    raw: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Add the trees' values to `raw[:, start:stop]`, for the rows from `bins[:, first_bin]` on.

    Unless the rows are too few to sweep, `bins` has SWEEP_ROWS columns to spare. `line` is so many
    bytes of scratch, and `walkers` twice so many uint32.
    """
    for top in range(start, stop, SWEEP_ROWS):
        n_rows, output, at = min(SWEEP_ROWS, stop - top), 0, first_bin + top - start
        for t in range(len(starts) - 1):
            tree = window(nodes, starts[t], starts[t + 1] - starts[t])
            scores = window(raw[output], top, n_rows)
            output = output + 1 if output + 1 < len(raw) else 0
            if n_rows >= LEAST_SWEPT_ROWS and len(tree) <= MOST_SWEPT_NODES:
                _sweep(tree, subsets, bins, at, line)
                for i in range(n_rows):
                    scores[i] += tree[line[i]].value
            else:
                _march(tree, subsets, bins, at, n_rows, walkers)
                for i in range(n_rows):
                    scores[i] += tree[walkers[i]].value


@helper
def _march(
    tree: np.ndarray,
    subsets: np.ndarray,
    bins: np.ndarray,
    top: int,
    n_rows: int,
    walkers: np.ndarray,
) -> None:
    """Overwrite the first `walkers` with the leaf of each row from `top` on."""
    marching = window(walkers, SWEEP_ROWS, SWEEP_ROWS)
    for i in range(n_rows):
        walkers[i], marching[i] = 0, i
    n_marching = n_rows if len(tree) > 1 else 0
    while n_marching:
        n_left = 0
        for i in window(marching, 0, n_marching):
            node = tree[walkers[i]]
            code = np.int64(bins[np.uint64(node.feature), np.uint64(top + i)])
            child = np.uint64(node.left + 1 - int(goes_left(node, code, subsets)))
            walkers[i], marching[np.uint64(n_left)] = child, i
            n_left += int(tree[child].left != 0)
        n_marching = n_left


@helper
def _sweep(
    tree: np.ndarray, subsets: np.ndarray, bins: np.ndarray, top: int, line: np.ndarray
) -> None:
    """Overwrite `line` with the leaf of each row from `top` on."""
    reached = simd.zeros(line, SWEEP_ROWS)
    for left in range(1, len(tree), 2):
        parent = np.uint64(tree[left].parent)
        node = tree[parent]
        codes = window(bins[np.uint64(node.feature)], top, SWEEP_ROWS)
        if node.subset >= 0:  # no vector looks a bit up, so visit the rows at this node
            simd.store(line, 0, reached)
            for first in range(0, SWEEP_ROWS, REGISTER_BYTES):
                waiting = simd.bits(simd.load(line, first) == parent)
                while waiting:
                    i = np.uint64(first + simd.lowest_one(waiting))
                    line[i] = left + 1 - int(goes_left(node, np.int64(codes[i]), subsets))
                    waiting = simd.drop_lowest_one(waiting)
            reached = simd.load(line, 0, SWEEP_ROWS)
        else:
            wrap = int(node.missing_left)  # adding 1 makes MISSING the lowest byte
            is_left = simd.load(codes, 0, SWEEP_ROWS) + wrap <= int(node.bin) + wrap
            children = simd.where(is_left, simd.splat(np.uint8(left), SWEEP_ROWS), left + 1)
            reached = simd.where(reached == parent, children, reached)
    simd.store(line, 0, reached)


@kernel
def average_trees(
    nodes: np.ndarray,
    starts: np.ndarray,
    subsets: np.ndarray,
    bins: np.ndarray,
    is_fixed: np.ndarray,
    shares: np.ndarray,
    raw: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Like `add_trees`, but average over the features that are not fixed, by training rows.

    That is partial dependence (Friedman, Greedy Function Approximation, 2001). `shares` is
    scratch, as long as the largest tree.
    """
    for t in range(len(starts) - 1):
        tree, scores = window(nodes, starts[t], starts[t + 1] - starts[t]), raw[t % len(raw)]
        for row in range(start, stop):
            shares[0] = 1.0
            for index in range(len(tree)):
                node, share = tree[index], shares[index]
                if node.left == 0:
                    scores[row] += share * node.value
                    continue
                if is_fixed[node.feature]:
                    code = np.int64(bins[node.feature, row])
                    to_left = 1.0 if goes_left(node, code, subsets) else 0.0
                else:
                    to_left = tree[node.left].n_rows / node.n_rows
                shares[node.left], shares[node.left + 1] = share * to_left, share * (1 - to_left)
