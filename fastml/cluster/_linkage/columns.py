"""Distances between a few long rows, which are the columns of a tall matrix."""

import numpy as np

from fastml._kernels.linkage.columns import GAPS, PRODUCTS, SQUARED_GAPS, sum_terms
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._support.threads import run_blocks
from fastml.cluster._linkage.distances import Distances

PADDING = 8  # whole registers and groups, on any CPU
STRIP_COLUMNS, TASK_TERMS = 32, 2**29
PANEL_VALUES, FEWEST_PANEL_ROWS = 2**11, 32
# Within this range, no square that matters has overflowed or vanished.
SAFE_SQUARES = 1e-50, 1e50


def between_long_rows(X: np.ndarray, metric: str) -> np.ndarray | None:
    """Return all distances between the rows of X, or None if this is not the way for them."""
    if 4 * len(X) > X.shape[1]:  # a few matrices must be smaller than X
        return None
    if metric in ("euclidean", "l2"):
        squares = _sum_over_pairs(X.T, SQUARED_GAPS)
        return np.sqrt(squares) if SAFE_SQUARES[0] < squares.max() < SAFE_SQUARES[1] else None
    if metric in ("manhattan", "cityblock", "l1"):
        totals = _sum_over_pairs(X.T, GAPS)
        return totals if totals.max() < np.inf else None
    if metric in ("cosine", "correlation"):  # in the two forms of `spatial.metrics`
        units = Distances(X, metric).points.T
        shared = _sum_over_pairs(units, PRODUCTS)
        is_near = shared > 0.5
        apart = _sum_over_pairs(units, SQUARED_GAPS) if is_near.any() else shared
        return np.where(is_near, apart * 0.5, 1 - shared)
    return None


def _sum_over_pairs(X: np.ndarray, term: int) -> np.ndarray:
    """Return the sums for all pairs of columns, with zeros on the diagonal."""
    X = np.require(X, np.float32 if X.dtype == np.float32 else np.float64, "A")
    (n_rows, n_columns), is_by_columns = X.shape, X.strides[0] < X.strides[1]
    values, steps = (X.T.ravel(), (1, n_rows)) if is_by_columns else (X.ravel(), (n_columns, 1))
    upper = np.zeros((n_columns, n_columns))

    def fill_strip(start: int, stop: int) -> None:
        height, width = (size + -size % PADDING for size in (stop - start, n_columns - start))
        panel = aligned_zeros((max(FEWEST_PANEL_ROWS, PANEL_VALUES // width), width), np.float64)
        sums = aligned_zeros((height, width), np.float64)
        step = 1 + TASK_TERMS // sums.size  # Ctrl-C is seen between the calls
        for first_row in range(0, n_rows, step):
            corner = values[first_row * steps[0] + start * steps[1] :]
            shape = min(step, n_rows - first_row), n_columns - start
            sum_terms(corner, steps, shape, term, panel, sums)
        upper[start:stop, start:] = np.triu(sums[: stop - start, : n_columns - start], 1)

    run_blocks(fill_strip, n_columns, STRIP_COLUMNS)
    return upper + upper.T
