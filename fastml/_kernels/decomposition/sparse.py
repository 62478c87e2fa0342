"""Products that visit only the nonzeros of a matrix.

Idea. A row of A B is the sum of the rows of B that the row's nonzeros name, each scaled. Lanes run
across the columns of B, and the sum stays in registers until the row ends.

Layout. A is in compressed rows: row i holds `values[starts[i]:starts[i + 1]]`, in those `columns`.
The rows of B are padded with zeros to whole registers. Cost: k / lanes multiply-adds per nonzero.
"""

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.primitives import simd

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]  # values, columns (uint32), starts (uint64)
LOOK_AHEAD = 256  # nonzeros are fetched so far ahead, or the loops would wait for memory


@compact_kernel
def multiply_rows(A: Rows, B: np.ndarray, product: np.ndarray) -> None:
    """Write A (n, d) times B (d, k padded) into `product` (n, k)."""
    values, columns, starts = A
    for i in range(len(product)):
        row = values[starts[i] : starts[i + 1]], columns[starts[i] : starts[i + 1]]
        done = 0
        while done < B.shape[1]:
            if done + simd.lanes(B, 4) <= B.shape[1]:
                done += _combine_rows(row, B, done, product[i], simd.lanes(B, 4))
            elif done + simd.lanes(B, 2) <= B.shape[1]:
                done += _combine_rows(row, B, done, product[i], simd.lanes(B, 2))
            else:
                done += _combine_rows(row, B, done, product[i], simd.lanes(B, 1))


@helper
def _combine_rows(
    row: tuple[np.ndarray, np.ndarray], B: np.ndarray, first: int, result: np.ndarray, width: int
) -> int:
    """Compute `width` elements of `result`, from the `first` on. Return that count."""
    values, columns = row
    total = simd.zeros(B, width)
    for p in range(len(values)):
        simd.prefetch(values, p + LOOK_AHEAD)
        simd.prefetch(columns, p + LOOK_AHEAD)
        total = simd.fma(simd.load(B, (columns[p], first), width), values[p], total)
    simd.store_first(result, first, len(result) - first, total)
    return width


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
