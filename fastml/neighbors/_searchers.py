"""The ways to search. All fill a block's lists with the same rows, and differ only in speed."""

from typing import Any

import numpy as np
from scipy import sparse

from fastml._kernels.neighbors.found import NO_ROW, Found, empty_lists, offer_rows
from fastml._kernels.neighbors.sparse_search import Compressed, InvertedRows, search_sparse
from fastml._kernels.neighbors.tree_search import MOST_STEPS_DOWN, WideTree, search_tree
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.spatial.kd_tree import LEAF_SIZE
from fastml._kernels.spatial.metrics import BOX_GROUP, MANHATTAN, Metric
from fastml._kernels.spatial.pairwise import measure_rows, scratch_for
from fastml.neighbors._kd_tree import build_kd_tree, merge_upwards, tree_order

# The distances that a scan holds at a time: they stay in the second-level cache.
SCAN_PAIRS = 2**16


class Searcher:
    most_queries = 4096  # in one block

    def search(self, queries: Any, found: Found) -> None:
        """Offer each query's list every row that can get into it."""
        raise NotImplementedError

    def cycles(self, k: int) -> float:
        """Estimate the cost of one query. It picks the searcher and the size of its tasks."""
        raise NotImplementedError

    def order(self, queries: Any) -> np.ndarray:
        """Return the order in which the queries are best searched."""
        return np.arange(queries.shape[0], dtype=np.int64)


class Scan(Searcher):
    """Measures every pair. It needs no index, and takes any metric."""

    def __init__(self, points: np.ndarray, metric: Metric) -> None:
        self._points, self._metric = points, metric

    def search(self, queries: np.ndarray, found: Found) -> None:
        queries = queries.astype(np.float64, copy=False)
        n_rows, n_features = self._points.shape
        step = min(n_rows, LEAF_SIZE * max(1, SCAN_PAIRS // LEAF_SIZE // len(queries)))
        scratch, distances = scratch_for(n_features), np.empty((len(queries), step))
        for first in range(0, n_rows, step):
            rows = np.arange(first, min(first + step, n_rows), dtype=np.int64)[None]
            counts = np.array([rows.size], np.int64)
            measure_rows(self._points, rows, counts, queries, self._metric, scratch, distances)
            offer_rows(found, rows, counts, distances)

    def cycles(self, k: int) -> float:
        return len(self._points) * (self._points.shape[1] / 4 + 2) + 200 * k


class TreeSearch(Searcher):
    """Prunes by the boxes of a kd-tree. It needs more than `FEWEST_ROWS` rows."""

    FEWEST_ROWS = BOX_GROUP * LEAF_SIZE
    N_PROBES = 16
    QUERY_CELL = 512

    def __init__(self, points: np.ndarray, metric: Metric) -> None:
        self._points, self._metric = points, metric
        self._cycles: dict[int, float] = {}
        rows, tiles, lower, upper = build_kd_tree(points, metric.scales)
        first_leaf = len(lower) // 2
        lowest_rows = np.full(len(lower), NO_ROW, np.int64)
        leaf_starts = np.arange(0, len(rows), LEAF_SIZE)
        lowest_rows[first_leaf : first_leaf + len(tiles)] = np.minimum.reduceat(rows, leaf_starts)
        merge_upwards(lowest_rows, np.minimum)
        first_root = 2 ** ((first_leaf.bit_length() - 1) % 3)
        for unused in slice(first_root), slice(2 * first_root, BOX_GROUP):
            lowest_rows[unused], lower[unused], upper[unused] = NO_ROW, np.inf, -np.inf
        self._tree = WideTree(rows, tiles, _in_groups(lower), _in_groups(upper), lowest_rows)

    def search(self, queries: np.ndarray, found: Found) -> None:
        self.count_opened_nodes(queries, found)

    def cycles(self, k: int) -> float:
        """How well boxes prune depends on the data, so try some training rows as queries."""
        if k not in self._cycles:
            probes = self._points[:: len(self._points) // self.N_PROBES]
            # One more, as each finds itself. A radius is taken to hold a few dozen rows.
            found = empty_lists((k or 30) + 1, np.full(len(probes), np.inf))
            n_opened = self.count_opened_nodes(probes, found) / len(probes)
            self._cycles[k] = n_opened * (10 * probes.shape[1] + 80) + 200 * k
        return self._cycles[k]

    def order(self, queries: np.ndarray) -> np.ndarray:
        """Queries that follow each other then find the same leaves in the cache."""
        if queries is self._points:
            return self._tree.rows
        return tree_order(queries, self._metric.scales, leaf_size=self.QUERY_CELL)

    def count_opened_nodes(self, queries: np.ndarray, found: Found) -> int:
        waiting = aligned_zeros((MOST_STEPS_DOWN, BOX_GROUP), np.float64)
        queries = np.ascontiguousarray(queries, np.float64)
        return search_tree(self._tree, self._metric, queries, found, waiting)


def _in_groups(corners: np.ndarray) -> np.ndarray:
    groups = aligned_zeros((len(corners) // BOX_GROUP, corners.shape[1], BOX_GROUP), np.float64)
    groups[:] = corners.reshape(len(groups), BOX_GROUP, -1).transpose(0, 2, 1)
    return groups


def compressed(matrix: Any, metric: Metric) -> Compressed:
    """Unpack a CSR or CSC matrix, and apply the metric's scale, a power of two."""
    if max(matrix.shape) > 2**32:
        raise ValueError(f"Sparse input can have 2**32 rows and columns, not {matrix.shape}.")
    values = matrix.data if metric.scales[0] == 1 else matrix.data * metric.scales[0]
    indices = matrix.indices
    indices = indices.view(np.uint32) if indices.dtype == np.int32 else indices.astype(np.uint32)
    return Compressed(matrix.indptr.astype(np.int64), indices, values)


class SparseSearch(Searcher):
    """Bounds all distances through the columns that a query shares with each row."""

    def __init__(self, points: Any, metric: Metric) -> None:
        self._metric = metric
        by_row, narrow = compressed(points, metric), points
        # Hashed features leave most columns empty. Those then share one slot, the last.
        self._used = np.unique(points.indices) if points.shape[1] > points.nnz else None
        if self._used is not None:
            parts = points.data, self._slots(points.indices), points.indptr
            narrow = sparse.csr_array(parts, (points.shape[0], len(self._used) + 1))
        by_column = compressed(narrow.tocsc(), metric)
        with np.errstate(over="ignore"):
            terms = abs(by_row.values) if metric.kind == MANHATTAN else by_row.values**2
        sizes = sparse.csr_array((terms, points.indices, points.indptr), points.shape).sum(axis=1)
        slack = (points.shape[1] + 8) * 2.0**-50
        self._index = InvertedRows(metric.kind, slack, by_row, by_column, sizes)
        self._cycles = 3.0 * (len(sizes) + (np.diff(by_column.starts) ** 2.0).sum() / len(sizes))

    def search(self, queries: Any, found: Found) -> None:
        slots, overlaps = self._slots(queries.indices), np.empty(len(self._index.sizes))
        search_sparse(self._index, compressed(queries, self._metric), slots, found, overlaps)

    def cycles(self, k: int) -> float:
        return self._cycles + 2000 * k

    def _slots(self, columns: np.ndarray) -> np.ndarray:
        if self._used is None:
            return columns.astype(np.int64)
        first, stop = (self._used.searchsorted(columns, side) for side in ("left", "right"))
        return np.where(first < stop, first, len(self._used))


class Precomputed(Searcher):
    """Takes each query as its distances to all rows."""

    def __init__(self, n_rows: int) -> None:
        self._rows = np.arange(n_rows, dtype=np.int64)[None]
        self.most_queries = 1 + 4 * SCAN_PAIRS // n_rows  # a block is copied

    def search(self, queries: np.ndarray, found: Found) -> None:
        counts = np.array([self._rows.size], np.int64)
        offer_rows(found, self._rows, counts, np.ascontiguousarray(queries, np.float64))

    def cycles(self, k: int) -> float:
        return 2.0 * self._rows.size + 200 * k
