"""How a split of a categorical feature sends each category left or right.

A *route* is nine words: its kind, and then either a bit for each category that goes left, or the
seed of a hash whose lowest bit says so. The hash lets a random split have millions of categories.
"""

import numpy as np

from fastml._kernels._jit import helper

NUMERIC, SUBSET, HASH = range(3)
MOST_IN_A_SUBSET = 256
ROUTE_WORDS = 1 + MOST_IN_A_SUBSET // 32
WORD = 0xFFFFFFFF


@helper
def hashes_left(seed: int, category: np.float32) -> bool:
    """The mixer is "lowbias32" (Wellons, Prospecting for Hash Functions, 2018)."""
    x = (np.int64(seed) ^ np.int64(category)) & WORD
    x = ((x ^ (x >> 16)) * 0x7FEB352D) & WORD
    x = np.int64(np.uint64(x ^ (x >> 15)) * np.uint64(0x846CA68B) & np.uint64(WORD))
    return bool((x ^ (x >> 16)) & 1)


@helper
def goes_left(route: np.ndarray, category: np.float32) -> bool:
    """Follow a route that is not NUMERIC, for a category that is not missing."""
    if route[0] == HASH:
        return hashes_left(route[1], category)
    code = np.int64(category) & (MOST_IN_A_SUBSET - 1)
    return bool((np.int64(route[np.uint64(1 + (code >> 5))]) >> (code & 31)) & 1)
