"""The card itself: launching a kernel, and the room in its memory."""

import threading
import warnings
from typing import Any

import numpy as np
from numba import cuda

from fastml._kernels.cuda import Array
from fastml._kernels.primitives.padding import round_up

# A block is whole warps. Small blocks let many of them share a multiprocessor.
WARP, BLOCK = 32, 128
# The next batch arrives before the last one is freed, and other programs want room too.
BATCH_SHARE = 0.25
# Python hears Ctrl-C only between batches. This many rows fill the largest card several times.
MOST_BATCH_ROWS = 2**20

# Neither the filters of `warnings` nor the simulator can serve two threads at once.
_launching = threading.Lock()


def launch(kernel: Any, n_threads: int, *arguments: Any) -> None:
    """Start a kernel on at least so many threads. Later kernels and copies wait for it."""
    block = min(BLOCK, round_up(n_threads, WARP))
    with _launching:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*Grid size")  # small jobs are no mistake
            on_grid = kernel[-(-n_threads // block), block]
        on_grid(*arguments)


def upload(array: Any, dtype: Any = None) -> Array:
    """Return a C-contiguous copy on the card."""
    array = np.require(array, dtype, ["C", "ALIGNED", "ENSUREARRAY"])
    # An axis of length one may have any stride, and with zero a kernel would compile anew.
    return cuda.to_device(array.ravel().reshape(array.shape))


def empty(shape: int | tuple[int, ...], dtype: Any = np.float64) -> Array:
    return cuda.device_array(shape, dtype)


def require_room(n_bytes: float, job: str) -> None:
    """Refuse a job whose data must stay on the card, and cannot."""
    if n_bytes > (total := cuda.current_context().get_memory_info().total):
        raise MemoryError(
            f"{job} needs {n_bytes / 1e9:,.1f} GB on the card, which has {total / 1e9:,.1f} GB. "
            'Use less data, or device="cpu".'
        )


def rows_per_batch(bytes_per_row: int) -> int:
    """Return how many queries to send at a time. No answer depends on it."""
    room = BATCH_SHARE * cuda.current_context().get_memory_info().free
    return max(1, int(min(room / bytes_per_row, MOST_BATCH_ROWS)))
