"""Running a kernel over lists of neighbours, on the thread pool."""

from collections.abc import Callable

import numpy as np

from fastml._support.threads import run_blocks

ENTRIES_PER_TASK = 2**18


def reduce_lists(reduce: Callable[..., None], *tables: np.ndarray) -> np.ndarray:
    """Return a number for each list: `reduce` takes a block of each table (m, k), and writes it."""
    n_lists, k = tables[0].shape
    out = np.empty(n_lists)

    def reduce_block(start: int, stop: int) -> None:
        reduce(*(table[start:stop] for table in tables), out[start:stop])

    run_blocks(reduce_block, n_lists, 1 + ENTRIES_PER_TASK // k)
    return out
