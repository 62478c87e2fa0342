"""Drawing a tree's bootstrap sample (Breiman, Bagging Predictors, 1996), as a count for each row.

The draws are those of `RandomState(seed).randint(n, size=...)` or, with weights, of its `choice`.
That searches the cumulative chances for each draw. A guide table says where to start, which
leaves about one comparison (Chen and Asau, 1974).
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.primitives import mersenne
from fastml._kernels.primitives.xorshift import LARGEST_DRAW


class Urn(NamedTuple):
    """The chances of the rows. Both arrays are empty if all have the same."""

    cumulative: np.ndarray  # it ends in exactly 1
    guide: np.ndarray  # the row drawn by i / len(guide); that length is a power of two


def fill_urn(chances: np.ndarray | None) -> Urn:
    """Prepare for drawing rows by their chances, which add up to about 1."""
    if chances is None:
        return Urn(np.empty(0), np.empty(0, np.uint32))
    cumulative = np.cumsum(chances, dtype=np.float64)
    cumulative /= cumulative[-1]
    size = 1 << len(chances).bit_length()
    guide = cumulative.searchsorted(np.arange(size) / size, "right")
    return Urn(cumulative, guide.astype(np.uint32))


@kernel
def start_stream(state: np.ndarray, seed: int) -> int:
    """Seed `state` for a tree's bootstrap. Return the seed of its splits, which starts the same."""
    mersenne.seed(state, seed)
    first_draw = mersenne.draw_below(state, LARGEST_DRAW)
    mersenne.seed(state, seed)
    return first_draw


@kernel
def draw_rows(
    state: np.ndarray, urn: Urn, n_draws: int, block: np.ndarray, counts: np.ndarray
) -> None:
    """Add to `counts` (rows,) how often each row comes up in so many draws.

    `block` has room for the words of `state`.
    """
    if len(urn.guide):
        for _ in range(n_draws):
            fraction = mersenne.draw_fraction(state)
            row = np.uint64(urn.guide[np.uint64(fraction * len(urn.guide))])
            while urn.cumulative[row] <= fraction:
                row += np.uint64(1)
            counts[row] += 1
        return
    mask, last = 0, len(counts) - 1
    while mask < last:
        mask = 2 * mask + 1
    while n_draws > 0:
        n_words = _draw_block(state, n_draws, block)
        for i in range(n_words):
            # A draw past the last row adds zero: a branch around it would often mispredict.
            value = int(np.int64(block[i])) & mask
            counts[np.uint64(min(value, last))] += value <= last
            n_draws -= int(value <= last)


@helper
def _draw_block(state: np.ndarray, most: int, block: np.ndarray) -> int:
    """Put the next values of `mersenne.draw` into `block`, with vectors. Return their count."""
    block[0] = mersenne.draw(state)  # which renews the words if they are used up
    words = state[state[mersenne.N_WORDS] : mersenne.N_WORDS]
    n_more = min(most - 1, len(words))
    for i in range(n_more):
        x = np.uint32(words[i] ^ (words[i] >> 11))
        x = np.uint32(x ^ ((x << 7) & 0x9D2C5680))
        x = np.uint32(x ^ ((x << 15) & 0xEFC60000))
        block[i + 1] = x ^ (x >> 18)
    state[mersenne.N_WORDS] += n_more
    return n_more + 1
