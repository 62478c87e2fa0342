"""The counters through which threads inside one kernel share stages too short to wake them for."""

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import atomics
from fastml._kernels.primitives.machine import aligned_zeros

# The parts of the present stage, the end of the job, and a counter for the job's own use.
UNCLAIMED, UNFINISHED, IS_OVER, SPARE = range(4)
# After so many looks, some hundred microseconds, a waiting thread leaves the kernel to sleep:
# the one that it waits for may need its core.
PATIENCE = 8192


def new_board() -> np.ndarray:
    """Return zeros, in a cache line of their own."""
    return aligned_zeros((8,), np.int64)


@helper
def open_stage(board: np.ndarray, n_parts: int) -> None:
    """Offer the parts of the next stage. Whoever claims one sees all that was written before."""
    atomics.write(board, UNFINISHED, n_parts)
    atomics.write(board, UNCLAIMED, n_parts)


@helper
def claim_part(board: np.ndarray) -> int:
    """Return the number of a part, counting down, or a negative number if none is left."""
    return atomics.count_down(board, UNCLAIMED) if atomics.read(board, UNCLAIMED) > 0 else -1
