"""Shortlists from BLAS's inner products, for wide rows that 16-bit codes cannot tell apart.

|x|^2 + |q|^2 - 2 x.q errs by less than a known share of |x|^2 + |q|^2, in whatever order BLAS adds.
Without that share it is a *floor* under the squared distance. A query lists the rows with the
lowest floors, and no row that it leaves out lies nearer than the next floor.
"""

from collections.abc import Callable

import numpy as np

from fastml._kernels.neighbors.found import LONGEST_SORTED, Found, empty_lists, offer_rows
from fastml._kernels.neighbors.results import sort_by_distance
from fastml._kernels.primitives.quicksort import STACK_SIZE
from fastml._kernels.spatial.metrics import Metric
from fastml._support.threads import one_blas_thread, run_blocks
from fastml.neighbors._searchers import SCAN_PAIRS, SCAN_VALUES, Searcher
from fastml.neighbors._two_stages import Candidates, TwoStageSearch

SPARE_ROWS = 8  # for ties at the k-th distance
# Squared lengths beyond the first could overflow a product, and the second covers all underflow.
HUGE, TINY = 1e300, 1e-290


def product_cycles(points: np.ndarray, k: int) -> float:
    """Estimate a query's cost: a product with every row, and each listed row."""
    n_rows, n_features = points.shape
    return n_rows * (n_features / 7 + 2) + (k + 6) * (n_features + 500)


class ProductSearch(TwoStageSearch):
    """Finds the k nearest rows, but not those in a radius."""

    most_queries = 256

    def __init__(
        self, points: np.ndarray, metric: Metric, slower: Callable[[int], Searcher]
    ) -> None:
        super().__init__(points, metric, slower)
        self._is_scaled = bool((metric.scales != 1).any())
        self._rounding = (points.shape[1] + 8) * 2.0**-50
        self._most_rows = max(SCAN_VALUES // points.shape[1], 32)

        def halves(start: int, stop: int) -> np.ndarray:
            return self._halved_squares(self._scaled(points[start:stop]))

        with one_blas_thread():
            self._halves = np.concatenate(run_blocks(halves, len(points), self._most_rows))

    def cycles(self, k: int) -> float:
        return product_cycles(self._points, k)

    @np.errstate(over="ignore", invalid="ignore")
    def _candidates(self, queries: np.ndarray, found: Found) -> Candidates:
        """The lists rank by half the floor, less the query's own part of that."""
        n_rows, n_listed = len(self._points), found.k + SPARE_ROWS
        lists = empty_lists(n_listed, np.full(len(queries), np.inf))
        queries, step = self._scaled(queries), min(2 * SCAN_PAIRS // len(queries), self._most_rows)
        with one_blas_thread():
            own = self._halved_squares(queries)
            for start in range(0, n_rows, step):
                block = queries @ self._scaled(self._points[start : start + step]).T
                np.subtract(self._halves[start : start + step], block, out=block)
                rows = np.arange(start, start + block.shape[1], dtype=np.int64)[None]
                offer_rows(lists, rows, np.array([rows.size], np.int64), block)
        if n_listed > LONGEST_SORTED:
            sort_by_distance(lists, np.empty(STACK_SIZE, np.int64))
        floors, scale = lists.distances[:, :n_listed], own + self._halves.max()
        is_usable = (scale < HUGE) & (n_listed <= n_rows)
        # The spare rows are measured only if rounding could hide their place among the k nearest.
        is_close = floors[:, :-1] <= (floors[:, found.k - 1] + 4 * self._rounding * scale)[:, None]
        counts = is_close.sum(axis=1, dtype=np.int64) * is_usable
        left_out = 2 * (floors[np.arange(len(counts)), counts] + own) - TINY
        reaches = np.where(is_usable, np.sqrt(np.maximum(left_out, 0.0)), 0.0)
        return Candidates(lists.rows, counts, lambda needed: needed < reaches)

    @np.errstate(over="ignore")
    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        return rows * self._metric.scales if self._is_scaled else np.asarray(rows, np.float64)

    @np.errstate(over="ignore")
    def _halved_squares(self, rows: np.ndarray) -> np.ndarray:
        """Return |x|^2 / 2, less the share that covers the rounding of both stages."""
        return np.vecdot(rows, rows) * (0.5 - self._rounding)
