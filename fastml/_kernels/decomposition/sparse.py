"""Products that visit only the nonzeros of a matrix.

Idea. A row of A B is the sum of the rows of B that the row's nonzeros name, each scaled. Lanes run
across the columns of B, and the sum stays in registers. Fetching the rows of B is the cost, so many
rows of A use one panel of them while it is in the cache.

Layout. A is in compressed rows: row i holds `values[starts[i]:starts[i + 1]]`, in those `columns`.
The rows of B are padded with zeros to whole registers. Cost: k / lanes multiply-adds per nonzero.
"""

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.primitives import simd

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]  # values, columns (uint32), starts (uint64)
# The rest of a row's values and columns, the column at which to stop, and whether a sum was begun.
Run = tuple[np.ndarray, np.ndarray, int, bool]
LOOK_AHEAD = 256  # nonzeros are fetched so far ahead, or the loops would wait for memory


@compact_kernel
def multiply_rows(
    A: Rows, B: np.ndarray, panel: int, cursors: np.ndarray, product: np.ndarray
) -> None:
    """Write A (n, d) times B (d, k padded) into `product` (n, k).

    A band of rows, one for each of the uint64 `cursors`, meets `panel` rows of B at a time.
    """
    values, columns, starts = A
    for top in range(0, len(product), len(cursors)):
        band = product[top : top + len(cursors)]
        for i in range(len(band)):
            cursors[i] = starts[top + i]
        for end in range(panel, len(B) + panel, panel):
            for i in range(len(band)):
                first, last = cursors[i], starts[top + i + 1]
                run = values[first:last], columns[first:last], end, end > panel
                cursors[i] += _add_run(run, B, band[i])


@helper
def _add_run(run: Run, B: np.ndarray, result: np.ndarray) -> np.uint64:
    """Combine the rows of B that the run names, in the widest vectors that fit. Count them."""
    done, count = 0, np.uint64(0)
    while done < B.shape[1]:
        if done + simd.lanes(B, 8) <= B.shape[1]:
            done, count = _combine_rows(run, B, done, result, simd.lanes(B, 8))
        elif done + simd.lanes(B, 4) <= B.shape[1]:
            done, count = _combine_rows(run, B, done, result, simd.lanes(B, 4))
        elif done + simd.lanes(B, 2) <= B.shape[1]:
            done, count = _combine_rows(run, B, done, result, simd.lanes(B, 2))
        else:
            done, count = _combine_rows(run, B, done, result, simd.lanes(B, 1))
    return count


@helper
def _combine_rows(
    run: Run, B: np.ndarray, first: int, result: np.ndarray, width: int
) -> tuple[int, np.uint64]:
    """Compute `width` elements of `result`, from `first` on. Return their end, and the count."""
    values, columns, end, adds = run
    room, p = len(result) - first, np.uint64(0)
    total = simd.load_first(result, first, room, width) if adds else simd.zeros(B, width)
    while p < np.uint64(len(values)) and columns[p] < end:
        simd.prefetch(values, np.int64(p) + LOOK_AHEAD)
        simd.prefetch(columns, np.int64(p) + LOOK_AHEAD)
        total = simd.fma(simd.load(B, (columns[p], first), width), values[p], total)
        p += np.uint64(1)
    simd.store_first(result, first, room, total)
    return first + width, p


@compact_kernel
def add_gram_product(A: Rows, vector: np.ndarray, product: np.ndarray) -> None:
    """Add A'A times `vector` (d,) onto `product` (d,): each row, times its score along `vector`."""
    values, columns, starts = A
    for i in range(len(starts) - 1):
        score = other = 0.0
        for p in range(starts[i], starts[i + 1]):  # two sums take turns, so that neither waits
            score, other = other, score + values[p] * vector[columns[p]]
        score += other
        for p in range(starts[i], starts[i + 1]):
            product[columns[p]] += values[p] * score


@compact_kernel
def sample_product(A: Rows, left: np.ndarray, right: np.ndarray, samples: np.ndarray) -> None:
    """Write the elements of left right' where A has a value into `samples`, laid out as those are.

    `left` is (n, k padded) and `right` is (d, k padded).
    """
    _, columns, starts = A
    for i in range(len(left)):
        for p in range(starts[i], starts[i + 1]):
            total = simd.zeros(left)
            for c in range(0, left.shape[1], simd.lanes(left)):
                total = simd.fma(simd.load(left, (i, c)), simd.load(right, (columns[p], c)), total)
            samples[p] = simd.total(total)


@compact_kernel
def compress_rows(X: np.ndarray, A: Rows) -> None:
    """Write the nonzeros of X (n, d) into A, whose `starts[0]` is 0 and which has a spare place."""
    values, columns, starts = A
    end = np.uint64(0)
    for i in range(len(X)):
        for j in range(X.shape[1]):
            values[end], columns[end] = X[i, j], j
            end += np.uint64(X[i, j] != 0)  # a zero is overwritten, which saves a branch
        starts[i + 1] = end
