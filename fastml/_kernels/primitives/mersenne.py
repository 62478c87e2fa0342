"""The random stream of `numpy.random.RandomState`, for kernels.

An ensemble seeds a generator for each of its members, which in Python costs more than growing a
small tree. These functions give the numbers that `RandomState(seed)` gives. `state` is a uint32
array of STATE_SIZE: the generator's words, then the position of the next one.
(Matsumoto and Nishimura, Mersenne Twister, 1998.)
"""

import numpy as np

from fastml._kernels._jit import helper, subroutine

N_WORDS = 624
LAG = 397
STATE_SIZE = N_WORDS + 1


@subroutine
def seed(state: np.ndarray, value: int) -> None:
    """Start the stream of a seed from 0 to 2^32 - 1."""
    word = np.int64(value)
    for i in range(N_WORDS):
        state[i] = word
        word = (1812433253 * (word ^ (word >> 30)) + i + 1) & 0xFFFFFFFF
    state[N_WORDS] = N_WORDS


@helper
def _successor(word: int, following: int, lagged: int) -> int:
    joined = (np.int64(word) & 0x80000000) | (np.int64(following) & 0x7FFFFFFF)
    return int(np.int64(lagged) ^ (joined >> 1) ^ (-(joined & 1) & 0x9908B0DF))


@subroutine
def _twist(state: np.ndarray) -> None:
    """Replace all words. The loops part where an index wraps around, so that they vectorise."""
    for i in range(N_WORDS - LAG):
        state[i] = _successor(state[i], state[i + 1], state[i + LAG])
    for i in range(N_WORDS - LAG, N_WORDS - 1):
        state[i] = _successor(state[i], state[i + 1], state[i + LAG - N_WORDS])
    state[N_WORDS - 1] = _successor(state[N_WORDS - 1], state[0], state[LAG - 1])
    state[N_WORDS] = 0


@helper
def draw(state: np.ndarray) -> int:
    """Return the next 32 bits."""
    if state[N_WORDS] == N_WORDS:
        _twist(state)
    x = np.int64(state[state[N_WORDS]])
    state[N_WORDS] += 1
    x ^= x >> 11
    x ^= (x << 7) & 0x9D2C5680
    x ^= (x << 15) & 0xEFC60000
    return int(x ^ (x >> 18))


@helper
def _covering_mask(value: int) -> int:
    """Set all bits below the highest one of a 32-bit value."""
    for shift in (1, 2, 4, 8, 16):
        value |= value >> shift
    return value


@subroutine
def draw_below(state: np.ndarray, limit: int) -> int:
    """Return `randint(limit)`, for a limit up to 2^32."""
    if limit == 1:
        return 0
    mask = _covering_mask(limit - 1)
    while True:
        value = draw(state) & mask
        if value < limit:
            return value


@subroutine
def draw_fraction(state: np.ndarray) -> np.float64:
    """Return `random_sample()`: 53 random bits, as a float from 0 up to 1."""
    high = draw(state) >> 5
    return np.float64((high << 26) | (draw(state) >> 6)) / 2.0**53


@subroutine
def shuffle(state: np.ndarray, items: np.ndarray) -> None:
    """Reorder `items` as `shuffle(items)` does."""
    last = len(items) - 1
    while last > 0:
        mask = _covering_mask(last)
        while last > mask >> 1:
            # A draw that is too large swaps an item with itself: a branch would often mispredict.
            value = draw(state) & mask
            partner = min(value, last)
            here, there = np.uint32(last), np.uint32(partner)
            items[here], items[there] = items[there], items[here]
            last -= int(value <= last)
