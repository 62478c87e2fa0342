"""Cutting a pass into tasks, for passes whose answers do not depend on where they are cut.

The passes of k-means range from microseconds to minutes, even within one fit. So the number of
tasks follows an estimate of the work, in CPU cycles.
"""

import functools
from collections.abc import Callable
from typing import TypeVar

from fastml._kernels.cluster.means import Moves, Sums
from fastml._support.config import thread_count
from fastml._support.threads import run_blocks

Result = TypeVar("Result")

SHORTEST_TASK = 400_000  # less is not worth waking a thread for
LONGEST_TASK = 100_000_000  # more would keep Ctrl-C waiting
LONG_ROW = 128


def spread(
    task: Callable[[int, int], Result], size: int, work: float, most_work: float = 0
) -> list[Result]:
    """Call `task(start, stop)` on blocks that cover `range(size)`, and return the results.

    Where `work` is only a guess, `most_work` is the worst case.
    """
    n_tasks = 1 + int(max(work, most_work) / LONGEST_TASK)
    if work >= 2 * SHORTEST_TASK:
        # Several tasks for each thread even out their speeds, where the work repays the hand-offs.
        per_thread = min(8, 1 + int(work / (20 * SHORTEST_TASK)))
        n_tasks = max(n_tasks, min(thread_count() * per_thread, int(work / SHORTEST_TASK)))
    return [task(0, size)] if n_tasks == 1 else run_blocks(task, size, -(-size // n_tasks))


def spread_moves(kernel: Callable[..., None], moves: Moves, sums: Sums, row_length: float) -> None:
    """Call `kernel(moves, sums, start, stop)` for a few moves at a time, on ranges of clusters."""
    n_clusters, n_at_once = len(sums.sizes), int(LONGEST_TASK / (4 * row_length + 40)) + 1
    for first in range(0, len(moves.rows), n_at_once):
        some = Moves(moves.rows[first : first + n_at_once], moves.sources[first:], *moves[2:])
        # Each thread reads the whole list, which only long rows repay.
        if row_length > LONG_ROW and len(some.rows) * row_length > SHORTEST_TASK:
            task = functools.partial(kernel, some, sums)
            run_blocks(task, n_clusters, -(-n_clusters // thread_count()))
        else:
            kernel(some, sums, 0, n_clusters)
