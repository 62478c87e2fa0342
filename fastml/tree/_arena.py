"""Memory for the nodes of many trees, in blocks that are large enough for huge pages.

The first touch of each 4 KB page traps into the operating system, which took a quarter of the
time of an extra-trees forest. On Linux, NumPy asks for 2 MB pages for arrays from 4 MB on.
"""

import math
import threading
from typing import Any

import numpy as np

from fastml._kernels.primitives.machine import CACHE_LINE_BYTES

BLOCK_BYTES = 2**24
# The end of a block is wasted if the next array does not fit, so larger ones stand alone.
MOST_BYTES = BLOCK_BYTES // 4


class Arena:
    """Hands out stretches of its blocks. A block is freed with the last array in it."""

    def __init__(self) -> None:
        self._free, self._lock = np.empty(0, np.uint8), threading.Lock()

    def empty(self, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size > MOST_BYTES:
            return np.empty(shape, dtype)
        with self._lock:
            if size > len(self._free):
                self._free = np.empty(BLOCK_BYTES, np.uint8)
            taken, self._free = self._free[:size], self._free[size + -size % CACHE_LINE_BYTES :]
        return taken.view(dtype).reshape(shape)
