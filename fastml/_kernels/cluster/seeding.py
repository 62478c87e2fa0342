"""Greedy k-means++: one pass over the rows for each centre.

Idea. Each step draws a few candidates in proportion to their `potentials`, and keeps the one that
leaves the least in total. A draw looks inside just the chunk that it lands in. (Arthur and
Vassilvitskii, k-means++: The Advantages of Careful Seeding, 2007.)

Threads. A pass over narrow rows takes little longer than waking a thread. So the threads are a
team, and each pass is a stage on its board: see `primitives/board.py`.
"""

from typing import Any, NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel, subroutine
from fastml._kernels.cluster.distances import LANES
from fastml._kernels.cluster.potentials import Coverage, dense_potentials, sparse_potentials
from fastml._kernels.cluster.sparse_distances import replace_point
from fastml._kernels.primitives import atomics, simd
from fastml._kernels.primitives.board import (
    IS_OVER,
    PATIENCE,
    SPARE,
    finish_part,
    open_stage,
    wait_for_part,
)

BATCH = LANES - 1  # the candidates of one pass
PASS = SPARE  # on the board. It starts at -1, whose only part is empty


class Search(NamedTuple):
    """A search for k centres. A step tries its t candidates in batches, one to a pass."""

    coverage: Coverage
    draws: np.ndarray  # (k - 1, t) uniform numbers
    chosen: np.ndarray  # (k,) rows; the first is given
    candidates: np.ndarray  # (t,) rows; at first the given one
    in_lanes: np.ndarray  # (at most LANES,) the rows that the points are now
    potentials: np.ndarray  # (batches, chunks, LANES)
    potential_before: np.ndarray  # (chunks + 1,) that of the chunks before each
    chunk_rows: int
    part_chunks: int


@kernel
def choose_centres(
    dense: Any, sparse: Any, search: Search, board: np.ndarray, most_parts: int
) -> None:
    """Work on `search.chosen`, for up to `most_parts`.

    One of `dense` and `sparse` is None. The other holds the rows and zeros for the points.
    """
    n_batches, n_chunks = search.potentials.shape[:2]
    for _ in range(most_parts):
        part = wait_for_part(board, PATIENCE)
        if part < 0:
            return
        number = atomics.read(board, PASS)
        stop = n_chunks - part * search.part_chunks if number >= 0 else 0
        for chunk in range(max(stop - search.part_chunks, 0), stop):
            _try_chunk(dense, sparse, search, number % n_batches, chunk)
        if not finish_part(board):
            continue
        if _prepare_pass(dense, sparse, search, number + 1):
            atomics.write(board, PASS, number + 1)
            open_stage(board, -(-n_chunks // search.part_chunks))
        else:
            atomics.write(board, IS_OVER, 1)


@subroutine
def _try_chunk(dense: Any, sparse: Any, search: Search, batch: int, chunk: int) -> None:
    start, coverage = chunk * search.chunk_rows, search.coverage
    stop, place = min(start + search.chunk_rows, len(coverage.closest)), (batch, chunk, 0)
    if dense is not None:
        left = dense_potentials(dense[0], dense[1], coverage, start, stop)
        simd.store(search.potentials, place, left)
    if sparse is not None:
        left = sparse_potentials(sparse[0], sparse[1], coverage, start, stop)
        simd.store(search.potentials, place, left)


@helper
def _prepare_pass(dense: Any, sparse: Any, search: Search, number: int) -> bool:
    """Put the newest centre and a batch of candidates into the lanes, unless all are chosen."""
    step, batch = divmod(number, len(search.potentials))
    if batch == 0:
        if step > 0:
            search.chosen[step - 1] = search.candidates[_least_potential(search)]
        if step == len(search.chosen):
            return False
        _put_in_lane(dense, sparse, search, 0, search.chosen[max(step - 1, 0)])
        for trial in range(len(search.candidates) if step > 0 else 0):
            search.candidates[trial] = _draw(dense, sparse, search, search.draws[step - 1, trial])
    for lane, row in enumerate(search.candidates[batch * BATCH : (batch + 1) * BATCH]):
        _put_in_lane(dense, sparse, search, 1 + lane, row)
    return True


@subroutine
def _put_in_lane(dense: Any, sparse: Any, search: Search, lane: int, row: int) -> None:
    if dense is not None:
        X, points = dense
        for j in range(X.shape[1]):
            points[j, lane] = X[row, j]
    if sparse is not None:
        replace_point(sparse[0], sparse[1], lane, search.in_lanes[lane], row)
    search.in_lanes[lane] = row


@helper
def _least_potential(search: Search) -> int:
    """Return the first candidate that leaves the least, and write its `potential_before`."""
    potentials, best, least = search.potentials, 0, np.inf
    for batch in range(len(potentials)):
        totals = simd.zeros(potentials, LANES)
        for chunk in range(potentials.shape[1]):
            totals += simd.load(potentials, (batch, chunk, 0), LANES)
        for candidate in range(batch * BATCH, min((batch + 1) * BATCH, len(search.candidates))):
            if totals[1 + candidate % BATCH] < least:
                best, least = candidate, totals[1 + candidate % BATCH]
    total = 0.0
    for chunk in range(potentials.shape[1]):
        total += potentials[best // BATCH, chunk, 1 + best % BATCH]
        search.potential_before[chunk + 1] = total
    return best


@helper
def _draw(dense: Any, sparse: Any, search: Search, uniform: float) -> int:
    """Return the row at which the running potential reaches a share of the whole."""
    (weights, closest), before = search.coverage, search.potential_before
    zero: Any = np.int64(0)
    depth, chunk, last = uniform * before[-1], zero, len(before) - 2
    while chunk < last:  # bisection
        middle = (chunk + last) // 2
        chunk, last = (middle + 1, last) if before[middle + 1] < depth else (chunk, middle)
    _try_chunk(dense, sparse, search, zero, chunk)  # which admits the newest centre
    start = drawn = chunk * search.chunk_rows
    passed = 0.0
    for i in range(start, min(start + search.chunk_rows, len(closest))):
        if weights[i] * closest[i] > 0:  # even rounding must not pick a row without potential
            drawn, passed = i, passed + weights[i] * closest[i]
            if passed >= depth - before[chunk]:
                break
    return drawn
