"""The h smallest of n keys, as a bit for each row, without sorting.

Idea. Quickselect finds the h-th smallest key, in passes that have no branch on a key. Its first
pivot is a narrow band around a guess. The cut moves little between concentration steps, so the
band mostly holds it, and only a few keys survive the first pass.
(Hoare, Algorithm 65: Find, 1961.)

Layout. Keys are the int64 bits of distances, followed by one word of `BEYOND`. Row i is bit i % 64
of word i // 64 of a support. Cost: three passes over the keys.
"""

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd.segregate import segregate

WORD = 64
BEYOND = 2**63 - 1
BAND = 2**46  # about 1% of a distance, to either side


@subroutine
def select(
    keys: np.ndarray, n: int, h: int, guess: int, spare: np.ndarray, support: np.ndarray
) -> int:
    """Mark the h smallest of `keys[:n]` in `support`, and return the largest of them.

    Of equal keys the first are taken. `guess` changes only the speed. `spare` is overwritten.
    """
    simd.store(keys, n, simd.splat(BEYOND, WORD))
    cut, n_ties = _find_cut(keys, n, h, guess, spare)
    for word in range(len(support)):
        group = simd.load(keys, word * WORD, WORD)
        chosen, ties = simd.bits(group < cut), simd.bits(group == cut)
        while ties and n_ties:
            later_ties = simd.drop_lowest_one(ties)
            chosen |= ties ^ later_ties
            ties, n_ties = later_ties, n_ties - 1
        support[word] = chosen
    return cut


@helper
def _find_cut(keys: np.ndarray, n: int, h: int, guess: int, spare: np.ndarray) -> tuple[int, int]:
    """Return the h-th smallest key, and how many of the h smallest equal it."""
    low, high = guess - BAND, guess + BAND
    while True:
        n_below, n_up_to = _count(keys, n, low, high)
        if h <= n_below:
            low, high = 0, low - 1
        elif h > n_up_to:
            low, high, h = high + 1, BEYOND - 1, h - n_up_to
        elif low < high:
            h -= n_below
        else:
            return low, h - n_below
        n, keys = _keep(keys, n, low, high, spare), spare
        low = high = int(keys[n // 2])


@helper
def _count(keys: np.ndarray, n: int, low: int, high: int) -> tuple[int, int]:
    """Count the keys below `low`, and those up to `high`."""
    n_below = n_up_to = 0
    for i in range(0, n, simd.lanes(keys, 2)):
        group = simd.load(keys, i, simd.lanes(keys, 2))
        n_below += simd.count_ones(simd.bits(group < low))
        n_up_to += simd.count_ones(simd.bits(group <= high))
    return n_below, n_up_to


@helper
def _keep(keys: np.ndarray, n: int, low: int, high: int, kept: np.ndarray) -> int:
    """Pack the keys from `low` to `high` into `kept`, which may be `keys`, and count them."""
    n_kept = 0
    for i in range(0, n, simd.lanes(keys)):
        group = simd.load(keys, i)
        inside = simd.bits((group >= low) & (group <= high))
        simd.store(kept, n_kept, segregate(group, inside))
        n_kept += simd.count_ones(inside)
    simd.store(kept, n_kept, simd.splat(BEYOND, simd.lanes(keys, 2)))
    return n_kept
