"""Letting features of few values share one byte.

Idea. A histogram costs one addition for each byte of a row. Forty one-hot columns hold only forty
different combinations, so one byte can name the combination, and the histogram of that byte tells
those of all forty. Unlike LightGBM's bundles, these lose nothing, and need no exclusive features.

Layout. A bundle is a line of `codes`, one for each row. Code 0 always means bin 0 of all members.
"""

import numpy as np

from fastml._kernels._jit import kernel


@kernel
def extend_bundle(
    codes: np.ndarray, bins: np.ndarray, table: np.ndarray, joint: np.ndarray, meaning: np.ndarray
) -> int:
    """Number the pairs of a bundle's code and a feature's bin, and return how many there are.

    Overwrite `joint` (like `codes`) with each row's number, and `meaning` (limit, 2) with each
    number's code and bin. Return 0 if there are more than the limit. `table` is 65536 int16 of
    -1, and is so again afterwards.
    """
    table[0], meaning[0, 0], meaning[0, 1] = 0, 0, 0
    n_pairs, fits = 1, True
    for row in range(len(codes)):
        pair = np.uint64(int(codes[row]) * 256 + int(bins[row]))
        if table[pair] < 0:
            if n_pairs == len(meaning):
                fits = False
                break
            table[pair], meaning[n_pairs, 0], meaning[n_pairs, 1] = n_pairs, codes[row], bins[row]
            n_pairs += 1
        joint[row] = table[pair]
    for k in range(n_pairs):
        table[int(meaning[k, 0]) * 256 + int(meaning[k, 1])] = -1
    return n_pairs if fits else 0
