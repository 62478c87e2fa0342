"""Products and squared distances between compressed rows and a tile.

Layout. The tile has a line only for the features that its own rows use, and `lines[feature]` says
which. All other features share line 0, which stays zero. So a million features need no more room
than a few.

Cost. One vector multiply-add for each non-zero value of a row.
"""

from typing import Any

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd import Vector
from fastml._kernels.spatial.products import CANCELLED
from fastml._kernels.svm.dense import WIDTH
from fastml._kernels.svm.rows import Rows

# While gamma times the squared lengths is below this, cancelling moves exp(-gamma d^2) by 1e-12.
HARMLESS_SIZE = 1e3


@subroutine
def fill_tile(rows: Rows, chosen: np.ndarray, lines: np.ndarray, tile: np.ndarray) -> None:
    """Write the chosen rows into the lanes of `tile`, and their squared lengths into its end."""
    n_lines = 1
    for lane in range(len(chosen)):
        row = chosen[lane]
        tile[-1, lane] = rows.squares[row]
        for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
            feature = np.uint32(rows.features[entry])
            if lines[feature] == 0:
                lines[feature] = n_lines
                simd.store(tile, (n_lines, 0), simd.zeros(tile, WIDTH))
                n_lines += 1
            tile[lines[feature], lane] = rows.values[entry]


@subroutine
def release_lines(rows: Rows, chosen: np.ndarray, lines: np.ndarray) -> None:
    """Undo what `fill_tile` wrote into `lines`."""
    for row in chosen:
        for feature in rows.features[rows.starts[row] : rows.starts[row + 1]]:
            lines[np.uint32(feature)] = 0


@subroutine
def multiply(
    rows: Rows, chosen: np.ndarray, lines: np.ndarray, tile: np.ndarray, block: np.ndarray
) -> None:
    """Write `block[i, lane]`, the product of row `chosen[i]` and that lane of the tile."""
    for i in range(len(chosen)):
        at, stop = np.uint64(rows.starts[chosen[i]]), np.uint64(rows.starts[chosen[i] + 1])
        # The rows lie anywhere in memory, so the next one is fetched during this one.
        ahead = rows.starts[chosen[min(i + 1, len(chosen) - 1)]]
        a = b = c = d = simd.zeros(tile, WIDTH)  # four sums, so that none waits for its last term
        while at + np.uint64(4) <= stop:
            simd.prefetch(rows.values, ahead)
            simd.prefetch(rows.features, ahead)
            a = _add_entry(rows, at, lines, tile, a)
            b = _add_entry(rows, at + np.uint64(1), lines, tile, b)
            c = _add_entry(rows, at + np.uint64(2), lines, tile, c)
            d = _add_entry(rows, at + np.uint64(3), lines, tile, d)
            at, ahead = at + np.uint64(4), ahead + 4
        for entry in range(at, stop):
            a = _add_entry(rows, entry, lines, tile, a)
        simd.store(block, (i, 0), (a + b) + (c + d))


@helper
def _add_entry(
    rows: Rows, entry: Any, lines: np.ndarray, tile: np.ndarray, total: Vector
) -> Vector:
    line = lines[np.uint32(rows.features[entry])]
    return simd.fma(simd.load(tile, (line, 0), WIDTH), rows.values[entry], total)


@subroutine
def products_to_distances(
    rows: Rows,
    chosen: np.ndarray,
    others: Rows,
    tiled: np.ndarray,
    tile: np.ndarray,
    gamma: float,
    block: np.ndarray,
) -> None:
    """Apply |x - y|^2 = |x|^2 + |y|^2 - 2 x.y, and measure anew where that cancels too much."""
    for i in range(len(chosen)):
        both = simd.load(tile, (len(tile) - 1, 0), WIDTH) + rows.squares[chosen[i]]
        distances = both - simd.load(block, (i, 0), WIDTH) * 2.0
        simd.store(block, (i, 0), simd.maximum(distances, 0.0))
        is_safe = (both * gamma < HARMLESS_SIZE) | (distances > both * CANCELLED)
        unsafe = simd.bits(~is_safe) & ((1 << len(tiled)) - 1)
        while unsafe:
            lane, unsafe = simd.lowest_one(unsafe), simd.drop_lowest_one(unsafe)
            block[i, lane] = _squared_distance(rows, chosen[i], others, tiled[lane])


@helper
def _squared_distance(rows: Rows, row: int, others: Rows, other: int) -> float:
    here, there, total = rows.starts[row], others.starts[other], 0.0
    end, other_end = rows.starts[row + 1], others.starts[other + 1]
    while here < end or there < other_end:
        feature = int(rows.features[here]) if here < end else 2**31
        other_feature = int(others.features[there]) if there < other_end else 2**31
        difference = 0.0
        if feature <= other_feature:
            difference, here = rows.values[here], here + 1
        if other_feature <= feature:
            difference, there = difference - others.values[there], there + 1
        total += difference * difference
    return total
