"""The ways to search. All fill a block's lists with the same rows, and differ only in speed."""

from typing import Any

import numpy as np

from fastml._kernels.neighbors.found import NO_ROW, Found, empty_lists, offer_rows
from fastml._kernels.neighbors.tree_search import MOST_STEPS_DOWN, WideTree, search_tree
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.spatial.kd_tree import LEAF_SIZE
from fastml._kernels.spatial.metrics import BOX_GROUP, Metric
from fastml._kernels.spatial.pairwise import measure_rows, scratch_for
from fastml._support.config import thread_count
from fastml._support.threads import run_tasks
from fastml.neighbors._kd_tree import build_kd_tree, merge_upwards, tree_order

# The distances that a scan holds at a time: they stay in the second-level cache.
SCAN_PAIRS = 2**16
SCAN_VALUES = 2**21  # the most that one of its tasks reads
FEW_IN_A_RADIUS = 32  # rows: what a radius is taken to hold until some queries have been tried


class Searcher:
    fewest_queries, most_queries = 1, 4096  # in one block

    def search(self, queries: Any, found: Found) -> None:
        """Offer each query's list every row that can get into it."""
        raise NotImplementedError

    def cycles(self, k: int) -> float:
        """Estimate the cost of one query. It picks the searcher and the size of its tasks."""
        raise NotImplementedError

    def order(self, queries: Any) -> np.ndarray | None:
        """Return the order in which the queries are best searched, if it matters."""
        return None


class Scan(Searcher):
    """Measures every pair. It needs no index, and takes any metric."""

    def __init__(self, points: np.ndarray, metric: Metric) -> None:
        self._points, self._metric = points, metric
        if points.size > SCAN_VALUES:  # better to split the rows than to read them all twice
            self.fewest_queries = 16

    def search(self, queries: np.ndarray, found: Found) -> None:
        """If this block of queries is the only one, the threads share its rows."""
        queries = queries.astype(np.float64, copy=False)
        points, metric, n_rows = self._points, self._metric, len(self._points)
        most_rows = min(SCAN_PAIRS // len(queries), SCAN_VALUES // points.shape[1])
        step = LEAF_SIZE * max(1, most_rows // LEAF_SIZE)

        def measure(first: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            rows = np.arange(first, min(first + step, n_rows), dtype=np.int64)[None]
            counts, out = np.array([rows.size], np.int64), np.empty((len(queries), rows.size))
            measure_rows(points, rows, counts, queries, metric, scratch_for(len(queries)), out)
            return rows, counts, out

        starts, at_a_time = range(0, n_rows, step), thread_count() if n_rows > step else 1
        for i in range(0, len(starts), at_a_time):
            for measured in run_tasks(measure, starts[i : i + at_a_time]):
                offer_rows(found, *measured)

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
            n_listed = (k or FEW_IN_A_RADIUS) + 1  # each finds itself too
            found = empty_lists(n_listed, np.full(len(probes), np.inf))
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
        first = total = 0
        while first < len(queries):
            first, n_opened = search_tree(self._tree, self._metric, queries, first, found, waiting)
            total += n_opened
        return total


def _in_groups(corners: np.ndarray) -> np.ndarray:
    groups = aligned_zeros((len(corners) // BOX_GROUP, corners.shape[1], BOX_GROUP), np.float64)
    groups[:] = corners.reshape(len(groups), BOX_GROUP, -1).transpose(0, 2, 1)
    return groups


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
