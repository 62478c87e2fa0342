"""k-nearest and radius queries on an index: cutting them into tasks and gathering the answers.

In both, `X=None` stands for the training rows, none of which is then its own neighbour.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastml._kernels.neighbors.found import LONGEST_SORTED, NO_ROW, Found, empty_lists
from fastml._kernels.neighbors.results import deliver, pack, sort_by_distance, sort_by_row
from fastml._kernels.primitives.quicksort import STACK_SIZE
from fastml._kernels.spatial.metrics import NAN_EUCLIDEAN
from fastml._support.config import thread_count
from fastml._support.memory import require_memory
from fastml._support.threads import run_blocks
from fastml.neighbors._index import Index
from fastml.neighbors._searchers import FEW_IN_A_RADIUS, Searcher
from fastml.neighbors._space import unchanged

LEAST_TASK_CYCLES, MOST_TASK_CYCLES = 5e5, 3e8
TASK_ENTRIES = 2**17  # of the lists, which should stay in the cache
ENTRY_BYTES = 16
N_PROBES = 32
OVERFLOW = (
    "The distances from some rows to their neighbors are too large for float64. "
    "Scale the data, or remove its extreme values."
)


class Packed(NamedTuple):
    """The neighbours of some queries, end to end."""

    queries: np.ndarray
    counts: np.ndarray
    distances: np.ndarray
    rows: np.ndarray

    def keeping(self, is_kept: np.ndarray) -> "Packed":
        n_kept_before = np.r_[0, is_kept.cumsum()][np.r_[0, self.counts.cumsum()]]
        return Packed(
            self.queries, np.diff(n_kept_before), self.distances[is_kept], self.rows[is_kept]
        )


def k_nearest(index: Index, X: Any, k: int, nested: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return distances and rows, (queries, k), by distance and then by row.

    `nested` keeps the kernel's order among distances that only round to a tie. Each start of a
    list then holds just the rows that a shorter search finds.
    """
    queries = index.points if X is None else index.embed(X)
    n_queries, n_listed = queries.shape[0], k + (X is None)
    job = f"Listing {k:,} neighbors of {n_queries:,} rows"
    require_memory(ENTRY_BYTES * n_queries * k, job, "Ask for fewer, or query in batches.")
    searcher = index.searcher(n_listed, queries)
    order = searcher.order(queries)
    distances, rows = np.empty((n_queries, k)), np.empty((n_queries, k), np.int64)

    def search_block(start: int, stop: int) -> None:
        places = _places(order, start, stop)
        found = empty_lists(n_listed, np.full(len(places), np.inf))
        searcher.search(queries[start:stop] if order is None else _take(queries, places), found)
        if n_listed > LONGEST_SORTED:
            sort_by_distance(found, np.empty(STACK_SIZE, np.int64))
        _refuse_overflow(index, found)
        deliver(found, places, distances, rows)

    run_blocks(search_block, n_queries, _block_size(searcher, n_listed, n_queries, 2 * n_listed))
    if index.space.report is not unchanged:
        distances = index.space.report(distances)
        if not nested:
            _order_new_ties(distances, rows)
    return distances, rows


def within_radius(
    index: Index, X: Any, radii: np.ndarray, by_distance: bool, with_distances: bool
) -> list[Packed]:
    """Return the rows up to each query's radius, by row or else by distance and then by row."""
    queries = index.points if X is None else index.embed(X)
    n_queries, space = queries.shape[0], index.space
    searcher = index.searcher(0, queries)
    with np.errstate(over="ignore"):
        limits = space.measure(radii)
    is_converted = space.report is not unchanged

    def search(places: np.ndarray, capacity: int) -> Found:
        # A converted radius is a little uncertain: search further, and judge the distances.
        found = empty_lists(0, limits[places] * (1 + 1e-12 * is_converted), capacity)
        searcher.search(_take(queries, places), found)
        return found

    def finish(found: Found, places: np.ndarray) -> Packed:
        part = _sorted_and_packed(found, places, index.n_rows, by_distance, X is None)
        if is_converted:
            distances, owners = space.report(part.distances), np.repeat(places, part.counts)
            is_inside = (part.distances <= limits[owners]) & ~np.isnan(distances)
            is_inside |= distances <= radii[owners]
            part = part._replace(distances=distances).keeping(is_inside)
        return part if with_distances else part._replace(distances=np.empty(0))

    def search_block(places: np.ndarray, capacity: int) -> list[Packed]:
        """Queries that overflow their list come back empty, and again in a later part."""
        found = search(places, capacity)
        is_full, longest = found.counts > capacity, int(found.counts.max())
        found.counts[is_full] = 0
        again, step = places[is_full], 1 + 8 * TASK_ENTRIES // (longest + 1)
        groups = (again[first : first + step] for first in range(0, len(again), step))
        return [finish(found, places), *(finish(search(g, longest), g) for g in groups)]

    capacity, typical = index.n_rows, 0
    if n_queries > N_PROBES and n_queries * index.n_rows > TASK_ENTRIES:
        counts = search(np.arange(0, n_queries, max(16, n_queries // N_PROBES)), 0).counts
        job = f"Listing about {counts.mean():,.0f} neighbors of each of {n_queries:,} rows"
        size = ENTRY_BYTES * n_queries * counts.mean() / (1 if with_distances else 2)
        require_memory(size, job, "Use a smaller radius, or query in batches.")
        capacity = min(capacity, 2 * int(counts.max()) + 32)
        if counts.mean() > FEW_IN_A_RADIUS:
            typical = 2 ** int(np.log2(counts.mean()))  # a tree remembers its cost for each count
            searcher = index.searcher(typical, queries)
    order = searcher.order(queries)
    block = _block_size(searcher, typical, n_queries, capacity // 4)
    blocks = run_blocks(lambda a, b: search_block(_places(order, a, b), capacity), n_queries, block)
    return [part for parts in blocks for part in parts]


def _sorted_and_packed(
    found: Found, places: np.ndarray, n_rows: int, by_distance: bool, leave_self_out: bool
) -> Packed:
    stack = np.empty(STACK_SIZE, np.int64)
    if by_distance:
        sort_by_distance(found, stack)
    else:
        sort_by_row(found, stack, np.zeros(n_rows // 64 + 1, np.int64), np.empty(n_rows))
    distances, rows = np.empty(found.counts.sum()), np.empty(found.counts.sum(), np.int64)
    pack(found, places if leave_self_out else np.full_like(places, NO_ROW), distances, rows)
    return Packed(places, found.counts, distances[: found.counts.sum()], rows[: found.counts.sum()])


def _places(order: np.ndarray | None, start: int, stop: int) -> np.ndarray:
    return np.arange(start, stop, dtype=np.int64) if order is None else order[start:stop]


def _take(queries: Any, places: np.ndarray) -> Any:
    return queries[places] if sparse.issparse(queries) else queries.take(places, axis=0)


def _order_new_ties(distances: np.ndarray, rows: np.ndarray) -> None:
    """Reporting can round a kernel's different results to one distance."""
    is_tied = distances[:, 1:] == distances[:, :-1]
    disordered = np.flatnonzero((is_tied & (rows[:, 1:] < rows[:, :-1])).any(axis=1))
    order = np.lexsort((rows[disordered], distances[disordered]))
    rows[disordered] = np.take_along_axis(rows[disordered], order, axis=1)


def _refuse_overflow(index: Index, found: Found) -> None:
    last = found.k - 1
    is_complete = found.counts.min() > last and found.rows[:, last].max() < NO_ROW
    may_be_infinite = index.space.metric.kind == NAN_EUCLIDEAN
    if not (is_complete and (may_be_infinite or found.distances[:, last].max() < np.inf)):
        raise ValueError(OVERFLOW)


def _block_size(searcher: Searcher, k: int, n_queries: int, entries: int) -> int:
    """Cut the queries into equal tasks, a whole number for each thread. No answer depends on it."""
    cycles, n_threads = searcher.cycles(k), thread_count()
    in_time = max(int(MOST_TASK_CYCLES / cycles), 16)
    most = min(in_time, 1 + TASK_ENTRIES // (entries + 32), searcher.most_queries)
    n_tasks = n_threads * -(-n_queries // (most * n_threads))
    least = max(int(LEAST_TASK_CYCLES / cycles), searcher.fewest_queries)
    return max(-(-n_queries // n_tasks), min(least, most))
