"""Choosing each feature's bins, and sorting values into them.

A value goes to the first bin whose upper *edge* it does not exceed. Categories are the numbers
0, 1, 2 and so on by now, and each has its own bin.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastml._kernels.histogram.binning import RUN, assign_bins
from fastml._kernels.histogram.prediction import LEAST_SWEPT_ROWS, SWEEP_ROWS
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._support.threads import run_blocks

MOST_SAMPLED_ROWS = 200_000  # scikit-learn's constant
FEATURES_PER_CACHE_LINE = 8
VALUES_PER_TASK = 2**17
LARGEST = np.finfo(np.float64).max


class Bins:
    """The `edges` of all features, one after another, and how many each has.

    Features that are not `used` get no edges. Their values are not read, nor their bins written.
    """

    def __init__(self, edges: np.ndarray, n_edges: np.ndarray, used: Any = slice(None)) -> None:
        is_used = np.zeros(len(n_edges), bool)
        is_used[used] = True
        edges, n_edges = edges[is_used.repeat(n_edges)], n_edges * is_used
        self.features = np.flatnonzero(is_used)
        self.n_bins = n_edges.astype(np.int64) + 1
        self._edges, self._firsts = edges, np.cumsum(self.n_bins - 1) - n_edges
        n_runs = -(-self.n_bins // RUN)
        self._starts = RUN * np.concatenate([[0], np.cumsum(n_runs + (n_runs > 1))])
        self._table = aligned_zeros((self._starts[-1],), np.float64)
        self._table[:] = np.inf
        owners = np.arange(len(n_edges)).repeat(n_edges)
        places = np.arange(len(edges)) - self._firsts[owners]
        self._table[self._starts[owners] + places] = edges
        ends = np.flatnonzero(places % RUN == RUN - 1)
        self._table[self._starts[owners[ends] + 1] - RUN + places[ends] // RUN] = edges[ends]

    def upper_edges(self, features: np.ndarray, bins: np.ndarray) -> np.ndarray:
        """Return the greatest value of each of these bins."""
        is_last = bins == self.n_bins[features] - 1
        return np.append(self._edges, np.inf)[np.where(is_last, -1, self._firsts[features] + bins)]

    def assign(self, X: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Return (features, padded rows) bytes, for some rows of X or for all."""
        n_rows = len(X if rows is None else rows)
        bins = self.allocate(n_rows)

        def assign_block(start: int, stop: int) -> None:
            self.fill(X[start:stop] if rows is None else X[rows[start:stop]], bins, start)

        run_blocks(assign_block, n_rows, max(VALUES_PER_TASK // X.shape[1], 64))
        return bins

    def allocate(self, n_rows: int) -> np.ndarray:
        padding = SWEEP_ROWS if n_rows >= LEAST_SWEPT_ROWS else 0
        return np.empty((len(self.n_bins), n_rows + padding), np.uint8)

    def fill(self, X: np.ndarray, bins: np.ndarray, first: int = 0) -> None:
        """Overwrite the `bins` of `features`, from row `first` on."""
        columns, is_ready = self.features, X.dtype == np.float64 and X.flags.c_contiguous
        if not is_ready and 2 * len(columns) < X.shape[1]:  # convert only what the trees read
            X, columns = X[:, columns], np.arange(len(columns))
        values = np.ascontiguousarray(X, np.float64)
        assign_bins(values, columns, self.features, self._table, self._starts, bins, first)


def find_edges(
    X: np.ndarray,
    rows: np.ndarray | None,
    weights: np.ndarray | None,
    n_categories: Mapping[int, int],
    max_bins: int,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the arguments of `Bins`, from some rows of X or from all, which have `weights`."""
    rows = np.arange(len(X)) if rows is None else rows
    if weights is not None:
        weights = np.abs(weights)
    if len(rows) > MOST_SAMPLED_ROWS:
        chances = None if weights is None else weights / weights.sum()
        drawn = np.random.RandomState(seed).choice(len(rows), MOST_SAMPLED_ROWS, p=chances)
        rows, weights = np.sort(rows[drawn]), None
    elif weights is not None:
        rows, weights = rows[weights > 0], weights[weights > 0]
    levels = np.linspace(0, 100, int(max_bins) + 1)[1:-1] / 100

    def search(first: int, stop: int) -> list[np.ndarray]:
        columns = np.array(X[rows, first:stop].T, np.float64, order="C")
        return [
            np.arange(n_categories[j] - 1) + 0.5
            if j in n_categories
            else _numeric_edges(column, weights, levels)
            for j, column in enumerate(columns, first)
        ]

    # Narrow data goes a few features at a time, lest the threads together copy all of it.
    block = max(min(FEATURES_PER_CACHE_LINE, X.shape[1] // 4), VALUES_PER_TASK // len(rows), 1)
    found = [edges for some in run_blocks(search, X.shape[1], block) for edges in some]
    return np.concatenate(found), np.array([len(edges) for edges in found], np.uint8)


def _numeric_edges(
    values: np.ndarray, weights: np.ndarray | None, levels: np.ndarray
) -> np.ndarray:
    """Give each distinct value a bin if there are enough, or else cut at quantiles."""
    if weights is None:
        values.sort()
        values = values[: np.searchsorted(values, np.nan)]
    else:
        present = np.flatnonzero(~np.isnan(values))
        order = present[np.argsort(values[present])]
        values, weights = values[order], weights[order]
    is_last = values[:-1] != values[1:]
    if np.count_nonzero(is_last) <= len(levels):
        lower = np.flatnonzero(is_last)
        return _between(values[lower], values[lower + 1])
    if weights is None:
        wanted = levels * len(values)
        lower, upper = np.ceil(wanted).astype(np.intp) - 1, wanted.astype(np.intp)
    else:
        running = np.cumsum(weights)
        lower = np.searchsorted(running, levels * running[-1], "left")
        upper = np.searchsorted(running, levels * running[-1], "right")
    return np.unique(_between(values[lower], values[np.minimum(upper, len(values) - 1)]))


@np.errstate(invalid="ignore")  # between the two infinities
def _between(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Return midpoints that part even neighbouring floats, and are never positive infinity."""
    middle = np.fmin(lower / 2 + upper / 2, LARGEST)
    return np.where(middle < upper, middle, lower)
