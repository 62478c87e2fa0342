"""Greedy k-means++, with scikit-learn's random draws."""

from typing import Any

import numpy as np

from fastml._kernels.cluster.distances import GROUP, LANES
from fastml._kernels.cluster.potentials import Coverage
from fastml._kernels.cluster.seeding import BATCH, PASS, Search, choose_centres
from fastml._kernels.primitives.board import new_board, open_stage
from fastml._support.config import thread_count
from fastml._support.team import run_team
from fastml.cluster._rows import Rows, as_rows
from fastml.cluster._tasks import LONGEST_TASK, SHORTEST_TASK

# A draw reads the chunks' totals and one chunk: neither should be much of a whole pass.
LEAST_CHUNKS, MOST_CHUNK_ROWS = 128, 256
# Claiming a part moves a cache line between cores, so parts are few. Their work is in cycles.
PARTS_PER_THREAD, LEAST_PART_WORK, MOST_PART_WORK = 4, 20_000, 2_000_000


def chances(weights: np.ndarray) -> np.ndarray:
    """Return each row's share of the weights, in float64."""
    return np.divide(weights, weights.sum(dtype=np.float64), dtype=np.float64)


def kmeans_plusplus(
    X: Any, n_clusters: int, random_state: np.random.RandomState, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the numbers of the rows that seed the clusters. X and the weights are validated."""
    rows = as_rows(X)
    weights = np.ones(rows.n_rows, rows.weight_dtype) if weights is None else weights
    first = random_state.choice(rows.n_rows, p=chances(weights))
    draws = random_state.uniform(size=(n_clusters - 1, 2 + int(np.log(n_clusters))))
    search = _new_search(rows, weights, first, draws)
    _choose_together(rows, search)
    return search.chosen


def _new_search(rows: Rows, weights: np.ndarray, first: int, draws: np.ndarray) -> Search:
    chunk_rows = min(MOST_CHUNK_ROWS, GROUP * (1 + rows.n_rows // (GROUP * LEAST_CHUNKS)))
    n_chunks, (n_steps, n_trials) = -(-rows.n_rows // chunk_rows), draws.shape
    even_share = rows.n_rows * _row_work(rows) / (PARTS_PER_THREAD * thread_count())
    part_work = min(max(even_share, LEAST_PART_WORK), MOST_PART_WORK)
    return Search(
        coverage=Coverage(weights, np.full(rows.n_rows, np.inf)),
        draws=draws,
        chosen=np.full(n_steps + 1, first, np.intp),
        candidates=np.full(n_trials, first, np.intp),
        in_lanes=np.zeros(min(1 + n_trials, LANES), np.intp),
        potentials=np.empty((-(-n_trials // BATCH), n_chunks, LANES)),
        potential_before=np.zeros(n_chunks + 1),
        chunk_rows=chunk_rows,
        part_chunks=1 + int(part_work / (chunk_rows * _row_work(rows))),
    )


def _choose_together(rows: Rows, search: Search) -> None:
    board, inputs = new_board(), rows.for_seeding(len(search.in_lanes))
    board[PASS] = -1
    open_stage(board, 1)
    pass_work = rows.n_rows * _row_work(rows)
    part_work = search.part_chunks * search.chunk_rows * _row_work(rows)
    most_parts = 1 + int(LONGEST_TASK / part_work)
    n_useful = int(min(pass_work / part_work, len(search.chosen) * pass_work / SHORTEST_TASK))
    n_threads = min(thread_count(), max(n_useful, 1))
    run_team(lambda _: choose_centres(*inputs, search, board, most_parts), board, n_threads)


def _row_work(rows: Rows) -> float:
    return 2 * rows.row_length + 4
