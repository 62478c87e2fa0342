"""The counters through which a team of threads in one kernel shares out stages of work.

Idea. A short stage takes less time than waking a thread. So all threads stay in one kernel, and
claim the *parts* of each stage from a counter. Whoever finishes the last part opens the next stage.
No thread has a role of its own: each may come late, leave or never turn up.

Layout. The first cache line has the counters that all share. A job that gains from meeting the same
data in the same core deals its parts into *queues* instead, each on a line of its own.
"""

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import atomics
from fastml._kernels.primitives.machine import CACHE_LINE_BYTES, aligned_zeros

LINE = CACHE_LINE_BYTES // 8
# The parts of the present stage, the end of the job, and a counter for the job's own use.
UNCLAIMED, UNFINISHED, IS_OVER, SPARE = range(4)
QUEUES = UNCLAIMED + LINE
# After so many looks, some hundred microseconds, a waiting thread leaves the kernel to sleep:
# the one that it waits for may need its core.
PATIENCE = 8192
NO_PART = -1


def new_board(n_queues: int = 0) -> np.ndarray:
    """Return zeros, in cache lines of their own."""
    return aligned_zeros((QUEUES + LINE * n_queues,), np.int64)


def has_unclaimed_parts(board: np.ndarray) -> bool:
    return bool(board[UNCLAIMED::LINE].max() > 0)


@helper
def open_stage(board: np.ndarray, n_parts: int) -> None:
    """Offer the parts of the next stage. Whoever claims one sees all that was written before."""
    atomics.write(board, UNFINISHED, n_parts)
    atomics.write(board, UNCLAIMED, n_parts)


@helper
def wait_for_part(board: np.ndarray, patience: int) -> int:
    """Claim a part, counting down. Return NO_PART if the job is over or patience runs out."""
    for _ in range(patience):
        if atomics.read(board, IS_OVER):
            break
        part = _take(board, UNCLAIMED)
        if part >= 0:
            return part
        atomics.pause()
    return NO_PART


@helper
def claim_from_queues(board: np.ndarray, thread: int, n_threads: int) -> tuple[int, int]:
    """Take from the thread's own queue, or else from another's.

    Return the queue's owner and how many parts it has left, which is negative if all were empty.
    """
    owner = thread
    for _ in range(n_threads):
        n_left = _take(board, QUEUES + LINE * owner)
        if n_left >= 0:
            return owner, n_left
        owner = owner + 1 if owner + 1 < n_threads else 0
    return owner, NO_PART


@helper
def finish_part(board: np.ndarray) -> bool:
    """Tell whether that was the stage's last part. Its thread then sees what all others wrote."""
    return atomics.count_down(board, UNFINISHED) <= 0


@helper
def _take(board: np.ndarray, counter: int) -> int:
    """Looking first keeps a waiting thread from taking the line out of the others' caches."""
    return atomics.count_down(board, counter) if atomics.read(board, counter) > 0 else NO_PART
