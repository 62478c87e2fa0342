"""Drawing a tree's bootstrap sample (Breiman, Bagging Predictors, 1996), as a count for each row.

The draws are those of `RandomState(seed).randint(n, size=...)` or, with weights, of its `choice`.
That searches the cumulative chances for each draw. A guide table says where to start, which
leaves about one comparison (Chen and Asau, 1974).
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import kernel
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
def draw_rows(state: np.ndarray, urn: Urn, n_draws: int, counts: np.ndarray) -> None:
    """Add to `counts` (rows,) how often each row comes up in so many draws."""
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
        # A draw past the last row adds zero: a branch around it would often mispredict.
        value = mersenne.draw(state) & mask
        counts[np.uint64(value if value <= last else value >> 1)] += value <= last
        n_draws -= int(value <= last)
