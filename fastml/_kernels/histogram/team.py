"""Several threads growing one tree.

Idea. A tree takes about a hundred stages, many of them shorter than waking a thread. So all
threads stay in one kernel and claim the *parts* of each stage from counters. Whoever finishes the
last part prepares the next stage. No thread has a role of its own: each may come late, leave or
never turn up. But each has a *queue* of neighbouring parts that it empties first, so that from
stage to stage it meets the same rows, and finds them in its own cache.
"""

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.histogram.categories import Ranking
from fastml._kernels.histogram.features import Limits
from fastml._kernels.histogram.grower import next_stage
from fastml._kernels.histogram.integers import measure
from fastml._kernels.histogram.partition import partition
from fastml._kernels.histogram.state import MEASURE, PARTITION, Layout, Scratch, Work, share
from fastml._kernels.histogram.survey import survey
from fastml._kernels.primitives import atomics
from fastml._kernels.primitives.machine import CACHE_LINE_BYTES

# The counters on a team's board, each on a cache line of its own. The last begins one for each
# thread: the unclaimed parts in its queue.
LINE = CACHE_LINE_BYTES // 8
IS_OVER, UNFINISHED, QUEUES = 0, LINE, 2 * LINE
COST_BETWEEN_SIGNALS = 5 * 10**7
PATIENCE = 8192  # looks at the board: some hundred microseconds


@compact_kernel
def grow(
    layout: Layout,
    limits: Limits | None,
    work: Work,
    scratch: Scratch,
    ranking: Ranking | None,
    pairs: np.ndarray,
    board: np.ndarray,
    thread: int,
) -> bool:
    """Work on the tree, and tell whether it is done.

    It also returns now and then for Ctrl-C, and after a long wait, as the thread that it waits
    for may need this core. Most fits have no limits on features and no categories. Then `limits`
    and `ranking` are None, and their code is not compiled.
    """
    progress, spent, waited = work.progress[0], 0, 0
    while not atomics.read(board, IS_OVER):
        if spent > COST_BETWEEN_SIGNALS or waited > PATIENCE:
            return False
        part = _claim(board, thread, work)
        if part < 0:
            waited += 1
            atomics.pause()
            continue
        spent, waited = spent + progress.cost, 0
        if progress.stage == MEASURE:
            measure(pairs, work.spans[0, part, 0], work.spans[0, part, 1], work.sizes[part])
        elif progress.stage == PARTITION:
            partition(layout, work, part)
        else:
            survey(layout, work, scratch, ranking, pairs, part, thread)
        if atomics.count_down(board, UNFINISHED) > 0:
            continue
        if next_stage(layout, limits, work):
            announce(board, progress.n_parts, len(work.cells))
        else:
            atomics.write(board, IS_OVER, 1)
    return True


@helper
def announce(board: np.ndarray, n_parts: int, n_threads: int) -> None:
    """Deal out the parts of a stage."""
    atomics.write(board, UNFINISHED, n_parts)
    for owner in range(n_threads):
        first, stop = share(n_parts, owner, n_threads)
        atomics.write(board, QUEUES + LINE * owner, stop - first)


@helper
def _claim(board: np.ndarray, thread: int, work: Work) -> int:
    """Return a part from the thread's own queue, or else from another's, or else -1."""
    n_threads = len(work.cells)
    for turn in range(n_threads):
        owner = (thread + turn) % n_threads
        if atomics.read(board, QUEUES + LINE * owner) > 0:
            n_left = atomics.count_down(board, QUEUES + LINE * owner)
            if n_left >= 0:  # only now is it certain that the stage will not change
                return share(work.progress[0].n_parts, owner, n_threads)[1] - 1 - n_left
    return -1
