"""The random stream of scikit-learn's trees: Marsaglia's 32-bit xorshift (Xorshift RNGs, 2003).

The same seed must give the same tree, so these functions turn the stream into numbers just as
scikit-learn does. `state` is a uint32 array of one element, which each draw overwrites.
"""

import numpy as np

from fastml._kernels._jit import helper

LARGEST_DRAW = 2**31 - 1


@helper
def draw(state: np.ndarray) -> np.int64:
    """Return the next integer from 0 to LARGEST_DRAW."""
    x = max(np.int64(state[0]), np.int64(1))  # zero would repeat for ever
    x ^= (x << 13) & 0xFFFFFFFF
    x ^= x >> 17
    x ^= (x << 5) & 0xFFFFFFFF
    state[0] = x
    return x & LARGEST_DRAW


@helper
def draw_integer(state: np.ndarray, low: int, high: int) -> np.int64:
    """Return an integer from `low` up to, but without, `high`."""
    return low + np.int64(np.uint32(draw(state)) % np.uint32(high - low))


@helper
def draw_uniform(state: np.ndarray, low: float, high: float) -> np.float64:
    """Return a float64 from `low` to `high`, both included."""
    return (np.float64(high) - np.float64(low)) * draw(state) / LARGEST_DRAW + low
