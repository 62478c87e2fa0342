"""Several threads growing one tree.

Idea. A tree takes about a hundred stages, many of them shorter than waking a thread. So all
threads stay in one kernel and claim the *parts* of each stage from a counter. Whoever finishes the
last part prepares the next stage. No thread has a role of its own: each may come late, leave or
never turn up.
"""

import numpy as np

from fastml._kernels._jit import kernel
from fastml._kernels.histogram.features import Limits
from fastml._kernels.histogram.grower import next_stage
from fastml._kernels.histogram.histogram import measure
from fastml._kernels.histogram.partition import partition
from fastml._kernels.histogram.state import MEASURE, PARTITION, Layout, Scratch, Work
from fastml._kernels.histogram.survey import survey
from fastml._kernels.primitives import atomics

# The counters on a team's board.
UNCLAIMED, UNFINISHED, IS_OVER = range(3)
COST_BETWEEN_SIGNALS = 5 * 10**7
PATIENCE = 8192  # looks at the board: some hundred microseconds


@kernel
def grow(
    layout: Layout,
    limits: Limits,
    work: Work,
    scratch: Scratch,
    pairs: np.ndarray,
    board: np.ndarray,
    thread: int,
) -> bool:
    """Work on the tree, and tell whether it is done.

    It also returns now and then for Ctrl-C, and after a long wait, as the thread that it waits
    for may need this core.
    """
    progress, spent, waited = work.progress[0], 0, 0
    while not atomics.read(board, IS_OVER):
        if spent > COST_BETWEEN_SIGNALS or waited > PATIENCE:
            return False
        part = atomics.count_down(board, UNCLAIMED) if atomics.read(board, UNCLAIMED) > 0 else -1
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
            survey(layout, work, scratch, pairs, part, thread)
        if atomics.count_down(board, UNFINISHED) > 0:
            continue
        if next_stage(layout, limits, work):
            atomics.write(board, UNFINISHED, progress.n_parts)
            atomics.write(board, UNCLAIMED, progress.n_parts)
        else:
            atomics.write(board, IS_OVER, 1)
    return True
