"""The stable order of floats by radix sort, which has no comparison to mispredict.

Read as an integer, the bits of a float rise with it, once those of negative floats are flipped.
Each pass deals the items into buckets by one digit of that integer, the lowest digit first.
"""

import numpy as np

from fastml._kernels._jit import compact_kernel, helper

DIGIT_BITS = 11
N_DIGITS = 6  # an even number, so the order ends in the array where it began
N_BUCKETS = 2**DIGIT_BITS
SIGN_BIT = -(2**63)


def stable_order(values: np.ndarray) -> np.ndarray:
    """Return `np.argsort(values, kind="stable")` for fewer than 2**32 float64, none of them NaN."""
    keys, order = (values + 0.0).view(np.int64), np.arange(len(values), dtype=np.uint32)
    _sort(keys, order, np.empty_like(order), np.zeros((N_DIGITS, N_BUCKETS), np.uint32))
    return order


@compact_kernel
def _sort(keys: np.ndarray, order: np.ndarray, spare: np.ndarray, starts: np.ndarray) -> None:
    for i in range(len(keys)):
        keys[i] ^= (keys[i] >> 63) | SIGN_BIT
        for digit in range(N_DIGITS):
            starts[digit, _bucket(keys[i], digit)] += 1
    for digit in range(N_DIGITS):
        places, n_before = starts[digit], 0
        for bucket in range(N_BUCKETS):
            places[bucket], n_before = n_before, n_before + places[bucket]
        for item in order:
            place = places[_bucket(keys[item], digit)]
            spare[place], places[_bucket(keys[item], digit)] = item, place + 1
        order, spare = spare, order


@helper
def _bucket(key: np.int64, digit: int) -> np.uint64:
    return np.uint64(key) >> np.uint64(digit * DIGIT_BITS) & np.uint64(N_BUCKETS - 1)
