"""Several threads growing one tree.

A tree takes about a hundred stages, many of them shorter than waking a thread. So the threads are a
team: see `primitives/board.py`. Each has a queue of neighbouring parts that it empties first, so
that from stage to stage it meets the same rows, and finds them in its own cache.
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
from fastml._kernels.primitives.board import (
    IS_OVER,
    LINE,
    NO_PART,
    PATIENCE,
    QUEUES,
    UNFINISHED,
    claim_from_queues,
    finish_part,
)

COST_BETWEEN_SIGNALS = 5 * 10**7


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
) -> None:
    """Work on the tree for a while.

    Most fits have no limits on features and no categories. Then `limits` and `ranking` are None,
    and their code is not compiled.
    """
    progress, spent, waited = work.progress[0], 0, 0
    while spent <= COST_BETWEEN_SIGNALS and waited <= PATIENCE and not atomics.read(board, IS_OVER):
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
        if not finish_part(board):
            continue
        if next_stage(layout, limits, work):
            announce(board, progress.n_parts, len(work.cells))
        else:
            atomics.write(board, IS_OVER, 1)


@helper
def announce(board: np.ndarray, n_parts: int, n_threads: int) -> None:
    """Deal out the parts of a stage."""
    atomics.write(board, UNFINISHED, n_parts)
    for owner in range(n_threads):
        first, stop = share(n_parts, owner, n_threads)
        atomics.write(board, QUEUES + LINE * owner, stop - first)


@helper
def _claim(board: np.ndarray, thread: int, work: Work) -> int:
    """Return a part from the thread's own queue, or else from another's, or else NO_PART."""
    n_threads = len(work.cells)
    owner, n_left = claim_from_queues(board, thread, n_threads)
    if n_left < 0:
        return NO_PART
    # Only with a part in hand is it certain that the stage will not change.
    return share(work.progress[0].n_parts, owner, n_threads)[1] - 1 - n_left
