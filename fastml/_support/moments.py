"""The mean and scatter of X, in one pass and without a copy of X.

Each block of rows is centred on its own mean and multiplied by itself. The scatter of X is the sum
of the blocks' scatters and the scatter of their means.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite

from fastml._kernels.moments.blocks import add_lower_triangle, centre_columns, survey_columns
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.primitives.narrow_product import narrow_product, padded_width
from fastml._support.memory import require_memory
from fastml._support.sums import sum_tasks

VALUES_PER_BLOCK = 2**17
FEWEST_BLOCK_ROWS = 512
BLOCKS_PER_TASK = 6
# With more features, a sum for each task takes too much memory, so BLAS shares out each product.
MOST_POOLED_FEATURES = 1024
FLOPS_PER_WIDE_BLOCK = 4e10
# A block whose columns spread less or more than this would underflow or overflow in float32.
SINGLE_SPREADS = 1e-12, 1e18


class Moments(NamedTuple):
    mean: np.ndarray  # (d,), float64
    scatter: np.ndarray  # (d, d), float64: the sum of (x - mean)(x - mean)' over the rows


def mean_and_scatter(X: Any, centre: bool = True, dtype: Any = None, origin: Any = 0.0) -> Moments:
    """Return the moments of X (n, d), an array of any layout and real dtype, or a CSR matrix.

    Without `centre`, the mean is taken to be zero. Blocks are multiplied in `dtype`: by default
    float32 for a float32 X whose squares fit, else float64. A constant column gets a scatter of
    exactly zero. NaN and infinity raise scikit-learn's error, so validation need not look for them.
    The mean is measured from `origin`, which can keep more of its digits.
    """
    n_rows, n_features = X.shape
    job = f"The covariance of {n_features:,} features"
    require_memory(3 * 8 * n_features**2, job, "Use fewer features.")
    dtype = dtype or (np.float32 if X.dtype == np.float32 else np.float64)
    with np.errstate(all="ignore"):
        first_row = dense(X[:1])[0]
        mean, scatter = _sum_blocks(X, first_row, dtype)
        mean += np.subtract(first_row, origin, dtype=np.float64)
        if not centre:
            scatter += np.outer(mean, mean) * n_rows
    if np.isfinite(np.diagonal(scatter)).all():
        return Moments(mean if centre else np.zeros(n_features), scatter)
    assert_all_finite(X, input_name="X")
    raise ValueError("The values of X are so large that their squares overflow. Rescale X.")


def dense(block: Any) -> np.ndarray:
    return block.toarray() if sparse.issparse(block) else block


def _sum_blocks(X: Any, origin: np.ndarray, dtype: Any) -> Moments:
    """The mean is measured from `origin`, a row of X."""
    n_rows, n_features = X.shape
    if is_pooled := n_features <= MOST_POOLED_FEATURES:
        block_rows = max(FEWEST_BLOCK_ROWS, VALUES_PER_BLOCK // n_features)
    else:
        block_rows = max(FEWEST_BLOCK_ROWS, int(FLOPS_PER_WIDE_BLOCK / n_features**2))
    starts = range(0, n_rows, block_rows)
    means = np.empty((len(starts), n_features))  # of the blocks, measured from the origin

    def sum_some(blocks: range) -> np.ndarray:
        total = np.zeros((n_features, n_features))
        buffer = _buffer(min(block_rows, n_rows), n_features, dtype)
        for b in blocks:
            rows = np.require(dense(X[starts[b] : starts[b] + block_rows]), dtype, ["C", "A"])
            with np.errstate(all="ignore"):
                mean_gaps = _add_block(rows, buffer, total)
                means[b] = np.subtract(rows[0], origin, dtype=np.float64) + mean_gaps
        return total

    blocks = range(len(starts))
    if is_pooled and len(blocks) > BLOCKS_PER_TASK:
        tasks = [blocks[b : b + BLOCKS_PER_TASK] for b in blocks[::BLOCKS_PER_TASK]]
        lower = sum_tasks(sum_some, tasks, 8 * n_features**2)
    else:
        lower = sum_some(blocks)
    scatter = lower + lower.T
    np.fill_diagonal(scatter, np.diagonal(lower))
    if len(blocks) == 1:
        return Moments(means[0], scatter)
    counts = np.diff([*starts, n_rows])
    mean = counts @ means / n_rows
    between = (means - mean) * np.sqrt(counts)[:, None]
    scatter += np.matmul(between.T, between, out=lower)
    return Moments(mean, scatter)


def _buffer(n_rows: int, n_features: int, dtype: Any) -> np.ndarray:
    return aligned_zeros((n_rows * padded_width(n_features, np.dtype(dtype).itemsize),), dtype)


def _add_block(rows: np.ndarray, buffer: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Add the scatter of `rows` to the lower triangle of `total`. Return their mean less row 0."""
    mean_gaps, spreads = np.zeros((2, rows.shape[1]), rows.dtype)
    survey_columns(rows, mean_gaps, spreads)
    columns = spreads.nonzero()[0].astype(np.uint32)
    if rows.dtype == np.float32 and (spreads.clip(*SINGLE_SPREADS) != spreads)[columns].any():
        return _add_block(
            rows.astype(np.float64), _buffer(len(rows), rows.shape[1], np.float64), total
        )
    mean_gaps /= len(rows)
    width = padded_width(len(columns), rows.itemsize)
    centred = buffer[: len(rows) * width].reshape(len(rows), width)
    centre_columns(rows, columns, mean_gaps, centred)
    live, product = centred[:, : len(columns)], np.empty((len(columns),) * 2, rows.dtype)
    if len(columns) > MOST_POOLED_FEATURES:
        np.matmul(live.T, live, out=product)
    else:
        narrow_product(centred.T, centred, product, lower=True)
    add_lower_triangle(product, columns, total)
    return mean_gaps
