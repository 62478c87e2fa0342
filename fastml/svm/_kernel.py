"""A kernel function on the training rows or the support vectors, evaluated on the thread pool."""

import math

import numpy as np

from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.spatial.tiles import QUERY_GROUP
from fastml._kernels.svm.dense import WIDTH
from fastml._kernels.svm.functions import LINEAR, POLYNOMIAL, PRECOMPUTED, RBF, SIGMOID, Function
from fastml._kernels.svm.passes import BLOCK_ROWS, Scratch, kernel_pass
from fastml._kernels.svm.rows import Rows
from fastml._support.config import thread_count
from fastml._support.threads import run_tasks
from fastml.svm._rows import row_length

KINDS = {
    "linear": LINEAR,
    "poly": POLYNOMIAL,
    "rbf": RBF,
    "sigmoid": SIGMOID,
    "precomputed": PRECOMPUTED,
}
# In multiply-adds: the last step of one value, and tasks of about 0.1 and 50 ms.
_FUNCTION_COST, _SHORTEST_TASK, _LONGEST_TASK = 20, 2e6, 1e9
# Below this cost, computing a value again is as fast as keeping it.
_DEAR_VALUE = 128
# Each share of the queries fills the tiles anew, which for wide rows costs as much as 50 queries.
_FEWEST_QUERIES, _MOST_QUERIES = 128, 1024
_NO_WEIGHTS = np.empty((0, 0))


class Kernel:
    """K(query, row) for any queries in the layout of `rows`."""

    def __init__(self, function: Function, rows: Rows) -> None:
        self.function, self.rows = function, rows
        is_compressed = len(rows.starts) > 0
        n_features = 0 if function.kind == PRECOMPUTED else rows.dense.shape[1]
        self._n_lines, self._n_mapped = n_features, 0
        self.cost = _FUNCTION_COST + n_features
        if is_compressed:
            longest = int(np.diff(rows.starts).max(initial=0))
            self._n_lines, self._n_mapped = min(n_features, WIDTH * longest) + 2, n_features
            self.cost = _FUNCTION_COST + int(3 * row_length(rows))
        # A pass leaves its map of the features zero, and a new one may cost more than a query.
        self._spare_maps: list[np.ndarray] = []
        # A precomputed value is dear too: it comes from anywhere in memory.
        self.is_dear = self.cost >= _DEAR_VALUE or function.kind == PRECOMPUTED

    def add_sums(
        self,
        queries: Rows,
        asked: np.ndarray,
        chosen: np.ndarray,
        weights: np.ndarray,
        places: np.ndarray,
        out: np.ndarray,
    ) -> None:
        """Add sum_j weights[k, j] K(asked[i], chosen[j]) to `out[places[j // WIDTH, k], i]`."""
        span = WIDTH * max(1, int(_LONGEST_TASK / (_FEWEST_QUERIES * WIDTH * self.cost)))
        for j in range(0, len(chosen), span):
            part = np.ascontiguousarray(weights[:, j : j + span])
            self._run(queries, asked, chosen[j : j + span], part, places[j // WIDTH :].ravel(), out)

    def sums(self, asked: np.ndarray, chosen: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return sum_j weights[j] K(asked[i], chosen[j]), where both are among the own rows."""
        out, places = np.zeros((1, len(asked))), np.zeros((len(chosen) // WIDTH + 1, 1), np.intp)
        self.add_sums(self.rows, asked, chosen, weights[None], places, out)
        return out[0]

    def tabulate(
        self,
        queries: Rows,
        asked: np.ndarray,
        chosen: np.ndarray,
        places: np.ndarray,
        out: np.ndarray,
    ) -> None:
        """Write K(asked[i], chosen[j]) to `out[places[j], i]`."""
        self._run(queries, asked, chosen, _NO_WEIGHTS, places, out)

    def _run(
        self,
        queries: Rows,
        asked: np.ndarray,
        chosen: np.ndarray,
        weights: np.ndarray,
        places: np.ndarray,
        out: np.ndarray,
    ) -> None:
        if not (len(asked) and len(chosen)):
            return
        length = 3 * row_length(queries) if len(queries.starts) else self._n_lines
        n_threads, share, per_wave = self._divide(
            len(asked), max(len(chosen), WIDTH) * (_FUNCTION_COST + length)
        )

        def task(unclaimed: np.ndarray) -> None:
            space = aligned_zeros((BLOCK_ROWS + self._n_lines, WIDTH), np.float64)
            try:
                lines = self._spare_maps.pop()
            except IndexError:
                lines = np.zeros(self._n_mapped, np.uint32)
            scratch = Scratch(space[:BLOCK_ROWS], space[BLOCK_ROWS:], lines)
            kernel_pass(
                self.function, queries, asked, self.rows, chosen,
                weights, places, unclaimed, share, scratch, out,
            )  # fmt: skip
            self._spare_maps.append(lines)

        n_shares = -(-len(asked) // share)
        for first in range(0, n_shares, per_wave):
            run_tasks(task, [np.array([min(first + per_wave, n_shares), first])] * n_threads)

    def _divide(self, n_queries: int, query_cost: float) -> tuple[int, int, int]:
        """Return the threads, the queries in a share, and the shares between looks for Ctrl-C.

        No value depends on the shares, so they may follow the number of threads.
        """
        n_threads = 1 if n_queries * query_cost < 2 * _SHORTEST_TASK else thread_count()
        most: float = _MOST_QUERIES if self.is_dear else _FEWEST_QUERIES
        if self.function.kind == PRECOMPUTED:
            most = QUERY_GROUP  # it has no tiles, and reads fastest along its rows
        most = min(most, _LONGEST_TASK / query_cost)
        shares_per_thread = math.ceil(n_queries / (most * n_threads))
        share = max(QUERY_GROUP, math.ceil(n_queries / (shares_per_thread * n_threads)))
        return n_threads, share, n_threads * math.ceil(_LONGEST_TASK / (share * query_cost))
