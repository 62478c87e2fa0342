"""Products of a large matrix and a narrow one, cut into tasks for the pool.

The large matrix is an array of any layout, or what `compressed` returns. Hold BLAS to one thread
around these calls.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from fastml._kernels.decomposition.sparse import (
    Rows,
    add_gram_product,
    compress_rows,
    multiply_rows,
    sample_product,
)
from fastml._kernels.primitives.narrow_product import narrow_product, padded, padded_width
from fastml._support.sums import sum_tasks
from fastml._support.threads import run_blocks, run_tasks

ALL = slice(None)
VALUES_PER_STRIP = 2**18
FEWEST_STRIP_LINES = 256
NONZEROS_PER_TASK = 2**17
NONZEROS_PER_SUM = 8  # at least, where each task has sums of its own
# A band of sparse rows shares a panel of B. A row needs so many nonzeros in it to repay stopping.
ROWS_PER_BAND, BYTES_PER_PANEL, NONZEROS_PER_PANEL = 64, 2**16, 64
# BLAS is quicker with more columns in B, and quicker to call for fewer multiply-adds.
WIDEST_FOR_KERNEL, FEWEST_STEPS_FOR_KERNEL = 256, 2**20
# It is also quicker for short sums, and where the padded copy of B is not far smaller than A.
SHORTEST_SUM_FOR_KERNEL, ROWS_PER_PADDED_COLUMN = 16, 6


def multiply(A: Any, B: np.ndarray) -> np.ndarray:
    """Return A (n, d) times B (d, k), of one dtype."""
    if isinstance(A, np.ndarray):
        return A @ B if A.size * B.shape[1] < FEWEST_STEPS_FOR_KERNEL else _multiply_array(A, B)
    product, B = np.empty((A.shape[0], B.shape[1]), B.dtype), padded(B)
    columns_per_nonzero = A.shape[0] * A.shape[1] // (len(A.data) + 1) + 1
    panel = max(BYTES_PER_PANEL // max(B.strides[0], 1), NONZEROS_PER_PANEL * columns_per_nonzero)

    def multiply_part(part: Rows, rows: slice) -> None:
        multiply_rows(part, B, int(panel), np.empty(ROWS_PER_BAND, np.uint64), product[rows])

    _over_nonzeros(A, multiply_part)
    return product


def _multiply_array(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    times_B = multiplier(B, len(A))
    if len(A) < A.shape[1]:
        return over_strips(A.shape, B.shape[1], B.dtype, lambda i, j: times_B(A[i, j], j))
    # Each strip writes straight into the product: with few columns, a copy would cost as much.
    product, lines = np.empty((len(A), B.shape[1]), B.dtype), strip_lines(max(B.shape))
    run_blocks(lambda start, stop: times_B(A[start:stop], ALL, product[start:stop]), len(A), lines)
    return product


def multiplier(B: np.ndarray, n_rows: int) -> Callable[..., np.ndarray]:
    """Return the function `strip @ B[columns]`, for the strips of an array with so many rows."""
    width = B.shape[1]
    if not _suits_kernel(B, n_rows):
        return lambda strip, columns, out=None: np.matmul(strip, B[columns], out=out)
    B = padded(B)

    def times_B(strip: np.ndarray, columns: slice, out: np.ndarray | None = None) -> np.ndarray:
        product = np.empty((len(strip), width), B.dtype) if out is None else out
        narrow_product(strip.astype(B.dtype, copy=False), B[columns], product)
        return product

    return times_B


def _suits_kernel(B: np.ndarray, n_rows: int) -> bool:
    """Tell whether `narrow_product` is quicker than BLAS, for B and an A of so many rows."""
    depth, width = B.shape
    repays_padding = n_rows >= ROWS_PER_PADDED_COLUMN * padded_width(width, B.itemsize)
    is_large = depth >= SHORTEST_SUM_FOR_KERNEL and n_rows * B.size >= FEWEST_STEPS_FOR_KERNEL
    return width <= WIDEST_FOR_KERNEL and repays_padding and is_large


def gram(A: np.ndarray) -> np.ndarray:
    """Return A'A for a narrow A."""
    return multiply(A.T, A)


def gram_multiplier(A: Any) -> Callable[[np.ndarray], np.ndarray]:
    """Return the function `A' A vector`, which reads a sparse A only once."""
    if isinstance(A, np.ndarray):
        return lambda vector: multiply(A.T, multiply(A, vector[:, None]))[:, 0]
    # The order of the rows is free, and the CPU foresees the end of a loop that repeats its length.
    A = A[np.diff(A.indptr).argsort(kind="stable")]
    parts = _runs(A, max(NONZEROS_PER_TASK, NONZEROS_PER_SUM * A.shape[1]))

    def times_gram(vector: np.ndarray) -> np.ndarray:
        def multiply_part(run: tuple[Rows, slice]) -> np.ndarray:
            product = np.zeros_like(vector)
            add_gram_product(run[0], vector, product)
            return product

        return sum_tasks(multiply_part, parts, vector.nbytes)

    return times_gram


def product_at_nonzeros(A: Any, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the elements of left right' that stand where the values of the sparse A do."""
    samples, left, right = np.empty_like(A.data), padded(left), padded(right)
    _over_nonzeros(A, lambda part, rows: sample_product(part, left[rows], right, samples))
    return samples


def strip_lines(length: int) -> int:
    """Count the lines of that length which make one task."""
    return max(FEWEST_STRIP_LINES, VALUES_PER_STRIP // length)


def over_strips(
    shape: tuple[int, int], width: int, dtype: Any, compute: Callable[[slice, slice], np.ndarray]
) -> np.ndarray:
    """Cut a matrix across its longer side, and call `compute(rows, columns)` for each strip.

    It returns a new array with `width` sums over the columns for each of the rows. Return those
    sums for the whole matrix.
    """
    n_rows, n_columns = shape
    lines = strip_lines(max(min(shape), width, 1))
    if max(shape) <= lines:
        return compute(ALL, ALL)
    lines = math.ceil(max(shape) / math.ceil(max(shape) / lines))  # so that a few end together
    if n_rows < n_columns:
        strips = [slice(start, start + lines) for start in range(0, n_columns, lines)]
        return sum_tasks(lambda columns: compute(ALL, columns), strips, 8 * n_rows * width + 1)
    sums = np.empty((n_rows, width), dtype)

    def fill(start: int, stop: int) -> None:
        sums[start:stop] = compute(slice(start, stop), ALL)

    run_blocks(fill, n_rows, lines)
    return sums


def compressed(X: Any) -> Any:
    """Return an array or sparse matrix as compressed rows, with the narrowest indices."""
    if sparse.issparse(X):
        X = X.tocsr()
        values, columns, starts = X.data, X.indices, X.indptr
    elif X.flags.f_contiguous and not X.flags.c_contiguous:
        return compressed(compressed(X.T).T)
    else:
        room = np.count_nonzero(X != 0) + 1
        values, columns = np.empty(room, X.dtype), np.empty(room, np.uint32)
        starts = np.zeros(len(X) + 1, np.uint64)
        compress_rows(np.ascontiguousarray(X), (values, columns, starts))
        values, columns = values[:-1], columns[:-1].view(np.int32)
    index = np.int32 if max(len(values), *X.shape) < 2**31 else np.int64
    indices = columns.astype(index, copy=False), starts.astype(index, copy=False)
    return sparse.csr_array((values, *indices), shape=X.shape)


def transposed(A: Any) -> Any:
    """Return A' in the form that `multiply` takes."""
    return compressed(A.T) if sparse.issparse(A) else A.T


def _over_nonzeros(A: Any, task: Callable[[Rows, slice], None]) -> None:
    """Call `task(part, rows)` on the pool for all the rows of A."""
    run_tasks(lambda run: task(*run), _runs(A, NONZEROS_PER_TASK))


def _runs(A: Any, n_values: int) -> list[tuple[Rows, slice]]:
    """Cut A into runs of rows with about so many values. Return each, and its place."""
    columns = A.indices.astype(np.int32, copy=False).view(np.uint32)
    starts = A.indptr.astype(np.uint64)
    marks = np.arange(n_values, len(columns), n_values, dtype=np.uint64)
    cuts = starts.searchsorted(marks).tolist()
    runs = zip([0, *cuts], [*cuts, A.shape[0]], strict=True)
    return [((A.data, columns, starts[first : end + 1]), slice(first, end)) for first, end in runs]
