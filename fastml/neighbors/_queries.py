"""k-nearest and radius queries on an index: cutting them into tasks and gathering the answers.

In both, `X=None` stands for the training rows, none of which is then its own neighbour.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastml._kernels.neighbors.found import (
    LONGEST_SORTED,
    NO_ROW,
    Found,
    deliver,
    empty_lists,
    sort_lists,
)
from fastml._kernels.primitives.sort_pairs import STACK_SIZE
from fastml._kernels.spatial.metrics import NAN_EUCLIDEAN
from fastml._support.config import thread_count
from fastml._support.memory import require_memory
from fastml._support.threads import run_blocks
from fastml.neighbors._index import Index
from fastml.neighbors._metrics import unchanged
from fastml.neighbors._searchers import Searcher

LEAST_TASK_CYCLES, MOST_TASK_CYCLES = 5e5, 3e8
MOST_TASK_ENTRIES = 2**17  # of the lists, which should stay in the cache
ENTRY_BYTES = 16
N_PROBES = 32


class Ragged(NamedTuple):
    """The neighbours of query q are the entries from `starts[q]` to `starts[q + 1]`."""

    distances: np.ndarray
    rows: np.ndarray
    starts: np.ndarray


def k_nearest(index: Index, X: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return distances and rows, (queries, k), by distance and then by row."""
    queries = index.points if X is None else index.embed(X)
    n_queries, n_listed = queries.shape[0], k + (X is None)
    job = f"Listing {k:,} neighbors of {n_queries:,} rows"
    require_memory(ENTRY_BYTES * n_queries * k, job, "Ask for fewer, or query in batches.")
    searcher = index.searcher(n_listed, n_queries)
    order = searcher.order(queries)
    distances, rows = np.empty((n_queries, k)), np.empty((n_queries, k), np.int64)

    def search_block(start: int, stop: int) -> None:
        places = order[start:stop]
        found = empty_lists(n_listed, np.full(len(places), np.inf))
        searcher.search(_take(queries, places), found)
        if n_listed > LONGEST_SORTED:
            _sort(found, by_row=False)
        _refuse_overflow(index, found)
        deliver(found, places, distances, rows)

    run_blocks(search_block, n_queries, _block_size(searcher, n_listed, n_queries, 2 * n_listed))
    if index.space is None or index.space.report is unchanged:
        return distances, rows
    distances = index.space.report(distances)
    # Reporting can round different results to one distance.
    is_tied = distances[:, 1:] == distances[:, :-1]
    disordered = np.flatnonzero((is_tied & (rows[:, 1:] < rows[:, :-1])).any(axis=1))
    mended = np.lexsort((rows[disordered], distances[disordered]))
    rows[disordered] = np.take_along_axis(rows[disordered], mended, axis=1)
    return distances, rows


def within_radius(index: Index, X: Any, radii: np.ndarray, by_distance: bool) -> Ragged:
    """Return the rows up to each query's radius, by row or else by distance and then by row."""
    queries = index.points if X is None else index.embed(X)
    n_queries = queries.shape[0]
    searcher = index.searcher(0, n_queries)
    with np.errstate(over="ignore"):
        limits = np.array(index.space.measure(radii) if index.space else radii, np.float64)
    is_converted = index.space is not None and index.space.report is not unchanged

    def search(places: np.ndarray, capacity: int) -> Found:
        # A converted radius is a little uncertain: search further, and judge the distances.
        found = empty_lists(0, limits[places] * (1 + 1e-12 * is_converted), capacity)
        searcher.search(_take(queries, places), found)
        return found

    def search_block(places: np.ndarray, capacity: int) -> list[tuple[np.ndarray, ...]]:
        found = search(places, capacity)
        is_full, longest = found.counts > capacity, int(found.counts.max())
        found.counts[is_full] = 0
        _sort(found, by_row=not by_distance)
        is_listed = np.arange(min(longest, capacity)) < found.counts[:, None]
        results, rows = (a[:, :longest][is_listed] for a in (found.distances, found.rows))
        owners = np.repeat(places, found.counts)
        keep = rows != owners if X is None else None
        if is_converted:
            assert index.space is not None
            results, is_inside = index.space.report(results), results < limits[owners]
            is_inside = (is_inside & ~np.isnan(results)) | (results <= radii[owners])
            keep = is_inside if keep is None else keep & is_inside
        parts = [tuple(a if keep is None else a[keep] for a in (owners, results, rows))]
        again, step = places[is_full], max(1, 8 * MOST_TASK_ENTRIES // max(longest, 1))
        for first in range(0, len(again), step):
            parts += search_block(again[first : first + step], longest)
        return parts

    capacity = index.n_rows
    if n_queries * index.n_rows > MOST_TASK_ENTRIES:
        counts = search(
            np.arange(0, n_queries, max(N_PROBES // 2, n_queries // N_PROBES)), 0
        ).counts
        job = f"Listing about {counts.mean():,.0f} neighbors of each of {n_queries:,} rows"
        size = 2.5 * ENTRY_BYTES * n_queries * counts.mean()
        require_memory(size, job, "Use a smaller radius, or query in batches.")
        capacity = min(capacity, 2 * int(counts.max()) + 32)
    order = searcher.order(queries)
    block = _block_size(searcher, 0, n_queries, capacity // 4)
    blocks = run_blocks(lambda a, b: search_block(order[a:b], capacity), n_queries, block)
    return _gather([part for parts in blocks for part in parts], n_queries)


def _gather(parts: list[tuple[np.ndarray, ...]], n_queries: int) -> Ragged:
    """Join parts (owners, distances, rows), in each of which a query's entries are one run."""
    runs = []
    starts = np.zeros(n_queries + 1, np.int64)
    for owners, _, _ in parts:
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        runs.append((owners[firsts], firsts, np.diff(firsts, append=len(owners))))
        starts[runs[-1][0] + 1] = runs[-1][2]
    np.cumsum(starts, out=starts)
    joined = Ragged(np.empty(starts[-1]), np.empty(starts[-1], np.int64), starts)

    def place_part(i: int, _: int) -> None:
        (owners, firsts, lengths), (_, distances, rows) = runs[i], parts[i]
        places = np.repeat(starts[owners] - firsts, lengths) + np.arange(len(rows))
        joined.distances[places], joined.rows[places] = distances, rows

    run_blocks(place_part, len(parts), 1)
    return joined


def _take(queries: Any, places: np.ndarray) -> Any:
    return queries[places] if sparse.issparse(queries) else queries.take(places, axis=0)


def _sort(found: Found, by_row: bool) -> None:
    sort_lists(found, by_row, np.empty(STACK_SIZE, np.int64))


def _refuse_overflow(index: Index, found: Found) -> None:
    last = found.k - 1
    is_complete = found.counts.min() > last and found.rows[:, last].max() < NO_ROW
    may_be_infinite = index.space is not None and index.space.metric.kind == NAN_EUCLIDEAN
    if not (is_complete and (may_be_infinite or found.distances[:, last].max() < np.inf)):
        raise ValueError(
            "The distances from some rows to their neighbors are too large for float64. "
            "Scale the data, or remove its extreme values."
        )


def _block_size(searcher: Searcher, k: int, n_queries: int, entries: int) -> int:
    """Cut the queries into equal tasks, a whole number for each thread. No answer depends on it."""
    cycles, n_threads = searcher.cycles(k), thread_count()
    most = min(max(MOST_TASK_CYCLES / cycles, 16), MOST_TASK_ENTRIES / (entries + 32) + 1)
    n_tasks = n_threads * -(-n_queries // int(most * n_threads))
    return max(-(-n_queries // n_tasks), min(int(LEAST_TASK_CYCLES / cycles), int(most)))
