"""X as the kernels read it, with the mean and spread of its columns."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite

from fastml._kernels.linear.curvature import add_column_sums
from fastml._kernels.linear.rows import STRIP, TILE, Rows
from fastml._kernels.primitives.padding import round_up
from fastml._support.moments import dense
from fastml._support.sums import sum_tasks

# A task's work, in values read for one output. It must outweigh the table that it hands back.
LEAST_WORK, MOST_WORK, WORK_PER_TABLE_ENTRY = 2**18, 2**22, 12
# A column's size counts as at most so many times that of its usual value, among so many rows.
HEAVY_TAIL, SAMPLED_ROWS = 10.0, 64
# How many spreads a column's mean may lie from zero. Beyond, sums lose digits, or sweeps crawl.
SMOOTH_OFFSET, L1_OFFSET = 100.0, 1.0
_NO_SPARSE_ROWS = np.empty(0), np.empty(0, np.uint32), np.empty(0, np.uint64)


def as_rows(X: Any) -> Rows:
    """Wrap a C-ordered float array or a CSR matrix."""
    if not sparse.issparse(X):
        return Rows(X, *_NO_SPARSE_ROWS)
    columns = X.indices.view(np.uint32) if X.indices.itemsize == 4 else X.indices.astype(np.uint32)
    return Rows(np.empty((0, 0)), np.asarray(X.data, float), columns, X.indptr.astype(np.uint64))


def variances_from(means: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The difference is good to no more than a tiny share of the mean squares."""
    return np.maximum(squares - means**2, 1e-14 * squares)


class Design:
    """The training rows. Reading their moments also checks that they are finite."""

    def __init__(self, X: Any, weights: np.ndarray, owner: str) -> None:
        self.n_rows, self.n_features = X.shape
        self.is_sparse = sparse.issparse(X)
        self.n_values = X.nnz if self.is_sparse else X.size
        self.origin = np.zeros(self.n_features)  # what has been taken from each column
        self._survey(X, weights)
        if not np.isfinite(self.variances).all():
            assert_all_finite(X, input_name="X", estimator_name=owner)
            raise ValueError("The values of X are so large that their squares overflow. Rescale X.")

    def remove_offsets(self, weights: np.ndarray, spreads_allowed: float) -> None:
        """Shift a copy of X, if a column's mean lies more than so many spreads from zero."""
        is_far = self.means**2 > spreads_allowed**2 * self.variances
        if is_far.any() and self.is_sparse:  # only a column without zeros can move in place
            is_far &= np.bincount(self.X.indices, minlength=self.n_features) == self.n_rows
        if not is_far.any():
            return
        self.origin = np.where(is_far, self.means, 0.0).astype(self.X.dtype).astype(float)
        # A constant column should become exactly zero, and its mean may be off by rounding.
        heaviest = self.X[[weights.argmax()]]
        typical = (heaviest.toarray() if self.is_sparse else heaviest)[0]
        np.copyto(self.origin, typical, where=is_far & np.isclose(typical, self.means, 1e-9, 0))
        if self.is_sparse:
            values = self.rows.values - self.origin[self.X.indices]
            shifted = sparse.csr_array((values, self.X.indices, self.X.indptr), self.X.shape)
        else:
            shifted = self.X - self.origin.astype(self.X.dtype)
        self._survey(shifted, weights)

    def usual_sizes(self, about_centre: bool) -> np.ndarray:
        """Return each column's root mean square, cut down where a few far rows make it up."""
        sizes = np.sqrt(self.variances + (0.0 if about_centre else self.means**2))
        large = np.flatnonzero(sizes > HEAVY_TAIL)
        if not len(large):
            return sizes
        sample = dense(self.some_rows()[:, large])
        sample = np.sort(abs(sample - (np.median(sample, axis=0) if about_centre else 0)), axis=0)
        # The median of those that are not zero, since most values of a sound column may be.
        middles = (np.count_nonzero(sample == 0, axis=0) + len(sample) - 1) // 2
        sizes[large] = np.minimum(sizes[large], HEAVY_TAIL * sample[middles, range(len(large))])
        return sizes

    def some_rows(self) -> Any:
        return self.X[np.linspace(0, self.n_rows - 1, min(SAMPLED_ROWS, self.n_rows), dtype=int)]

    def moments(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the variance of each column, for weights (n,) that add up to one."""
        means, squares = self.column_sums(weights)
        return means.copy(), variances_from(means, squares)

    def column_sums(self, weights: np.ndarray) -> np.ndarray:
        """Return the weighted sums of the columns, above those of their squares."""
        width = round_up(self.n_features, STRIP)

        def sum_block(start: int, stop: int) -> np.ndarray:
            sums = np.zeros((2, width))
            add_column_sums(self.rows, start, stop, weights, sums, sums.reshape(width, 2))
            return sums

        sums = self.sum_blocks(sum_block, 2 * width)
        return (sums.reshape(width, 2).T if self.is_sparse else sums)[:, : self.n_features]

    def sum_blocks(
        self, task: Callable[[int, int], np.ndarray], table_size: int, n_outputs: int = 1
    ) -> np.ndarray:
        """Return the sum of `task(start, stop)`, of `table_size` values, over blocks of rows."""
        work = self.n_values * (3 + n_outputs) // 4
        per_task = max(min(work // 8, MOST_WORK), LEAST_WORK, WORK_PER_TABLE_ENTRY * table_size)
        n_tasks = round_up(work // per_task, 2) if work >= 2 * per_task else 1
        block = round_up(-(-self.n_rows // n_tasks), TILE)
        starts = range(0, self.n_rows, block)
        return sum_tasks(lambda i: task(i, min(i + block, self.n_rows)), starts, 8 * table_size)

    def _survey(self, X: Any, weights: np.ndarray) -> None:
        self.X, self.rows = X, as_rows(X)
        self.means, self.variances = self.moments(weights)
