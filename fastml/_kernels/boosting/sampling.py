"""The rows of one round, from one uniform draw for each row, in O(rows).

The same draws pick the same rows as in scikit-learn. (Knuth, The Art of Computer Programming,
3.4.2, Algorithm S; Chen and Asau, On Generating Random Variates from an Empirical
Distribution, 1974.)
"""

import numpy as np

from fastml._kernels._jit import kernel


@kernel
def choose_subset(draws: np.ndarray, size: int, is_chosen: np.ndarray) -> None:
    """Overwrite `is_chosen` with `size` ones: a row's chance is the share that is still wanted."""
    for row in range(len(draws)):
        is_chosen[row] = draws[row] * (len(draws) - row) < size
        size -= int(is_chosen[row])


@kernel
def choose_by_weight(
    draws: np.ndarray, below: np.ndarray, guide: np.ndarray, rows: np.ndarray
) -> None:
    """Overwrite `rows` with the first row whose cumulative share, `below`, exceeds each draw.

    The last share is one. `guide` is scratch, as long as a power of two so that scaling by it is
    exact. It tells where to start looking in each equal part of the range of draws.
    """
    for part in range(len(guide)):
        guide[part] = 0
    for share in below:
        following = np.uint64(share * len(guide)) + np.uint64(1)
        if following < len(guide):
            guide[following] += 1
    n_before = 0
    for part in range(len(guide)):
        n_before += guide[part]
        guide[part] = n_before
    for i in range(len(draws)):
        draw = draws[i]
        row = np.uint64(guide[np.uint64(draw * len(guide))])
        row += np.uint64(below[row] <= draw)  # mostly enough, and never mispredicted
        while below[row] <= draw:
            row += np.uint64(1)
        rows[i] = row
